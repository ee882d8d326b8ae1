"""A multilevel model as a problem for the engine."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from bergm_jax.infer.approximation.laplace import maximise
from bergm_jax.infer.coordinates.joint import Frame
from bergm_jax.infer.draws import Draws
from bergm_jax.infer.likelihood.site import Plan, Site
from bergm_jax.infer.normaliser.table import combination
from bergm_jax.infer.problem import Goal, JointProblem, Request
from bergm_jax.model.factorised import Quadratic
from bergm_jax.model.prior import Prior
from bergm_jax.multilevel.population import Population

_OWN_ESS = 100  # of a network's own coefficient, which is enough for its R-hat to mean something


class MultilevelProblem(JointProblem):
    """`terms` name each network's coefficients, and `notes` gives the sentences for some draws."""

    def __init__(
        self,
        request: Request,
        names: list[str],
        terms: list[str],
        population: Population,
        sites: Sequence[Site],
        notes: Callable[[Draws], tuple[str, ...]],
    ) -> None:
        super().__init__(
            request, names, population, sites, np.zeros(population.head + len(sites) * len(population.varying))
        )
        self._population, self._terms, self._notes = population, terms, notes

    def begin(self, plan: Plan) -> tuple[Population, Frame]:
        return _begin(self._population, self.sites, plan)

    def goals(self, draws: Draws) -> Iterator[Goal]:
        yield from super().goals(draws)
        if varying := list(self._population.varying):
            names = [f"{self._terms[k]}[{site.name}]" for site in self.sites for k in varying]
            values = draws.variables["theta"][..., varying].reshape(*draws.reported.shape[:2], -1)
            shared = None if draws.site_ess is None else draws.site_ess[:, varying].ravel()
            yield Goal(names, values, shared, min(self.request.ess / 4, _OWN_ESS))

    def annotated(self, draws: Draws) -> Draws:
        return draws._replace(notes=self._notes(draws))


def _begin(population: Population, sites: Sequence[Site], plan: Plan) -> tuple[Population, Frame]:
    """Coordinates from the fit in which nothing varies."""
    tables, size = [site.table(plan) for site in sites], population.design.shape[2]
    designs = [rows[own[: m.width]] for rows, own, m in zip(population.design, population.columns, sites, strict=True)]
    offsets = np.take_along_axis(population.offset, population.columns, axis=1)

    def likelihood(beta: np.ndarray) -> Quadratic:
        parts = [t.expand(d @ beta + o[: len(d)]) for t, d, o in zip(tables, designs, offsets, strict=True)]
        terms = [Quadratic(v, g @ d, d.T @ i @ d) for (v, g, i), d in zip(parts, designs, strict=True)]
        return combination(terms, [1] * len(terms))

    weak = Prior(np.diag(np.abs(population.design).max((0, 1))) / 10, np.zeros(()))
    start = np.zeros(size)
    start[population.columns[0, : sites[0].width]] = sites[0].model.start
    pooled = maximise(weak, likelihood, start)
    frame = Frame.unit(np.zeros(population.head + len(sites) * len(population.varying)), population.head)
    free = population.prior.coordinates(np.pad(pooled.centre, (0, len(population.varying))))
    frame.centre[: len(free)], frame.head[:size, :size] = free, 2 * pooled.root
    frame.head[size:, size:] /= 4
    centres = np.take_along_axis(population.design @ pooled.centre + population.offset, population.columns, axis=1)
    return population.refined(tables, centres[None]), frame
