"""Networks and ties that a model predicts."""
