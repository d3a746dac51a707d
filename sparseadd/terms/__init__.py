"""Bases, constraints and priors, and the kinds of term that make up a design."""
