"""Self-modeling growth curves."""
