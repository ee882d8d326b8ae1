"""The samplers, and the one driver that runs and checks them."""
