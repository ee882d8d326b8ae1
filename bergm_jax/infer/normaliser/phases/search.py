"""Looking for other phases, and weighing them as closely as a posterior needs."""

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.approximation.laplace import inverse_root
from bergm_jax.infer.normaliser.mbar import Batch, MbarSample
from bergm_jax.infer.normaliser.path_sampling import least_log_z, log_normaliser, origin_bound
from bergm_jax.infer.normaliser.phases.annealed import annealed_bounds
from bergm_jax.infer.normaliser.phases.mean_field import find_bounds
from bergm_jax.infer.normaliser.phases.walls import (
    LEAST_SHARE,
    WIDEST_GAP,
    Axis,
    Points,
    Reference,
    Wall,
    distance,
    unweighed,
)
from bergm_jax.infer.normaliser.phases.weights import Bounds, Phases, Profiles
from bergm_jax.model.density import NOTHING, features, log_sum_exp
from bergm_jax.simulate.simulator import Simulator

_NEGLIGIBLE = 0.003  # a share of the posterior whose loss moves a mean by about 0.01 sd
_POINTS, _NETWORKS = 2000, 256  # of the posterior, at which phases are weighed; and near the data, that are reweighted
_BLOCK = 128  # points that are weighed at once, to stay in cache
_WIDENING = 1.5  # phases are sought this far beyond the rough posterior
_ROUGH, _FINE = 3.0, 0.4  # nats: the first and the least error to which the data's own weight is measured
_MEASUREMENTS = 4  # of that weight, at most
_NEAR = 4.0  # sds from the data, for each coefficient, within which a bound is on the data's own phase
# The total variation that the error in a phase's weight may leave in the posterior; and the ESS whose Monte Carlo error
# covers that. A greater ESS narrows it.
_GAP, _ESS = 0.025, 1000


class Search:
    """The phases that matter where it has looked, weighed against Z at `reference.natural`.

    `simulator` has walls that keep its chains out of the phases that steering has measured. `points` are some of
    the rough posterior draws that it was given, which know nothing of other phases.
    """

    def __init__(
        self, simulator: Simulator, reference: Reference, natural: Points, steers: bool = True, ess: float = _ESS
    ) -> None:
        self._gap = _GAP * min(1, np.sqrt(_ESS / ess))
        self.simulator, self.points, self._reference = simulator, natural[:_POINTS], reference
        self._serious = Bounds.none(natural.shape[1])
        self._walls: list[Wall] = []
        excess = reference.trace.sample[:: 1 + len(reference.trace.sample) // _NETWORKS]
        self._sample = MbarSample([Batch.at(reference.natural, excess[None])])
        # Log Z at `reference.natural` with its error; a value that it surely passes; the efforts left to raise that.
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
        if len(self._serious.entropy) == 1 and not self._walls:
            return None
        parts = [(*wall.profile, NOTHING * wall.is_outside) for wall in self._walls]
        profiles = Profiles(*map(np.stack, zip(*parts, strict=True))) if parts else Profiles.none(self.points.shape[1])
        return Phases(self._serious, profiles).raised(-self._level)

    def survival(self, natural: Points, shift: float = 0.0) -> Float[np.ndarray, " points"]:
        """Roughly the factor by which other phases cut the likelihood, were the data's own heavier by `shift`."""
        if (phases := self.phases) is None:
            return np.ones(len(natural))
        own = self._near_data(natural) + shift
        blocks = np.array_split(np.arange(len(natural)), 1 + len(natural) // _BLOCK)
        whole = np.concatenate([phases.log_z(natural[rows], own[rows]) for rows in blocks])
        return np.exp(np.maximum(own - whole, -600))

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
        """Roughly the log weight of the networks near the data, against Z at `reference.natural`.

        Far from there the statistics are not normal, and reweighting the networks in hand errs less.
        """
        reference = self._reference
        eta, tau = np.split(natural - reference.natural, 2, axis=-1)
        slope = eta - 2 * tau * reference.trace.sample.mean(0)
        first_order = (natural - reference.natural) @ features(reference.trace.sample).mean(0)
        reweighted = self._sample.log_z(natural)
        normal = first_order + ((slope @ reference.trace.covariance) * slope).sum(-1) / 2
        return np.clip(normal, reweighted - 1, reweighted + len(self.simulator.model.names))

    def _bound(self, natural: Points, shapes: Points) -> None:
        """Add the bounds that could matter among or near `natural`. Each row of `shapes` shapes some mean fields."""
        simulator, reference, centre, covariance = self.simulator, self._reference, natural.mean(0), np.cov(natural.T)
        model, size = simulator.model, len(simulator.model.observed)
        standardise = inverse_root(covariance + 1e-12 * np.diag(np.diag(covariance) + 1))
        self._regions.append((centre, standardise, np.linalg.norm((natural - centre) @ standardise, axis=1).max()))
        found = [
            find_bounds(model, simulator.cells, own[:size], covariance[:size, :size], simulator.rng) for own in shapes
        ]
        wide = centre + _WIDENING * (natural - centre)
        bounds = Bounds.joined([*found, annealed_bounds(simulator, wide)])
        best = (bounds.values(wide) - self._near_data(wide)[:, None]).max(0)
        # How many nats a bound gains over one posterior sd sets how well the data's own weight must be known.
        slope = np.sqrt(((bounds.features @ covariance) * bounds.features).sum(1))
        # A bound on the data's own phase knows no more than the chains do, and its noise could overrule them.
        best[slope < _NEAR * len(model.names) ** 0.5] = -np.inf
        while self._annealings and (best > self._floor).any():
            steps = self._annealings.pop(0) * reference.trace.time
            self._floor = max(self._floor, origin_bound(model) + least_log_z(simulator, reference.natural, steps))
        if self._error == np.inf and (best > self._floor).any():
            self._measure(max(0.03 * slope[best > self._floor].min(), _ROUGH))
        serious = best > max(self._floor, self._level - 3 * self._error)
        self._serious = Bounds.joined([self._serious, Bounds(bounds.features[serious], bounds.entropy[serious])])

    def _measure(self, tolerance: float) -> None:
        reference, origin = self._reference, origin_bound(self.simulator.model)
        level, error = log_normaliser(
            self.simulator, reference.natural, reference.trace.time, tolerance, completions=False
        )
        self._level, self._error = max(origin + level, self._floor), error

    def _sharpen(self, natural: Points) -> None:
        """Measure the data's own weight until its error no longer moves the place where a bound takes over."""
        natural = natural[: int(_POINTS / max(self.survival(natural[:_POINTS]).mean(), 0.1))]
        # There is no such place where nearly all is overruled, or where umbrella sampling will take over.
        least = 0.98 if self.simulator.model.tau.any() else LEAST_SHARE
        for attempt in range(_MEASUREMENTS):
            if not _FINE < self._error < np.inf or self.survival(natural, 3 * self._error).mean() < least:
                return
            gap = distance(self.survival(natural, -self._error), self.survival(natural, self._error))
            if gap < (self._gap if attempt < _MEASUREMENTS - 1 else WIDEST_GAP):
                return
            self._measure(max(0.7 * self._error * self._gap / gap, _FINE))
        raise unweighed("that is nearly empty or nearly complete", "Taper()")

    def _steer(self, index: int, natural: Points) -> None:
        if (weights := self.survival(natural)).mean() < LEAST_SHARE:
            return
        simulator, axis = self.simulator, Axis(self.simulator, self._reference, index)
        if wall := axis.wall(simulator.rng.choice(natural, _POINTS, p=weights / weights.sum()), self._gap):
            self._walls.append(wall)
            limits = np.tile([[-np.inf], [np.inf]], len(simulator.model.observed))
            for each in self._walls:
                limits[:, each.axis] = each.limits
            self.simulator, self.points = simulator.confined(limits), axis.plausible(self.points, wall.profile)
