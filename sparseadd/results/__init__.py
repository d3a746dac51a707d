"""The fit: thresholding, effects, prediction and diagnostics."""
