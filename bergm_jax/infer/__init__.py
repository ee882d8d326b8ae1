"""Estimators and posterior samplers."""
