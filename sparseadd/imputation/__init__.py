"""Values below a detection limit and missing values, drawn along with the model's unknowns."""
