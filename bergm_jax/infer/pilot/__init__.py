"""The first look at a model: its mode, its chain's speed, and its phases."""
