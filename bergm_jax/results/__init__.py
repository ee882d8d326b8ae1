"""What comes back from a model, and how it is shown and saved."""
