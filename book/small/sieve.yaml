seed: 1
studies: 20
rows: 60
nests: 24
