seed: 1
rows: 400
draws: 300
hidden: 0.3
