"""Penalized splines and varying coefficients."""
