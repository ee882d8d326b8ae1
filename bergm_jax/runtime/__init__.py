"""How work is run: threads, batches of one shape, checkpoints, progress and time limits."""
