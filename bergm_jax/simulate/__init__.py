"""The Markov chain over networks: proposals, the step, and many chains on a device."""
