"""A network's likelihood, exact or simulated until its error is small where the posterior lies."""
