"""Saved fits: the format's schema, its migrations, and the netCDF file."""
