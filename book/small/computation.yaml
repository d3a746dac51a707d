seed: 1
rows: 120
exposures: 6
draws: 200
chains: 8
replicates: 2000
