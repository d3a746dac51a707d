rows: 100
exposures: 8
distribution: ar1
replicates: 2
alphas: [0.2]
draws: 100
