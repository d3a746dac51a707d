seed: 1
strata: 10
people: 600
replicates: 3
draws: 600
