seed: 1
rate_sizes: [200, 800, 3200]
basis_sizes: [4, 8, 16]
sizes: [100, 200, 400]
replicates: 2
draws: 50
nu: 2.0
small_nu: 0.75
workers: 2
