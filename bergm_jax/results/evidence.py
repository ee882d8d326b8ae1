"""A model's marginal likelihood."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.infer.draws import Draws
from bergm_jax.infer.estimate.evidence import log_evidence
from bergm_jax.infer.normaliser.path_sampling import is_relative
from bergm_jax.model.specification import Specification
from bergm_jax.results.table import Summarised
from bergm_jax.runtime.threads import working


class Evidence(Summarised):
    """`log_evidence` is the log probability of the network under the prior, and `se` its Monte Carlo error."""

    def __init__(self, specification: Specification, draws: Draws, se: Any, rng: np.random.Generator) -> None:
        if se is not None and (isinstance(se, bool) or not isinstance(se, Real) or not 0.001 <= float(se) <= 10):
            raise InputError(f"se, the standard error to aim at, must be a number from 0.001 to 10; not {se!r}.")
        self.specification = specification
        with working():
            self.log_evidence, self.se = map(
                float, log_evidence(specification, draws, None if se is None else float(se), rng)
            )

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame({"log_evidence": self.log_evidence, "se": self.se}, [self.specification.formula.strip()])

    def _title(self) -> str:
        return f"Log evidence {self.log_evidence:.2f} ± {self.se:.2f}"

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.specification.tau.any():
            notes.append("A taper uses the data twice. Compare this only with models that have the same one.")
        if is_relative(self.specification):
            notes.append("It is relative to the uniform distribution over the networks that the constraints allow.")
        return notes
