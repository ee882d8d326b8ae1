"""`Fit`: a model's posterior, and what can be done with it."""

from typing import TYPE_CHECKING

from bergm_jax.infer.target import Draws
from bergm_jax.results.fit import Posterior

if TYPE_CHECKING:
    from bergm_jax.api.model import Model


class Fit(Posterior):
    """The posterior of a `Model`."""

    def __init__(self, model: "Model", draws: Draws) -> None:
        super().__init__(model._specification, draws)
        self.model = model
