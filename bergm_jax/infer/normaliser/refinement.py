"""The one loop that adds simulations until their measured error is small enough for the use that they are put to."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from bergm_jax.infer.normaliser.design import Source
from bergm_jax.infer.normaliser.mbar import Batch, MbarSample
from bergm_jax.runtime.threads import side_by_side

_LARGE = 60_000  # networks, past which reweighting them is as dear as simulating, so they are thinned if they can be
_MAX_ROUNDS, _MAX_STRIDE, _MAX_NETWORKS = 16, 128, 600_000  # past any of which a sample will never be enough
_FIRST, _LEAST = 512, 400  # networks in the first round, and in any other
_MARGIN = 1.08  # on a round's estimated need
MOST_GROWTH = 4  # times a sample, in one round: a small sample overstates what it lacks
_CHEAP_THINNING = 0.15  # the share of the variance that thinning may add


class GrowingSample:
    """An MBAR sample that is added to in rounds. Past a size it is thinned, if its records are much alike."""

    def __init__(self, most: float = _MAX_NETWORKS) -> None:
        self._most, self._stride = most, 1
        self.mbar: MbarSample | None = None

    @property
    def work(self) -> int:
        """The number of networks that it would hold without thinning."""
        return self._stride * len(self.mbar or ())

    def need(self, source: Source, shortfall: float = np.inf, thinning_loss: float = 1) -> "Need":
        """The round that makes it `shortfall` times as large, or the first."""
        if self.mbar is None:
            return Need(self, source, _FIRST)
        networks = len(self.mbar) * min(_MARGIN * shortfall - 1, MOST_GROWTH)
        return Need(self, source, int(max(networks, _LEAST)), thinning_loss)

    def grow(self, source: Source, networks: int, thinning_loss: float = 1) -> bool:
        """Add about so many networks. Says if it could."""
        size, batches = len(self.mbar or ()), list[Batch]() if self.mbar is None else self.mbar.batches
        if self._stride > _MAX_STRIDE or size > self._most:
            return False
        while size + networks > _LARGE and thinning_loss < _CHEAP_THINNING and batches[-1].excess.shape[2] >= 16:
            batches = [batch for batch in map(Batch.thinned, batches) if batch.excess.shape[2] >= 8]
            self._stride, size, networks, thinning_loss = 2 * self._stride, size // 2, networks // 2, 3 * thinning_loss
        if networks:
            self.mbar = MbarSample([*batches, source(networks, self._stride)])
        return True


class Need(NamedTuple):
    """The simulations that one sample lacks. With no networks, it needs only to be assessed again."""

    sample: GrowingSample
    source: Source
    networks: int
    thinning_loss: float = 1  # the share by which halving the records would add to the variance

    def __call__(self) -> bool:
        return GrowingSample.grow(*self)


class Work(Protocol):
    def __call__(self) -> bool:
        """Do it, and say if that could be done."""


def refine[N: Work](assess: Callable[[], list[N]]) -> list[N]:
    """Assess and simulate in turn, until nothing is needed. Returns the needs that could not be met."""
    for _ in range(_MAX_ROUNDS):
        if not (needs := assess()) or not all(side_by_side(lambda need: need(), needs)):
            return needs
    return assess()
