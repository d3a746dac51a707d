seed: 1
rows: 200
exposures: 8
studies: 2
