"""Metals and deaths in NHANES 2005-2016: the estimates that the chapter `mortality` shows.

    python data/scripts/make_nhanes_mortality.py nhanes/ --download
    python benchmarks/mortality.py nhanes_metals_mortality.csv

The models are the cells of that chapter, which this script runs on the table. It stores their
estimates and times, and no participant's values, in data/results/mortality_*.csv.
"""
