"""The simulated likelihood: networks simulated at many parameters, pooled into one estimate of log Z.

The pooling is multistate bridge sampling (MBAR; Shirts and Chodera 2008, Geyer 1994).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.approximation.laplace import maximise
from bergm_jax.infer.normaliser.base import LogNormaliser
from bergm_jax.model.density import features, log_sum_exp, natural
from bergm_jax.model.factorised import Quadratic
from bergm_jax.model.prior import Prior
from bergm_jax.simulate.mixing import effective_size

_CELLS = 1 << 18  # of the matrix of parameters by networks that is held at once, to stay in cache


class Batch(NamedTuple):
    """Independent runs of equal length. Each holds one chain, or several windows that swap their networks."""

    design_points: Float[np.ndarray, "runs windows parameters"]
    excess: Float[np.ndarray, "runs windows records statistics"]
    given: Float[np.ndarray, "runs windows records statistics"] | None = None  # of completions of the data

    @classmethod
    def at(cls, natural: np.ndarray, excess: Float[np.ndarray, "chains records statistics"]) -> "Batch":
        """Of plain chains that all ran at `natural`."""
        return cls(np.tile(natural, (len(excess), 1, 1)), excess[:, None])

    def thinned(self) -> "Batch":
        return Batch(
            self.design_points, self.excess[:, :, 1::2], None if self.given is None else self.given[:, :, 1::2]
        )


class MbarSample:
    """Weighted networks such that Σ weight × exp(natural · features) is proportional to Z(natural).

    With unobserved dyads the likelihood has the same sum over the data's completions on top: `given` is their sample,
    and `log_normaliser`, `expand`, `sensitivity` and `variance` are then about the ratio.
    """

    log_weights: Float[np.ndarray, " networks"]

    def __init__(self, batches: Sequence[Batch]) -> None:
        self.batches = list(batches)
        self.excess = np.concatenate([batch.excess.reshape(-1, batch.excess.shape[-1]) for batch in batches])
        self.features = features(self.excess)
        chains = np.concatenate([batch.design_points.reshape(-1, batch.design_points.shape[-1]) for batch in batches])
        lengths = np.concatenate([np.full(b.excess.shape[:2], b.excess.shape[2]).ravel() for b in batches])
        self.design_points, chain_point = np.unique(chains, axis=0, return_inverse=True)
        self._source = np.repeat(chain_point.ravel(), lengths)
        self._sizes = np.bincount(self._source).astype(float)
        self._pool()
        completed = [Batch(batch.design_points, batch.given) for batch in batches if batch.given is not None]
        self.given = MbarSample(completed) if completed else None
        self.columns = len(self) + (0 if self.given is None else len(self.given))

    def __len__(self) -> int:
        return len(self.excess)

    def _pool(self) -> None:
        """Find each design point's log Z, by maximising the likelihood of which design point each network came from."""
        logits, sizes = self.features @ self.design_points.T + np.log(self._sizes), self._sizes

        def likelihood(free: np.ndarray) -> Quadratic:
            log_z = np.append(0, free)
            share = logits - log_z
            top = share.max(1, keepdims=True)
            np.exp(np.maximum(share - top, -60, out=share), out=share)
            total = share.sum(1, keepdims=True)
            self._share, self.log_weights = share / total, -(top + np.log(total))[:, 0]
            expected = self._share.sum(0)
            self._information = (np.diag(expected + 1e-9) - self._share.T @ self._share)[1:, 1:]
            return Quadratic(self.log_weights.sum() - sizes @ log_z, (expected - sizes)[1:], self._information)

        start = self._first_guess()[1:]
        likelihood(maximise(Prior.flat(len(start)), likelihood, start).centre if len(start) else start)

    def _first_guess(self) -> np.ndarray:
        """The trapezoid rule between every two design points, reconciled by least squares that trusts the near ones."""
        means = np.stack([np.bincount(self._source, column) for column in self.features.T], 1) / self._sizes[:, None]
        steps = self.design_points[:, None] - self.design_points
        rise = (steps * (means[:, None] + means)).sum(-1) / 2
        trust = 1 / (1 + np.abs((steps * (means[:, None] - means)).sum(-1))) ** 3 + 1e-12
        guess = np.linalg.solve((np.diag(trust.sum(1)) - trust)[1:, 1:], (trust * rise).sum(1)[1:])
        return np.append(0, guess)

    def weights(self, at: np.ndarray) -> Float[np.ndarray, "... networks"]:
        """The probability of each network under the natural parameters `at`."""
        logits = at @ self.features.T + self.log_weights
        return np.exp(logits - log_sum_exp(logits)[..., None])

    def expand(self, eta: np.ndarray, tau: np.ndarray) -> Quadratic:
        """The log-likelihood near `eta`, up to the MBAR sample's constant."""
        logits = self.features @ natural(eta, tau) + self.log_weights
        log_z = log_sum_exp(logits)
        weights = np.exp(logits - log_z)
        mean = weights @ self.excess
        own = Quadratic(-log_z, -mean, ((self.excess - mean).T * weights) @ (self.excess - mean))
        if self.given is None:
            return own
        value, gradient, information = self.given.expand(eta, tau)
        return Quadratic(own.value - value, own.gradient - gradient, own.information - information)

    def _unnormalised(self, at: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Blocks of rows of `weights(at)`, each times a factor, in single precision; and the log of that factor."""
        middle = at.mean(0)
        moves = np.ptp(at, axis=0) > 0
        base = self.features @ middle + self.log_weights
        table = np.vstack([self.features[:, moves].T, base - base.max()]).astype(np.float32)
        points = np.column_stack([(at - middle)[:, moves], np.ones(len(at))]).astype(np.float32)
        height = max(_CELLS // len(self), 4)
        for start in range(0, len(at), height):
            block = points[start : start + height] @ table
            top = block.max(1)
            block -= top[:, None]
            # The floor keeps squares clear of subnormal numbers, which are many times slower.
            yield slice(start, start + height), np.exp(np.maximum(block, -40, out=block), out=block), top + base.max()

    def log_z(self, at: Float[np.ndarray, "points parameters"]) -> Float[np.ndarray, " points"]:
        return np.concatenate([top + np.log(block.sum(1)) for _, block, top in self._unnormalised(at)])

    @property
    def log_normaliser(self) -> LogNormaliser:
        """If there were no other phases."""
        return LogNormaliser(self.log_z, None, None if self.given is None else self.given.log_z)

    def log_ratio(self, start: np.ndarray, end: np.ndarray) -> tuple[float, float]:
        """The rise in `log_normaliser` from one point to another, and its Monte Carlo variance."""
        ends = np.stack([start, end])
        variance = self.variance(self.sensitivity(ends, np.array([[-1.0], [1.0]]))[0])
        return np.diff(self.log_normaliser(ends))[0], variance[0]

    def sensitivity(
        self, at: np.ndarray, loadings: Float[np.ndarray, "points results"]
    ) -> tuple[np.ndarray, np.ndarray]:
        """How `loadings.T @ log_normaliser(at)` moves with each network's log weight; and Σ weight² at each point."""
        result, concentration = np.zeros((len(self), loadings.shape[1])), np.empty(len(at))
        for rows, block, _ in self._unnormalised(at):
            total = block.sum(1)
            result += block.T @ (loadings[rows] / total[:, None]).astype(np.float32)
            concentration[rows] = np.einsum("pn,pn->p", block, block) / total**2
        if self.given is None:
            return result, concentration
        theirs, their_concentration = self.given.sensitivity(at, -loadings)
        return np.vstack([result, theirs]), concentration + their_concentration

    def _influence(self, sensitivity: np.ndarray) -> np.ndarray:
        """Each network's effect, directly and through the design points' log Z, less its own point's mean effect."""
        share = self._share[:, 1:]
        influence = sensitivity + share @ np.linalg.solve(self._information, share.T @ sensitivity)
        return influence - (self._share.T @ influence / self._sizes[:, None])[self._source]

    def thinning_loss(self, sensitivity: np.ndarray) -> np.ndarray:
        """The variance that dropping every second record would add."""
        ends = np.cumsum([batch.excess[..., 0].size for batch in self.batches])
        parts = zip(self.batches, np.split(self._influence(sensitivity[: len(self)]), ends[:-1]), strict=True)
        steps = [np.diff(part.reshape(*batch.excess.shape[:3], -1), axis=2) for batch, part in parts]
        return np.sum([(step**2).sum((0, 1, 2)) / 2 for step in steps], axis=0)

    def variance(self, sensitivity: Float[np.ndarray, "networks results"]) -> Float[np.ndarray, " results"]:
        """The Monte Carlo variance of results that move so with each network's log weight.

        It counts the error in the design points' log Z, autocorrelation, and chains that disagree with the pool.
        """
        sensitivity, theirs = np.split(sensitivity, [len(self)])
        influence = self._influence(sensitivity)
        variance = np.zeros(sensitivity.shape[1])
        ends = np.cumsum([batch.excess[..., 0].size for batch in self.batches])
        for batch, part in zip(self.batches, np.split(influence, ends[:-1]), strict=True):
            series = part.reshape(*batch.excess.shape[:3], -1).sum(1)
            count = series.shape[0] * series.shape[1]
            variance += (series**2).sum((0, 1)) * count / np.minimum(effective_size(series), count)
        return variance + (self.given.variance(theirs) if self.given is not None and len(theirs) else 0)
