"""Point estimates, the evidence, and a taper's diagnostics."""
