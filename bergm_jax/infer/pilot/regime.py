"""The first look at a model: where its posterior is, how fast its chain mixes, and whether it is degenerate."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from bergm_jax.errors import ConvergenceError, DegeneracyError
from bergm_jax.infer.normaliser.base import LogNormaliser, Summing
from bergm_jax.infer.normaliser.mbar import Batch, MbarSample
from bergm_jax.infer.normaliser.phases.search import Search
from bergm_jax.infer.normaliser.phases.walls import LEAST_SHARE, Reference
from bergm_jax.infer.normaliser.phases.weights import Phases
from bergm_jax.infer.normaliser.umbrella import is_unimodal
from bergm_jax.infer.pilot.mode import Location, find_mode, locate, newton
from bergm_jax.model.identification import listing
from bergm_jax.model.prior import Prior
from bergm_jax.model.specification import Specification
from bergm_jax.runtime import monitor
from bergm_jax.simulate.mixing import SLOWEST, Trace
from bergm_jax.simulate.simulator import Build, Simulator

_STRAIN = 0.5  # nats in the temporary taper at the mode, where without a prior it would be slack
_POINTS, _KEPT = 20_000, 2000  # rough posterior draws: enough to see the least share that may survive; and those kept
_UNCUT = 0.99  # the share of them that must survive other phases for the mode to stand for their centre
# Squared sds between a mode and the last, less a part that grows with the dimension: within the first it has been
# reached, and past the second the chain has left the data.
_REACHED, _LEFT = 1.5, 50
_RELEASES = 4  # Newton steps without the temporary taper, of at most two sds each
_GUILTY = 0.1  # of the hardest pull toward another phase, from which a statistic is named in the refusal
# Umbrella windows can cover every network of an untapered model up to this many dyads.
_SMALL = 200
# Up to this many, one chain may well travel between the empty and the complete network.
_TINY = 36


class Regime(Enum):
    """How a model's networks lie, and so how they must be simulated."""

    ONE_PHASE = "use plain chains"
    CUT_OFF = "use plain chains, and weigh other phases"
    SEVERAL_KINDS = "use umbrella windows"


class Pilot(NamedTuple):
    """What every simulating method starts from."""

    simulator: Simulator
    mode: Location  # the mode of the model under a temporary taper
    search: Search | None  # for other phases; None if umbrella windows must reach them all
    points: np.ndarray  # rough posterior draws
    free: Location  # their centre, without that taper; among several kinds of network, the mode again

    @property
    def trace(self) -> Trace:
        return self.free.trace

    @property
    def given(self) -> Trace | None:
        """The chain over the unobserved dyads."""
        return self.free.given

    @property
    def phases(self) -> Phases | None:
        """Those that matter, weighed against Z at `mode.natural`."""
        return None if self.search is None else self.search.phases

    @property
    def regime(self) -> Regime:
        if self.search is None:
            return Regime.SEVERAL_KINDS
        return Regime.ONE_PHASE if self.phases is None else Regime.CUT_OFF

    @property
    def is_one_chain(self) -> bool:
        """Whether one chain reaches every kind of network that must be simulated."""
        return self.search is not None

    def only_chain(self, method: str) -> Trace:
        """The trace, for a `method` that needs one chain to reach them."""
        if not self.is_one_chain:
            raise ConvergenceError(
                f"This model's networks come in kinds that no single chain travels between, so {method} would be"
                ' wrong. Use method="simulated", or a stronger taper.'
            )
        return self.trace

    def finding(self) -> tuple[str, str]:
        """The regime in words, and the evidence for it."""
        if not self.is_one_chain:
            return self.regime.value, "the networks come in kinds that no single chain travels between"
        other = "no other" if self.regime is Regime.ONE_PHASE else "another"
        return (
            self.regime.value,
            f"an independent network takes {self.trace.time:,.0f} steps, and {other} phase is near",
        )

    def normaliser(self, mbar: MbarSample) -> LogNormaliser:
        """From these simulations, or from another phase where that weighs more."""
        phases = self.phases and self.phases.raised(mbar.log_z(self.mode.natural[None]))
        return mbar.log_normaliser._replace(phases=phases)

    def phases_beside(self, log_z: Summing) -> Phases | None:
        """On the scale of a `log_z` that holds for the model's own taper alone."""
        if self.phases is None:
            return None
        ends = self.mode, self.free
        runs = [Batch.at(x.natural, x.trace.excess) for x in ends]
        rise = np.diff(MbarSample(runs).log_z(np.stack([x.natural for x in ends])))[0]
        return self.phases.raised(log_z(self.free.natural[None])[0] - rise)

    def cover(self, natural: np.ndarray) -> bool:
        """Seek other phases as far out as these posterior draws. Says if one was found that cuts some of them off."""
        return self.search is not None and self.search.cover(natural)


def prepare(
    model: Specification,
    prior: Prior,
    rng: np.random.Generator,
    weakest: float = 1.0,
    build: Build = Simulator,
    ess: float = 1000,
) -> Pilot:
    """Find the mode, weigh the other phases near it, and time the chain there; or refuse the model as degenerate.

    `weakest` is the least multiple of the model's τ that will be simulated, and `ess` the wanted precision.
    """
    monitor.stage("finding the mode")
    simulator, mode = find_mode(model, prior, rng, build)
    monitor.stage("weighing other phases")
    if model.network.n_dyads <= _TINY and (pilot := _roaming(simulator, prior, mode, weakest)):
        return pilot
    springs = np.split(mode.natural, 2)[1] - model.tau
    if springs @ (mode.trace.sample.mean(0) - mode.data) ** 2 > _STRAIN:
        # A prior that conflicts with the data pulls against the temporary taper, which then misplaces the mode.
        free, is_sound = _release(simulator, prior, mode.posterior.centre, model.tau, mode, stay=False)
        mode = free if is_sound else mode
    points, is_tapered = mode.posterior.draw(rng, _POINTS), model.tau.any()
    theta = prior.evaluate(points)[0]
    needs_umbrella = Pilot(simulator, mode, None, points[:_KEPT], mode)
    search = Search(simulator, Reference(mode.natural, mode.trace), model.natural(theta, weakest * model.tau), ess=ess)
    simulator, survival = search.simulator, search.survival(model.natural(theta))
    if survival.mean() < LEAST_SHARE:
        winner = search.winner(model.natural(theta.mean(0)))
        if model.network.n_dyads <= _TINY or (is_tapered and (winner[model.dependent] <= 0).any()):
            return needs_umbrella
        raise degeneracy(model, theta.mean(0), winner)

    is_cut = survival.mean() < _UNCUT
    if is_tapered and is_cut:
        return needs_umbrella
    monitor.stage("timing the network chain")
    centre = np.average(points, 0, survival) if is_cut else mode.posterior.centre
    free, is_sound = _release(simulator, prior, centre, model.tau, mode, stay=is_cut)
    if is_sound and weakest < 1:
        is_sound = _release(simulator, prior, free.posterior.centre, weakest * model.tau, free, stay=False)[1]
    if not is_sound and not is_tapered and model.network.n_dyads > _SMALL:
        away = free.trace.excess.mean(1) - mode.data
        farthest = np.argmax(np.abs(away / (mode.trace.sample.std(0) + 1e-9)).max(1))
        raise degeneracy(model, prior.evaluate(centre)[0], away[farthest])
    if not is_sound:
        return needs_umbrella
    if not is_cut:
        points = free.posterior.draw(rng, _POINTS)
        survival = search.survival(model.natural(prior.evaluate(points)[0]))
    return Pilot(simulator, mode, search, rng.choice(points, _KEPT, p=survival / survival.sum()), free)


def _roaming(simulator: Simulator, prior: Prior, mode: Location, weakest: float) -> Pilot | None:
    """The pilot of a model whose chain visits every phase by itself, even under the weakest taper; else None."""
    model, found = simulator.model, []
    for tau in dict.fromkeys([1.0, weakest]):
        try:
            found.append(locate(simulator, prior, mode.posterior.centre, (tau - 1) * model.tau))
        except ConvergenceError:
            return None
        if not found[-1].trace.mixed or not is_unimodal(simulator, found[-1].natural, found[-1].trace):
            return None
    slowest = max(each.trace.time for each in found)
    trace = found[0].trace._replace(time=slowest, size=found[0].trace.size * found[0].trace.time / slowest)
    # Far out in a wide posterior the phases are apart after all.
    points = found[0].posterior.draw(simulator.rng, _KEPT)
    search = Search(
        simulator,
        Reference(mode.natural, mode.trace),
        model.natural(prior.evaluate(points)[0], weakest * model.tau),
        steers=False,
    )
    return Pilot(simulator, mode, search, points, found[0]._replace(trace=trace))


def _release(
    simulator: Simulator, prior: Prior, z: np.ndarray, tau: np.ndarray, last: Location, stay: bool
) -> tuple[Location, bool]:
    """Lift the temporary taper, and move to the mode unless told to `stay`. Says if one chain can sample there."""
    model = simulator.model
    for _ in range(_RELEASES):
        at = model.natural(prior.evaluate(z)[0], tau)
        last = newton(simulator, prior, z, at, last, SLOWEST / 4 if tau.any() else SLOWEST)
        distance = (last.posterior.standardise(z) ** 2).sum()
        if not last.trace.mixed or distance > _LEFT + 2 * len(z):
            break
        if stay or distance < _REACHED + 3 * len(z) / last.trace.size:
            return last, not tau.any() or is_unimodal(simulator, at, last.trace)
        z = z + (last.posterior.centre - z) * min(1, 2 / distance**0.5)
    return last, False


def degeneracy(model: Specification, theta: np.ndarray, excess: np.ndarray) -> DegeneracyError:
    """The refusal for a model that at `theta` prefers networks with these `excess` statistics to the data."""
    suspects = model.dependent & model.holdable
    pull = np.where(suspects, (model.mapping.eta(theta) if not model.mapping.curves else 1) * excess, 0)
    pull = pull if pull.max() > 0 else np.abs(pull)
    guilty, worst = np.flatnonzero(suspects & (pull >= _GUILTY * pull.max())), np.argmax(pull)
    remedy = "taper=Taper()" if model.taper is None else 'a stronger taper, such as taper=Taper(r=1, terms="all"),'
    return DegeneracyError(
        f"The model is degenerate in {listing([model.statistic_names[k] for k in guilty] or model.names)}: no"
        " coefficients make it produce networks like the observed one. Those that suit the data give more weight to"
        f" networks in which {model.statistic_names[worst]} is about {model.observed[worst] + excess[worst]:,.0f},"
        f" not {model.observed[worst]:,.0f}. Pass {remedy} to Model (--taper on the command line)."
    )
