"""What a posterior sampler is given. Every kind of model builds one of these, and brings no sampler of its own."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.errors import InputError
from bergm_jax.infer.approximation.importance import moments
from bergm_jax.infer.coordinates.joint import Frame, Joint, OneNetwork
from bergm_jax.infer.coordinates.taper import EstimatedTaper
from bergm_jax.infer.coordinates.target import Target, Warp
from bergm_jax.infer.coordinates.warps import Conditional, Stretch
from bergm_jax.infer.draws import Draws, thinned
from bergm_jax.infer.estimate.taper import interpret
from bergm_jax.infer.likelihood.site import Plan, Site
from bergm_jax.infer.likelihood.surrogate import MAX_COEFFICIENTS, Assessment, grow
from bergm_jax.infer.normaliser.mbar import Batch, MbarSample
from bergm_jax.infer.notes import annotated
from bergm_jax.infer.pilot.mode import pseudo_mode
from bergm_jax.infer.pilot.regime import Pilot, Regime, prepare
from bergm_jax.model.specification import Specification
from bergm_jax.model.taper import DEFAULT_R, R_RANGE, rescaled
from bergm_jax.model.unknowns import Unknowns
from bergm_jax.runtime import monitor
from bergm_jax.simulate.simulator import Build, Simulator

_GUIDING_ESS, _GUIDING_NETWORKS = 100, 4000  # of an MBAR sample that only shapes proposals, and its most networks
_TABLE_MARGIN = 3  # times the wanted ESS that an estimated taper's table is made worth, so that its error is minor
_COVERED = 2000  # draws at which other phases are sought once more
_TAPER_NETWORKS = 512  # from each chain, for a taper's diagnostics


class Request(NamedTuple):
    """What is asked of a fit."""

    rng: np.random.Generator
    ess: float = 1000
    chains: int = 4
    method: str = "auto"

    @property
    def allows_exact(self) -> bool:
        """Whether a network's exact likelihood may be used, which it is not by a method asked to simulate."""
        return self.method not in ("simulated", "exchange")


class Goal(NamedTuple):
    """Quantities that must reach an ESS."""

    names: list[str]
    values: Float[np.ndarray, "chains draws quantities"]
    shared_ess: np.ndarray | None
    ess: float


class Problem:
    """A posterior to sample. `names` are those of its reported quantities."""

    def __init__(self, request: Request, names: list[str]) -> None:
        self.request, self.names = request, names

    def goals(self, draws: Draws) -> Iterator[Goal]:
        """What the draws must achieve, the hardest first."""
        yield Goal(self.names, draws.reported, draws.shared_ess, self.request.ess)

    def jointly(self) -> "JointProblem":
        """As observed networks and a map to their parameters, which is all that a `Kernel` needs."""
        raise NotImplementedError

    def misses_a_phase(self, draws: Draws) -> bool:
        """Seek other phases as far out as these draws. If one cuts some of them off, they must be made again."""
        return False

    def annotated(self, draws: Draws) -> Draws:
        """With what a reader of their summary should know."""
        return draws


class JointProblem(Problem):
    """Observed networks, the `sites`, whose parameters `joint` makes from unconstrained coordinates."""

    def __init__(
        self, request: Request, names: list[str], joint: Joint, sites: Sequence[Site], start: np.ndarray
    ) -> None:
        super().__init__(request, names)
        self.joint, self.sites, self.start = joint, sites, start

    def jointly(self) -> "JointProblem":
        return self

    def begin(self, plan: Plan) -> tuple[Joint, Frame]:
        """First coordinates, and a first guess at the posterior's place and scale in them."""
        return self.joint, Frame.unit(self.start)


class SingleProblem(Problem):
    """One network under its model's own prior. That can be evaluated in NumPy, so the quickest methods compile little.

    Its pilot and its simulations are made when a method first asks for them, and the next method finds them here.
    """

    def __init__(self, request: Request, model: Specification) -> None:
        self.is_estimated = model.taper is not None and model.taper.is_estimated
        super().__init__(request, model.names + ["r"] * self.is_estimated)
        self.model, self.is_small = model, len(model.names) <= MAX_COEFFICIENTS
        self.build: Build = Simulator  # of its network chains
        self.prepared: Pilot | None = None
        self.assessment: Assessment | None = None

    def jointly(self) -> JointProblem:
        model, request = self.model, self.request
        if self.is_estimated:
            raise InputError(f'method="{request.method}" cannot sample r. Fit the model\'s at_estimated_r with it.')
        site, start = Site("", model, request.rng), pseudo_mode(model, model.prior).centre
        return JointProblem(request, self.names, OneNetwork(model.prior), [site], start)

    @property
    def pilot(self) -> Pilot:
        if self.prepared is None:
            weakest, (rng, ess, *_) = (DEFAULT_R / R_RANGE[1]) ** 2 if self.is_estimated else 1, self.request
            self.prepared = prepare(self.model, self.model.prior, rng, weakest, self.build, ess)
            monitor.decide(*self.prepared.finding())
        return self.prepared

    def target(self, stretches: bool = False) -> Target:
        """The coefficients, in coordinates that suit their posterior. It `stretches` those bounded on one side only."""
        model, pilot = self.model, self.pilot
        stretch = Stretch.around(model, moments(pilot.points)) if stretches else None
        warps: list[Warp] = [] if stretch is None else [stretch]
        if model.mapping.curves:
            centre, (eta, likelihood) = pilot.mode.posterior.centre, pilot.mode.likelihood
            is_fixed = np.False_ if stretch is None else stretch.scale != 0
            warps.insert(0, Conditional.around(model.prior, model.mapping, centre, eta, likelihood, is_fixed))
        return Target.of(model, *warps)

    def simulate(self, ess: float, budget: float = np.inf, only_table: bool = False) -> Assessment:
        """The posterior under a simulated likelihood, which `grow` makes with these arguments."""
        model, fixed, start = self.model, self.target(), self.pilot.points.mean(0)

        def retarget(mbar: MbarSample) -> Target:
            return EstimatedTaper.tabulate(model, mbar, start) if self.is_estimated else fixed

        taus = rescaled(model, np.geomspace(*R_RANGE, 9)) if self.is_estimated else model.tau[None]
        self.assessment = grow(self.pilot, taus, retarget, ess, budget, only_table)
        return self.assessment

    def guidance(self) -> Assessment | None:
        """As much of a simulated likelihood as is of use to a sampler that simulates afresh for every draw."""
        if self.assessment is None and self.is_estimated:
            self.simulate(_TABLE_MARGIN * self.request.ess, only_table=True)
        elif self.assessment is None and (self.is_small or self.pilot.regime is Regime.CUT_OFF):
            self.simulate(_GUIDING_ESS, _GUIDING_NETWORKS * self.is_small)
        return self.assessment

    def misses_a_phase(self, draws: Draws) -> bool:
        if self.prepared is None or not self.pilot.cover(self.model.natural(*thinned(self.model, draws, _COVERED))):
            return False
        self.assessment = None
        return True

    def annotated(self, draws: Draws) -> Draws:
        model = self.model
        if not model.tau.any():
            return annotated(model, draws, self.prepared)
        theta = draws.variables["theta"].mean((0, 1))
        tau = rescaled(model, draws.variables["r"].mean()) if self.is_estimated else model.tau
        mbar = self.assessment.surrogate.mbar if self.assessment else self._mbar_at(model.natural(theta))
        return annotated(model, draws, self.pilot)._replace(tapering=interpret(model, mbar, theta, tau))

    def _mbar_at(self, natural: np.ndarray) -> MbarSample:
        if not self.pilot.is_one_chain:
            return self.simulate(_GUIDING_ESS).surrogate.mbar
        trace = self.pilot.trace
        excess = self.pilot.simulator.run(trace.states, natural, int(trace.time), _TAPER_NETWORKS).excess
        return MbarSample([Batch.at(natural, excess)])


class ImputationProblem(Problem):
    """The coefficients and some blank node attributes together. `filled` has some values in the blanks."""

    def __init__(self, request: Request, filled: Specification, unknowns: Unknowns) -> None:
        super().__init__(request, filled.names)
        self.filled, self.unknowns = SingleProblem(request, filled), unknowns

    def misses_a_phase(self, draws: Draws) -> bool:
        return self.filled.misses_a_phase(draws)

    def annotated(self, draws: Draws) -> Draws:
        return self.filled.annotated(draws)
