"""ERGMs as parts of NumPyro and BlackJAX programs."""

from bergm_jax.ppl.algorithm import exchange_algorithm
from bergm_jax.ppl.distribution import ERGM
from bergm_jax.ppl.kernel import Exchange
from bergm_jax.ppl.likelihood import SimulatedLikelihood
from bergm_jax.ppl.mending import reattach_submodules

reattach_submodules()

__all__ = ["ERGM", "Exchange", "SimulatedLikelihood", "exchange_algorithm"]
