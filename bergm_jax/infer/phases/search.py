"""Looking for other phases, and weighing them as closely as a posterior needs."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.optimise import inverse_root
from bergm_jax.infer.path import least_log_z, log_normaliser, origin_bound
from bergm_jax.infer.phases.mean_field import find_bounds
from bergm_jax.infer.phases.steering import Profile, Steering
from bergm_jax.infer.phases.weights import Bounds, Phases, Profiles
from bergm_jax.model.density import NOTHING, features, log_sum_exp
from bergm_jax.simulate.mixing import Trace
from bergm_jax.simulate.simulator import Simulator

type Points = Float[np.ndarray, "points parameters"]

# A model is degenerate if other phases overrule all but this share of the coefficients that reproduce the data:
# what is left lies more than three standard errors from them.
LEAST_SHARE = 0.0015
_NEGLIGIBLE = 0.003  # a share of the posterior whose loss moves a mean by about 0.01 sd
_SLIGHT = 0.01  # the same, for a phase that is dear to weigh and that chains reach by themselves in part
_POINTS = 2000  # of the posterior, at which phases are weighed
_WIDENING = 1.5  # phases are sought this far beyond the rough posterior
_ROUGH, _FINE = 3.0, 0.4  # nats: the first and the least error to which the data's own weight is measured
_MEASUREMENTS = 4  # of that weight, at most
_NEAR = 4.0  # sds from the data, for each coefficient, within which a bound is on the data's own phase
# Nats that a structure gains over one posterior sd. The many like it, which a walk leaves out, then shift the place
# where they take over by under 0.02 sd.
_STEEP = 30.0
_DIP = 4.0  # the factor by which a valley must be below the peak beyond it, or chains cross it by themselves
# Sds of a statistic: to which the data's own phase surely reaches, and at which a wall stands. Any place gives the same
# posterior, but chains would not mix over hubs that had room to form within it.
_OWN, _WALL = 3.0, 5.0
# The total variation between the posteriors that the way out and the way back give. Their midpoint is far closer
# to the truth than either. Past the budget of steps, about 20 s, a wider gap is accepted.
_GAP, _WIDEST_GAP, _STEERING_STEPS = 0.025, 0.25, 150_000_000
_ESS = 1000  # whose Monte Carlo error covers what that gap leaves. A greater one narrows it.


class Held(NamedTuple):
    """Chains that a temporary taper holds in the phase against which the others are weighed."""

    natural: Float[np.ndarray, " parameters"]
    trace: Trace


class _Wall(NamedTuple):
    profile: Profile
    limits: Float[np.ndarray, " 2"]  # of the statistic's excess

    def outside(self, axis: int) -> np.ndarray:
        values = self.profile.features[:, axis]
        return (values < self.limits[0]) | (values > self.limits[1])


class Search:
    """The phases that matter where it has looked, weighed against Z at `held.natural`.

    `simulator` has walls that keep its chains out of the phases that steering has measured. `points` are some of
    the rough posterior draws that it was given, which know nothing of other phases.
    """

    def __init__(
        self, simulator: Simulator, held: Held, natural: Points, steers: bool = True, ess: float = _ESS
    ) -> None:
        self._gap = _GAP * min(1, np.sqrt(_ESS / ess))
        self.simulator, self.points, self._held = simulator, natural[:_POINTS], held
        self._serious, self._profiles = Bounds.none(natural.shape[1]), Profiles.none(natural.shape[1])
        # Log Z at `held.natural` with its error; a value that it surely passes; and the efforts left to raise that.
        self._level, self._error, self._floor, self._annealings = 0.0, np.inf, 0.0, [8, 40]
        self._regions: list[tuple[np.ndarray, np.ndarray, float]] = []
        model = simulator.model
        if model.dependent.any():
            self._bound(self.points, natural.mean(0)[None])
            for axis in np.flatnonzero(
                model.dependent & model.holdable & ~model.reciprocal & (model.tau == 0) & steers
            ):
                self._steer(int(axis), natural)
            self._sharpen(natural)

    @property
    def phases(self) -> Phases | None:
        if len(self._serious.entropy) == 1 and not len(self._profiles.features):
            return None
        return Phases(self._serious, self._profiles).raised(-self._level)

    def survival(self, natural: Points, shift: float = 0.0) -> Float[np.ndarray, " points"]:
        """Roughly the factor by which other phases cut the likelihood, were the data's own heavier by `shift`."""
        if (phases := self.phases) is None:
            return np.ones(len(natural))
        own = self._near_data(natural) + shift
        return np.exp(np.maximum(own - phases.log_z(natural, own), -600))

    def winner(self, natural: Float[np.ndarray, " parameters"]) -> Float[np.ndarray, " statistics"]:
        """The excess statistics of the heaviest other phase."""
        (bounds, profiles), own = self.phases or Phases.none(len(natural)), self._near_data(natural[None])[0]
        if bounds.greatest(natural) > own - profiles.log_share(natural) or not len(profiles.features):
            return np.split(bounds.features[np.argmax(bounds.values(natural))], 2)[0]
        logits = profiles.features @ natural + profiles.log_weights
        logits = np.where(profiles.outside < 0, logits - log_sum_exp(logits)[:, None], -np.inf)
        return np.split(np.concatenate(profiles.features)[np.argmax(logits)], 2)[0]

    def cover(self, natural: Points) -> bool:
        """Look further if these posterior draws reach beyond the search so far. Says if that cuts some of them off."""
        natural = natural[:: 1 + len(natural) // _POINTS]
        is_beyond = np.ones(len(natural), bool)
        for centre, standardise, radius in self._regions:
            is_beyond &= np.linalg.norm((natural - centre) @ standardise, axis=1) > radius
        if not self._regions or is_beyond.mean() < _NEGLIGIBLE:
            return False
        before = self.survival(natural)
        self._bound(natural, self.simulator.rng.choice(natural[is_beyond], 4))
        self._sharpen(natural)
        return bool(np.maximum(1 - self.survival(natural) / before, 0).mean() > _NEGLIGIBLE)

    def _near_data(self, natural: Points) -> Float[np.ndarray, " points"]:
        """Roughly the log weight of the networks near the data, against Z at `held.natural`.

        Far from there the statistics are not normal, and reweighting the networks in hand errs less.
        """
        held = self._held
        sample = features(held.trace.sample[:: 1 + len(held.trace.sample) // 256])
        eta, tau = np.split(natural - held.natural, 2, axis=-1)
        slope = eta - 2 * tau * held.trace.sample.mean(0)
        first_order = (natural - held.natural) @ features(held.trace.sample).mean(0)
        reweighted = log_sum_exp((natural - held.natural) @ sample.T) - np.log(len(sample))
        normal = first_order + ((slope @ held.trace.covariance) * slope).sum(-1) / 2
        return np.clip(normal, reweighted - 1, reweighted + len(self.simulator.model.names))

    def _bound(self, natural: Points, shapes: Points) -> None:
        """Add the mean-field bounds, shaped by each row of `shapes`, that could matter among or near `natural`."""
        simulator, held, centre, covariance = self.simulator, self._held, natural.mean(0), np.cov(natural.T)
        model, size = simulator.model, len(simulator.model.observed)
        standardise = inverse_root(covariance + 1e-12 * np.diag(np.diag(covariance) + 1))
        self._regions.append((centre, standardise, np.linalg.norm((natural - centre) @ standardise, axis=1).max()))
        found = [
            find_bounds(model, simulator.cells, own[:size], covariance[:size, :size], simulator.rng) for own in shapes
        ]
        bounds, wide = Bounds.joined(found), centre + _WIDENING * (natural - centre)
        best = (bounds.values(wide) - self._near_data(wide)[:, None]).max(0)
        # How many nats a bound gains over one posterior sd sets how well the data's own weight must be known.
        slope = np.sqrt(((bounds.features @ covariance) * bounds.features).sum(1))
        # A bound on the data's own phase knows no more than the chains do, and its noise could overrule them.
        best[slope < _NEAR * len(model.names) ** 0.5] = -np.inf
        while self._annealings and (best > self._floor).any():
            steps = self._annealings.pop(0) * held.trace.time
            self._floor = max(self._floor, origin_bound(model) + least_log_z(simulator, held.natural, steps))
        if self._error == np.inf and (best > self._floor).any():
            self._measure(max(0.03 * slope[best > self._floor].min(), _ROUGH))
        serious = best > max(self._floor, self._level - 3 * self._error)
        self._serious = Bounds.joined([self._serious, Bounds(bounds.features[serious], bounds.entropy[serious])])

    def _measure(self, tolerance: float) -> None:
        held, origin = self._held, origin_bound(self.simulator.model)
        level, error = log_normaliser(self.simulator, held.natural, held.trace.time, tolerance, completions=False)
        self._level, self._error = max(origin + level, self._floor), error

    def _sharpen(self, natural: Points) -> None:
        """Measure the data's own weight until its error no longer moves the place where a bound takes over."""
        natural = natural[: int(_POINTS / max(self.survival(natural[:_POINTS]).mean(), 0.1))]
        # There is no such place where nearly all is overruled, or where umbrella sampling will take over.
        least = 0.98 if self.simulator.model.tau.any() else LEAST_SHARE
        for attempt in range(_MEASUREMENTS):
            if not _FINE < self._error < np.inf or self.survival(natural, 3 * self._error).mean() < least:
                return
            gap = _distance(self.survival(natural, -self._error), self.survival(natural, self._error))
            if gap < (self._gap if attempt < _MEASUREMENTS - 1 else _WIDEST_GAP):
                return
            self._measure(max(0.7 * self._error * self._gap / gap, _FINE))
        raise _unweighed("that is nearly empty or nearly complete", "Taper()")

    def _steer(self, axis: int, natural: Points) -> None:
        """Steer ever more slowly, until no phase along `axis` matters or its weight is known. Then wall it off."""
        weights = self.survival(natural)
        if weights.mean() < LEAST_SHARE:
            return
        simulator = self.simulator
        natural = simulator.rng.choice(natural, _POINTS, p=weights / weights.sum())
        steering, effort, last = Steering(simulator, natural.mean(0), axis, self._held.trace), 1, None
        steering = steering._replace(least=_STEEP * max(steering.spread, 1 / max(natural[:, axis].std(), 1e-300)))
        is_walled = [True, True]
        while True:
            # A side with no other phase needs only its networks near the data.
            walks = [steering.walk(sign, effort, not own) for sign, own in zip((-1, 1), is_walled, strict=True)]
            out, back, both = (steering.profile(walks, ways) for ways in ([0], [1], [0, 1]))
            if effort == 1:
                natural = self._plausible(natural, both, axis)
            # A hasty walk forms several small hubs in place of one large, so even the way back may be twice too dear.
            is_hasty = effort == 1 and any(walk.has_eased for walk in walks)
            hopeful = back._replace(log_weights=(back.log_weights - back.features @ steering.natural) / 2)
            if (wall := self._wall(hopeful if is_hasty else back, axis, natural)) is None:
                return
            is_walled = np.isfinite(wall.limits).tolist()
            wall = self._wall(both, axis, natural) or wall._replace(profile=both)
            kept = [each.shares(natural) @ ~wall._replace(profile=each).outside(axis) for each in (out, back, both)]
            is_clear = kept[0].mean() < LEAST_SHARE or kept[1].mean() > 1 - _SLIGHT
            gap = 0.0 if is_clear else _distance(kept[0], kept[1])
            is_spent = 4 * sum(walk.steps for walk in walks) > _STEERING_STEPS
            drift = np.inf if last is None else _distance(last, kept[2])
            if is_spent or max(gap / 2, drift) < self._gap:
                break
            effort, last = 4 * effort, kept[2]
        if gap > _WIDEST_GAP:
            name = simulator.model.statistic_names[axis]
            raise _unweighed(f"with hubs or clusters that change {name}", f'Taper(terms=["{name}"])')
        limits = (
            np.tile([[-np.inf], [np.inf]], len(simulator.model.observed))
            if simulator.walls is None
            else simulator.walls.copy()
        )
        limits[:, axis] = wall.limits
        self.simulator, self.points = simulator.confined(limits), self._plausible(self.points, both, axis)
        own = both.features, both.log_weights, NOTHING * wall.outside(axis)
        earlier = self._profiles if len(self._profiles.features) else [np.zeros((0, *part.shape)) for part in own]
        self._profiles = Profiles(*(np.concatenate([old, [new]]) for old, new in zip(earlier, own, strict=True)))

    def _wall(self, profile: Profile, axis: int, natural: Points) -> _Wall | None:
        """On each side where a valley parts the data from a phase that matters; None if there is none."""
        values, limits, centre = profile.features[:, axis], np.array([-np.inf, np.inf]), natural.mean(0)
        middle, spread = self._held.trace.sample[:, axis].mean(), self._spread(axis)
        near = profile.features[np.abs(values - middle) < 2 * spread]
        for side, sign in enumerate((-1, 1)):
            edge = max(0, sign * middle)
            far = np.flatnonzero(sign * values > edge + _OWN * spread)[::-sign]  # from the far end
            if not len(far) or not len(near):
                continue
            # The other statistics are taken to follow this one in a line, since their noise would make false valleys.
            line = profile.features[far].mean(0) - near.mean(0)
            tilted = centre + np.outer((natural - centre) @ line / line[axis], np.arange(len(centre)) == axis)
            shares = profile.shares(tilted)[:, far]
            is_valley = np.maximum.accumulate(shares, axis=1) > _DIP * shares
            if (shares.cumsum(1) * is_valley).max(1).mean() > _SLIGHT:
                limits[side] = sign * (edge + _WALL * spread)
        return _Wall(profile, limits) if np.isfinite(limits).any() else None

    def _plausible(self, natural: Points, profile: Profile, axis: int) -> Points:
        """Fewer of the points at which the statistic's skew already takes the data's own phase far from the data."""
        held, sample = self._held, self._held.trace.sample
        values, variance = profile.features[:, axis], sample[:, axis].var() + 1e-9
        size, is_near = sample.shape[1], np.abs(values - sample[:, axis].mean()) < _WALL * self._spread(axis)
        tilts = (natural - held.natural)[:, :size] @ held.trace.covariance[axis] / variance
        at_rest = np.append(held.natural[:size], natural[0, size:])
        logits = (profile.features @ at_rest + profile.log_weights)[is_near]
        skewed = log_sum_exp(logits + np.outer(tilts, values[is_near])) - log_sum_exp(logits)
        weights = np.exp(np.clip(tilts * sample[:, axis].mean() + tilts**2 * variance / 2 - skewed, -30, 0))
        return self.simulator.rng.choice(natural, len(natural), p=weights / weights.sum())

    def _spread(self, axis: int) -> float:
        """A statistic's sd near the data, were the tether off; at most twice that with it on."""
        variance, spring = self._held.trace.sample[:, axis].var(), np.split(self._held.natural, 2)[1][axis]
        return max(np.sqrt(variance / max(1 - 2 * spring * variance, 0.25)), self.simulator.model.units[axis])


def _unweighed(kind: str, taper: str) -> ConvergenceError:
    return ConvergenceError(
        f"The model has another phase, {kind}, which may outweigh the data's and could not be weighed."
        f" Pass taper={taper} to Model."
    )


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """The total variation between two weightings of the same points."""
    return np.abs(first / first.sum() - second / second.sum()).sum() / 2
