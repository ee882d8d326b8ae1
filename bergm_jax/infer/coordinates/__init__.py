"""Maps from the unconstrained coordinates that a sampler moves to the networks' parameters and the log prior."""
