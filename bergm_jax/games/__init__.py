"""Networks as potential games (Butts 2009): ERGM coefficients read as the utilities of actors who choose ties."""

from bergm_jax.games.counterfactual import Counterfactual
from bergm_jax.games.fit import GameFit
from bergm_jax.games.game import Game
from bergm_jax.games.potential import PotentialTest, find_potential
from bergm_jax.games.rules import Rule, k_of_l
from bergm_jax.games.stability import Maxima, Stability
from bergm_jax.games.trajectory import Trajectory
from bergm_jax.games.utilities import Utility, actor_edges, covariate, cycles, edges, reciprocity, transitivity

__all__ = [
    "Counterfactual",
    "Game",
    "GameFit",
    "Maxima",
    "PotentialTest",
    "Rule",
    "Stability",
    "Trajectory",
    "Utility",
    "actor_edges",
    "covariate",
    "cycles",
    "edges",
    "find_potential",
    "k_of_l",
    "reciprocity",
    "transitivity",
]
