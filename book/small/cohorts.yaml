seed: 1
rows: 400
studies: 3
