"""The user's call, and the steps of a fit: learn the design, sample, summarise."""
