"""Deciding whether a phase along one statistic matters, weighing it by steering, and walling it off.

Chains are then confined to the data's side of the wall, where they mix, and the likelihood is corrected by the share of
the probability on that side.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.normaliser.phases.steering import Profile, Steering
from bergm_jax.model.density import log_sum_exp
from bergm_jax.simulate.mixing import Trace
from bergm_jax.simulate.simulator import Simulator

type Points = Float[np.ndarray, "points parameters"]

# A model is degenerate if other phases overrule all but this share of the coefficients that reproduce the data:
# what is left lies more than three standard errors from them.
LEAST_SHARE = 0.0015
# The total variation between two posteriors, with a phase's weight at either end of its error, that is accepted once
# the budget is spent. Their midpoint is far closer to the truth than either.
WIDEST_GAP = 0.25
_STEPS = 150_000_000  # that budget, about 20 s
_SLIGHT = 0.01  # a share of the posterior whose loss moves a mean by under 0.03 sd
# Nats that a structure gains over one posterior sd. The many like it, which a walk leaves out, then shift the place
# where they take over by under 0.02 sd.
_STEEP = 30.0
_DIP = 4.0  # the factor by which a valley must be below the peak beyond it, or chains cross it by themselves
# Sds of a statistic: to which the data's own phase surely reaches, and at which a wall stands. Any place gives the same
# posterior, but chains would not mix over hubs that had room to form within it.
_OWN, _WALL = 3.0, 5.0


class Reference(NamedTuple):
    """Chains that a temporary taper holds in the phase against which the others are weighed."""

    natural: Float[np.ndarray, " parameters"]
    trace: Trace


class Wall(NamedTuple):
    axis: int
    limits: Float[np.ndarray, " 2"]  # of that statistic's excess
    profile: Profile

    @property
    def is_outside(self) -> np.ndarray:
        values = self.profile.features[:, self.axis]
        return (values < self.limits[0]) | (values > self.limits[1])

    def share(self, natural: Points) -> Float[np.ndarray, " points"]:
        """Of the probability, within the wall."""
        return self.profile.shares(natural) @ ~self.is_outside


class Axis(NamedTuple):
    """One statistic, along which there may be other phases."""

    simulator: Simulator
    reference: Reference
    index: int  # type: ignore[assignment]

    @property
    def _sample(self) -> np.ndarray:
        return self.reference.trace.sample[:, self.index]

    @property
    def _spread(self) -> float:
        """The statistic's sd near the data, were the temporary taper off; at most twice that with it on."""
        variance, spring = self._sample.var(), np.split(self.reference.natural, 2)[1][self.index]
        return max(np.sqrt(variance / max(1 - 2 * spring * variance, 0.25)), self.simulator.model.units[self.index])

    def wall(self, natural: Points, tolerance: float) -> Wall | None:
        """Steer ever more slowly, until no phase matters at these rough posterior draws or its weight is known.

        It is known when the total variation that its error leaves in the posterior is under `tolerance`.
        """
        steering = Steering(self.simulator, natural.mean(0), self.index, self.reference.trace)
        steering = steering._replace(least=_STEEP * max(steering.spread, 1 / (natural[:, self.index].std() + 1e-300)))
        effort, last, sides = 1, None, np.ones(2, bool)
        while True:
            # A side with no other phase needs only its networks near the data.
            walks = [steering.walk(sign, effort, not own) for sign, own in zip((-1, 1), sides, strict=True)]
            out, back, both = (steering.profile(walks, ways) for ways in ([0], [1], [0, 1]))
            natural, hopeful = self.plausible(natural, both) if effort == 1 else natural, back
            if effort == 1 and any(walk.has_eased for walk in walks):
                # A hasty walk forms several small hubs for one large, so even the way back may be twice too dear.
                hopeful = back._replace(log_weights=(back.log_weights - back.features @ steering.natural) / 2)
            if not (sides := np.isfinite(limits := self._limits(hopeful, natural))).any():
                return None
            most, least, shares = (Wall(self.index, limits, each).share(natural) for each in (out, back, both))
            is_clear = most.mean() < LEAST_SHARE or least.mean() > 1 - _SLIGHT
            gap, drift = 0.0 if is_clear else distance(most, least), np.inf if last is None else distance(last, shares)
            if max(gap / 2, drift) < tolerance or 4 * sum(walk.steps for walk in walks) > _STEPS:
                break
            effort, last = 4 * effort, shares
        if gap > WIDEST_GAP:
            name = self.simulator.model.statistic_names[self.index]
            raise unweighed(f"with hubs or clusters that change {name}", f'Taper(terms=["{name}"])')
        return Wall(self.index, limits, both)

    def _limits(self, profile: Profile, natural: Points) -> Float[np.ndarray, " 2"]:
        """Finite on each side where a valley parts the data from a phase that matters."""
        values, limits, centre = profile.features[:, self.index], np.array([-np.inf, np.inf]), natural.mean(0)
        near = profile.features[np.abs(values - self._sample.mean()) < 2 * self._spread]
        for side, sign in enumerate((-1, 1)):
            edge = max(0, sign * self._sample.mean())
            far = np.flatnonzero(sign * values > edge + _OWN * self._spread)[::-sign]  # from the far end
            if not len(far) or not len(near):
                continue
            # The other statistics are taken to follow this one in a line, since their noise would make false valleys.
            line = profile.features[far].mean(0) - near.mean(0)
            tilts = np.outer((natural - centre) @ line / line[self.index], np.arange(len(centre)) == self.index)
            shares = profile.shares(centre + tilts)[:, far]
            is_valley = np.maximum.accumulate(shares, axis=1) > _DIP * shares
            if (shares.cumsum(1) * is_valley).max(1).mean() > _SLIGHT:
                limits[side] = sign * (edge + _WALL * self._spread)
        return limits

    def plausible(self, natural: Points, profile: Profile) -> Points:
        """The rough draws take the statistic to be normal. These have fewer where its skew leads far away."""
        (eta, _), values, variance = (
            np.split(self.reference.natural, 2),
            profile.features[:, self.index],
            self._sample.var(),
        )
        is_near = np.abs(values - self._sample.mean()) < _WALL * self._spread
        tilts = (natural[:, : len(eta)] - eta) @ self.reference.trace.covariance[self.index] / (variance + 1e-9)
        logits = (profile.features @ np.append(eta, natural[0, len(eta) :]) + profile.log_weights)[is_near]
        skewed = log_sum_exp(logits + np.outer(tilts, values[is_near])) - log_sum_exp(logits)
        weights = np.exp(np.clip(tilts * self._sample.mean() + tilts**2 * variance / 2 - skewed, -30, 0))
        return self.simulator.rng.choice(natural, len(natural), p=weights / weights.sum())


def distance(first: np.ndarray, second: np.ndarray) -> float:
    """The total variation between two weightings of the same points."""
    return np.abs(first / first.sum() - second / second.sum()).sum() / 2


def unweighed(kind: str, taper: str) -> ConvergenceError:
    return ConvergenceError(
        f"The model has another phase, {kind}, which may outweigh the data's and could not be weighed."
        f" Pass taper={taper} to Model."
    )
