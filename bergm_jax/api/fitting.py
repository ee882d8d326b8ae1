"""`fit`, as every kind of model has it."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Self

from bergm_jax.errors import ConvergenceError
from bergm_jax.files import PathLike, writable
from bergm_jax.infer.draws import Draws
from bergm_jax.infer.engine import check_method, sample_posterior
from bergm_jax.infer.problem import Problem, Request
from bergm_jax.options import generator, run_length, seconds, whole
from bergm_jax.results.description import Description, fingerprint
from bergm_jax.runtime.checkpoint import checkpointing
from bergm_jax.runtime.monitor import Monitor, OutOfTimeError, watching
from bergm_jax.runtime.threads import working

if TYPE_CHECKING:
    from bergm_jax.api.model import Model

_UNCHECKED = "These draws are unchecked: the fit ran out of time. Do not report them."


def software() -> str:
    return ", ".join(f"{name} {version(name)}" for name in ("bergm-jax", "jax", "numpy"))


class Fittable[F](ABC):
    """A kind of model. It states its `Problem` and wraps the draws, and gets the rest from here."""

    @abstractmethod
    def problem(self, request: Request) -> Problem:
        """Refuses what could not be fitted."""

    @abstractmethod
    def fit_of(self, draws: Draws) -> F:
        """The draws as users hold them."""

    @abstractmethod
    def description(self) -> Description:
        """The arguments that make this model again."""

    @abstractmethod
    def parts(self) -> list["Model"]:
        """The model of each observed network."""

    @classmethod
    def from_arguments(cls, arguments: dict[str, Any]) -> Self:
        return cls(**arguments)

    def fit(
        self,
        seed: int | None = None,
        *,
        ess: float = 1000,
        chains: int = 4,
        method: str = "auto",
        timeout: float | None = None,
        progress: bool = True,
        checkpoint: PathLike | None = None,
    ) -> F:
        """The posterior, sampled until every row of its summary has a bulk ESS of `ess` and an R-hat under 1.01.

        `method="auto"` takes the fastest method whose error it has checked; "nuts", "simulated", "adjusted",
        "langevin" and "exchange" run that one or refuse. The same `seed` gives the same draws. After `timeout` seconds
        it raises `ConvergenceError`, whose `partial` holds any draws so far. A `checkpoint` file keeps the work as it
        is done: after an interruption or a timeout the same call resumes, and gives the draws of an unbroken run.
        Delete it once the fit is saved.
        """
        first_seed = int(generator(None).integers(2**31)) if seed is None else whole(seed, "seed", 0, 2**128)
        (ess, chains), monitor = run_length(ess, chains), Monitor(seconds(timeout))
        check_method(method)
        keeping: AbstractContextManager[int] = nullcontext(first_seed)
        if checkpoint is not None:
            run = fingerprint(self.description(), seed, ess, chains, method, software())
            keeping = checkpointing(writable(checkpoint, overwrite=True), run, first_seed)

        def result(draws: Draws) -> F:
            settings = draws.settings | {"seed": str(first_seed), "software": software()}
            return self.fit_of(draws._replace(settings=settings, log=tuple(monitor.log)))

        try:
            with keeping as first_seed, working(), watching(monitor, progress):
                draws = sample_posterior(self.problem(Request(generator(first_seed), ess, chains, method)))
        except OutOfTimeError:
            remedy = "Repeat the call to go on" if checkpoint else "Allow more time, or ask for a smaller ess"
            error = ConvergenceError(f"The fit was still {monitor.stage} after its {timeout:g} s. {remedy}.")
            if monitor.partial is not None:
                error.partial = result(monitor.partial._replace(notes=(_UNCHECKED,), is_checked=False))
            raise error from None
        return result(draws)
