"""A posterior with blank node attributes integrated out."""

from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from bergm_jax.api.fit import Fit
from bergm_jax.errors import InputError
from bergm_jax.infer.draws import Draws, spread_evenly
from bergm_jax.model.specification import Specification
from bergm_jax.model.unknowns import Unknowns
from bergm_jax.results.fit import Layout
from bergm_jax.results.report import Contents

if TYPE_CHECKING:
    from bergm_jax.api.model import Model


class ImputedFit(Fit):
    """Checks, predictions and effects take each draw with its own values in the blanks."""

    def __init__(self, model: "Model", draws: Draws, unknowns: Unknowns) -> None:
        super().__init__(model, draws)
        self._unknowns, ids = unknowns, model.network.nodes.index
        self._blanks = [(name, ids[node]) for name, node in unknowns.cells]

    @cached_property
    def imputed(self) -> pd.DataFrame:
        """A column for each blank, named by attribute and node, and a row for each draw."""
        blanks = self.draws.variables["imputed"]
        rows = pd.MultiIndex.from_product(list(map(range, blanks.shape[:2])), names=["chain", "draw"])
        columns = pd.MultiIndex.from_tuples(self._blanks, names=["attribute", "node"])
        return pd.DataFrame(list(map(self._unknowns.values, np.concatenate(blanks))), rows, columns)

    def evidence(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "There is no evidence for a fit with imputed attributes. Fill in the blanks to compare models."
        )

    @property
    def notes(self) -> list[str]:
        own = f"{len(self._blanks):,} blank attribute values are integrated out; `imputed` holds their draws."
        return [*super().notes, own]

    def _fillings(self, draws: int) -> list[Specification]:
        filled = cache(partial(self._unknowns.filled, self.specification))
        return [filled(tuple(row)) for row in self.draws.variables["imputed"][spread_evenly(self.draws, draws)]]

    def _layout(self) -> Layout:
        """The observed statistics depend on the blanks, so they have no one value."""
        observed, coords, dims = super()._layout()
        blanks = [f"{name}[{node}]" for name, node in self._blanks]
        return Layout(np.nan * observed, coords | {"blank": blanks}, dims | {"imputed": ["blank"]})

    def _contents(self, seed: int | None) -> Contents:
        sentence = f"{len(self._blanks):,} blank values of node attributes were sampled together with the coefficients."
        return super()._contents(seed)._replace(sentence=sentence, drawn=self.model.network)
