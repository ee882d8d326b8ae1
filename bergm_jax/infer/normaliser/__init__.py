"""Estimates of the normalising constant log Z, and of ratios of it."""
