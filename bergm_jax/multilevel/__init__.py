"""Many networks, pooled or fitted apart; and random effects for nodes."""

from bergm_jax.multilevel.batch import BatchFit, fit_batch
from bergm_jax.multilevel.fit import MultilevelFit
from bergm_jax.multilevel.model import MultilevelModel
from bergm_jax.multilevel.node_effects import NodeEffectsFit, NodeEffectsModel

__all__ = ["BatchFit", "MultilevelFit", "MultilevelModel", "NodeEffectsFit", "NodeEffectsModel", "fit_batch"]
