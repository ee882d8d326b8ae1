"""`fit_batch`: many separate fits that share their compiled programs and the machine."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from bergm_jax.api import Fit, Model
from bergm_jax.errors import BergmError, ConvergenceError, InputError
from bergm_jax.infer.concurrency import side_by_side
from bergm_jax.infer.notes import annotated
from bergm_jax.infer.nuts import sample_nuts
from bergm_jax.infer.posterior import cheap_likelihood, sample_posterior
from bergm_jax.infer.progress import Progress
from bergm_jax.model.factorised import Factorised
from bergm_jax.model.identification import dropped_notes
from bergm_jax.multilevel.collection import ByNetwork, by_name
from bergm_jax.multilevel.fleet import Fleet
from bergm_jax.options import generator, run_length, whole


class BatchFit(ByNetwork[Fit]):
    """The fits that succeeded, by name. `failures` holds the error of each that was refused."""

    def __init__(self, fits: Mapping[str, Fit], failures: Mapping[str, BergmError]) -> None:
        super().__init__(fits, f"Posteriors of {len(fits)} of {len(fits) + len(failures)} separate fits")
        self.failures = dict(failures)

    def _absent(self, name: str) -> str:
        return f"{name} was not fitted: {self.failures[name]}" if name in self.failures else super()._absent(name)

    @property
    def notes(self) -> list[str]:
        dropped = [
            f"{name}: {note}" for name, fit in self.items() for note in dropped_notes(fit._specification.dropped)
        ]
        return [*map(self._absent, self.failures), *dropped]


def fit_batch(
    models: Mapping[Any, Model] | Sequence[Model],
    seed: int | None = None,
    *,
    ess: float = 1000,
    chains: int = 4,
    devices: Sequence[Any] | None = None,
    vectorize: bool | None = None,
    chunk: int | None = None,
    progress: bool = True,
) -> BatchFit:
    """`Model.fit` for each of many models, with all its checks. One that is refused does not stop the others.

    Args:
        models: A dict by name, or a list. They may differ in anything; those with the same terms and size bucket
            share one compiled program.
        seed: The same seed gives the same draws, whatever `chunk` and however many devices.
        ess: The effective sample size that every coefficient of every fit must reach.
        chains: How many Markov chains each fit has.
        devices: The JAX devices over which the network chains are sharded; by default all local ones.
        vectorize: Run each device's chains under `vmap`. By default that is done on an accelerator only.
        chunk: How many fits are under way at once; by default enough to keep the devices busy.
        progress: Show a progress bar on standard error.
    """
    named, rng = by_name(models, Model, "models"), generator(seed)
    ess, chains = run_length(ess, chains)
    devices = jax.local_devices() if devices is None else devices
    if not isinstance(devices, Sequence) or not devices or not all(isinstance(each, jax.Device) for each in devices):
        raise InputError("devices must be a list of JAX devices, such as jax.devices().")
    devices = list(dict.fromkeys(devices))
    fleet = Fleet(devices, devices[0].platform != "cpu" if vectorize is None else vectorize)
    width = fleet.width if chunk is None else whole(chunk, "chunk", 1, 4096)

    def attempt(job: tuple[Model, np.random.Generator]) -> Fit | BergmError:
        try:
            return _fit(*job, ess, chains, fleet)
        except BergmError as error:
            return error.with_traceback(None)
        except np.linalg.LinAlgError as error:
            return ConvergenceError(
                f"The fit broke down numerically ({error}). Simplify the model, or tighten its prior."
            )
        finally:
            bar.update()

    with tqdm(total=len(named), disable=not progress, unit="fit", leave=False) as bar:
        jobs = list(zip(named.values(), rng.spawn(len(named)), strict=True))
        results = dict(zip(named, side_by_side(attempt, jobs, width, fleet.stop), strict=True))
    fits = {name: each for name, each in results.items() if isinstance(each, Fit)}
    return BatchFit(fits, {name: each for name, each in results.items() if isinstance(each, BergmError)})


def _fit(model: Model, rng: np.random.Generator, ess: int, chains: int, fleet: Fleet) -> Fit:
    own, quiet = model._identified(), Progress(ess, False)
    if (exact := cheap_likelihood(own)) is not None:
        return Fit(model, annotated(own, sample_nuts(_padded(exact), own.prior, ess, chains, own.names, rng, quiet)))
    return Fit(model, sample_posterior(own, "auto", ess, chains, rng, quiet, fleet.simulator))


def _padded(likelihood: Factorised) -> Factorised:
    """With factors that count for nothing, so that tables of about one length share a compiled program."""
    length = len(likelihood.counts)
    rows = np.arange(max(1 << (length - 1).bit_length(), 16))
    offset = np.broadcast_to(likelihood.offset, likelihood.alternatives.shape[:2])
    padded = Factorised(*(part[rows % length] for part in likelihood._replace(offset=offset)))
    return padded._replace(counts=padded.counts * (rows < length))
