"""Sampling a posterior, by the first method in the table that suits it and succeeds."""

from collections.abc import Iterator, Sequence

from bergm_jax.errors import InputError
from bergm_jax.infer.draws import Draws
from bergm_jax.infer.mcmc.base import SamplerError
from bergm_jax.infer.mcmc.driver import sample
from bergm_jax.infer.methods import METHODS, Method
from bergm_jax.infer.problem import Problem
from bergm_jax.options import one_of
from bergm_jax.runtime import monitor


def check_method(name: str) -> None:
    one_of(name, "method", ("auto", *(method.name for method in METHODS)))


def sample_posterior(problem: Problem, methods: Sequence[Method] = METHODS) -> Draws:
    """Checked draws. If they reach a phase that had not been weighed, they are made again."""
    while problem.misses_a_phase(draws := _by_first_success(problem, methods)):
        monitor.decide("start again", "the draws reached beyond the region that was searched for other phases")
    return problem.annotated(draws)


def _by_first_success(problem: Problem, methods: Sequence[Method]) -> Draws:
    failure = None
    for method, reason in _candidates(problem, methods):
        monitor.decide(f"try {method.name}", reason)
        try:
            return sample(method.name, method.sampler(problem), problem)
        except SamplerError as error:
            monitor.decide(f"give up {method.name}", str(failure := error))
    assert failure is not None, "Every problem has a method of last resort."
    raise failure


def _candidates(problem: Problem, methods: Sequence[Method]) -> Iterator[tuple[Method, str]]:
    """The methods to try, in order, each with the reason."""
    asked = problem.request.method
    for method in methods:
        if asked == method.name:
            if obstacle := method.obstacle(problem):
                raise InputError(f'method="{asked}" {obstacle}. Use method="auto".')
            yield method, "it was asked for"
        elif asked == "auto" and not method.obstacle(problem) and (reason := method.merit(problem)):
            yield method, reason
