"""What can be done with a posterior of any kind: extend it, save it, and write it up."""

import zlib
from abc import abstractmethod
from typing import Self

import numpy as np

from bergm_jax.api.fitting import Fittable
from bergm_jax.errors import InputError
from bergm_jax.files import PathLike, writable, write
from bergm_jax.infer.draws import Draws
from bergm_jax.infer.mcmc.convergence import Diagnosis
from bergm_jax.infer.mcmc.pooling import pooled
from bergm_jax.options import MAX_ESS, generator, whole
from bergm_jax.results.fit import Posterior
from bergm_jax.results.report import Contents, report_page
from bergm_jax.results.storage import write_fit

_LEAST_ESS = 400  # of a further run, which must be long enough for its own checks


class Kept(Posterior):
    """A posterior that knows the model which it came from."""

    def __init__(self, source: Fittable, draws: Draws, names: list[str]) -> None:
        super().__init__(draws, names)
        self._source = source

    @abstractmethod
    def _contents(self, seed: int | None) -> Contents:
        """What a report says of this kind of model."""

    def _check_whole(self, verb: str) -> None:
        if not self.draws.is_checked:
            raise InputError(f"Unchecked draws cannot be {verb}. Fit again with more time, and a checkpoint.")

    def extend(self, ess: float, seed: int | None = None, *, progress: bool = True) -> Self:
        """A fit with these draws and more, whose summary has a bulk ESS of `ess` and an R-hat under 1.01."""
        self._check_whole("extended")
        ess, draws, chains = whole(ess, "ess", 1, MAX_ESS), self.draws, len(self.draws.reported)
        # The present draws are mixed into the seed, so that the seed which made them does not make them again.
        rng = np.random.default_rng([int(generator(seed).integers(2**63)), zlib.crc32(draws.reported.tobytes())])
        method = "exchange" if self.method == "exchange" else "auto"
        while (lacking := ess - Diagnosis.of(draws.reported, draws.shared_ess).ess.min()) > 0:
            wanted, own = min(max(int(1.05 * lacking), _LEAST_ESS), MAX_ESS), int(rng.integers(2**63))
            more = self._source.fit(own, ess=wanted, chains=chains, method=method, progress=progress)
            draws = pooled(draws, more.draws, self.parameters)
        return self._source.fit_of(draws)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the draws, the networks and the model to one NetCDF file, which `load` and ArviZ both open."""
        self._check_whole("saved as a fit")
        models = [model._saved for model in self._source.parts()]
        write_fit(path, self._source.description(), models, self, overwrite)

    def report(self, path: PathLike, seed: int | None = None, *, overwrite: bool = False) -> None:
        """Write one HTML page: the network, the coefficients, their chains, goodness of fit and a methods paragraph."""
        self._check_whole("reported")
        writable(path, overwrite)
        write(path, report_page(self, self._contents(seed)), overwrite)
