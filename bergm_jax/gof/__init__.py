"""Goodness of fit: summaries of the observed network beside those of networks simulated from a posterior."""

from bergm_jax.gof.predictive import Check, posterior_predictive
from bergm_jax.gof.summaries import summarise

__all__ = ["Check", "posterior_predictive", "summarise"]
