seed: 1
people: 1200
sets: 260
draws: 600
