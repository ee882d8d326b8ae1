"""A posterior with blank node attributes integrated out."""

from typing import Any, NoReturn

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.infer.target import Draws
from bergm_jax.model.specification import Specification
from bergm_jax.model.unknowns import Unknowns
from bergm_jax.results.fit import Posterior


class ImputedFit(Posterior):
    """`imputed` has a column for each blank, named by attribute and node, and a row for each draw."""

    def __init__(self, model: Specification, draws: Draws, unknowns: Unknowns, values: np.ndarray) -> None:
        super().__init__(model, draws)
        ids = model.network.nodes.index
        columns = pd.MultiIndex.from_tuples(
            [(name, ids[node]) for name, node in unknowns.cells], names=["attribute", "node"]
        )
        rows = pd.MultiIndex.from_product(list(map(range, values.shape[:2])), names=["chain", "draw"])
        self.imputed = pd.DataFrame(np.concatenate(values), rows, columns).infer_objects()

    def evidence(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "There is no evidence for a fit with imputed attributes. Fill in the blanks to compare models."
        )

    @property
    def notes(self) -> list[str]:
        own = f"{self.imputed.shape[1]:,} blank attribute values are integrated out; `imputed` holds their draws."
        return [*super().notes, own]
