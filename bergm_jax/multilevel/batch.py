"""`fit_batch`: many separate fits that share their compiled programs and the machine."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from bergm_jax.api import Fit, Model
from bergm_jax.api.fitting import Fittable
from bergm_jax.errors import BergmError, ConvergenceError, InputError
from bergm_jax.infer.draws import Draws
from bergm_jax.infer.engine import check_method
from bergm_jax.infer.problem import Problem, Request, SingleProblem
from bergm_jax.model.identification import dropped_notes
from bergm_jax.multilevel.collection import ByNetwork, by_name
from bergm_jax.multilevel.executor import BatchExecutor
from bergm_jax.options import generator, run_length, seconds, whole
from bergm_jax.results.description import Description
from bergm_jax.runtime.threads import side_by_side


class BatchFit(ByNetwork[Fit]):
    """The fits that succeeded, by name. `failures` holds the error of each that was refused."""

    def __init__(self, fits: Mapping[str, Fit], failures: Mapping[str, BergmError]) -> None:
        super().__init__(fits, f"Posteriors of {len(fits)} of {len(fits) + len(failures)} separate fits")
        self.failures = dict(failures)

    def _absent(self, name: str) -> str:
        return f"{name} was not fitted: {self.failures[name]}" if name in self.failures else super()._absent(name)

    @property
    def notes(self) -> list[str]:
        dropped = [f"{name}: {note}" for name, fit in self.items() for note in dropped_notes(fit.specification.dropped)]
        return [*map(self._absent, self.failures), *dropped]


def fit_batch(
    models: Mapping[Any, Model] | Sequence[Model],
    seed: int | None = None,
    *,
    ess: float = 1000,
    chains: int = 4,
    method: str = "auto",
    timeout: float | None = None,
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
        method: As for `Model.fit`.
        timeout: The seconds that each fit may take once it has begun, while it shares the machine with others.
        devices: The JAX devices over which the network chains are sharded; by default all local ones.
        vectorize: Run each device's chains under `vmap`. By default that is done on an accelerator only.
        chunk: How many fits are under way at once; by default enough to keep the devices busy.
        progress: Show a progress bar on standard error.
    """
    named, rng = by_name(models, Model, "models"), generator(seed)
    (ess, chains), timeout = run_length(ess, chains), seconds(timeout)
    check_method(method)
    devices = jax.local_devices() if devices is None else devices
    if not isinstance(devices, Sequence) or not devices or not all(isinstance(each, jax.Device) for each in devices):
        raise InputError("devices must be a list of JAX devices, such as jax.devices().")
    devices = list(dict.fromkeys(devices))
    executor = BatchExecutor(devices, devices[0].platform != "cpu" if vectorize is None else vectorize)
    width = executor.width if chunk is None else whole(chunk, "chunk", 1, 4096)

    def attempt(job: tuple[Model, int]) -> Fit | BergmError:
        try:
            return _Batched(job[0], executor).fit(
                job[1], ess=ess, chains=chains, method=method, timeout=timeout, progress=False
            )
        except BergmError as error:
            return error.with_traceback(None)
        except np.linalg.LinAlgError as error:
            return ConvergenceError(
                f"The fit broke down numerically ({error}). Simplify the model, or tighten its prior."
            )
        finally:
            bar.update()

    with tqdm(total=len(named), disable=not progress, unit="fit", leave=False) as bar:
        jobs = list(zip(named.values(), rng.integers(2**31, size=len(named)).tolist(), strict=True))
        results = dict(zip(named, side_by_side(attempt, jobs, width), strict=True))
    fits = {name: each for name, each in results.items() if isinstance(each, Fit)}
    return BatchFit(fits, {name: each for name, each in results.items() if isinstance(each, BergmError)})


class _Batched(Fittable[Fit]):
    """A model whose network chains go through the batch's executor."""

    def __init__(self, model: Model, executor: BatchExecutor) -> None:
        self._model, self._executor = model, executor

    def problem(self, request: Request) -> Problem:
        if isinstance(problem := self._model.problem(request), SingleProblem):
            problem.build = self._executor.simulator
        return problem

    def fit_of(self, draws: Draws) -> Fit:
        return self._model.fit_of(draws)

    def description(self) -> Description:
        return self._model.description()

    def parts(self) -> list[Model]:
        return [self._model]
