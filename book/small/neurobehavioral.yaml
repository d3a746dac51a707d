seed: 1
people: 200
agents: 4
basis_sizes: [5]
alphas: [0.1, 0.5]
cv_draws: 30
draws: 300
gam: true
paired_agents: 2
