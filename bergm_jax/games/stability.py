"""Networks that no actor would change, and those that survive as the actors' noise vanishes."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bergm_jax.games.match import Match, Stakes
from bergm_jax.games.process import ROUNDING
from bergm_jax.games.prosphoric import Board
from bergm_jax.games.rules import k_of_l
from bergm_jax.network import Network
from bergm_jax.results.table import Summarised
from bergm_jax.runtime import monitor
from bergm_jax.runtime.threads import on_cores

_COOLING = 300  # the first temperature over the last
_SHOWN = 20


@dataclass(frozen=True, repr=False, eq=False)
class Stability(Summarised):
    """Whether a network is stable; `changes` lists the ties that are not."""

    changes: pd.DataFrame
    """The ties that their controllers would add or remove, the largest gain first."""

    @property
    def is_stable(self) -> bool:
        return self.changes.empty

    def summary(self) -> pd.DataFrame:
        """The changes with the largest gains."""
        return self.changes.head(_SHOWN)

    def _title(self) -> str:
        if self.is_stable:
            return "Stable: nobody gains by changing one tie"
        return f"Not stable: {len(self.changes):,} tie(s) would be changed"

    def __repr__(self) -> str:
        return self._title() if self.is_stable else super().__repr__()

    def __bool__(self) -> bool:
        return self.is_stable


def stability(stakes: Stakes, ties: np.ndarray) -> Stability:
    board, gains = stakes.board, stakes.gains(ties)
    wanted = np.argsort(-gains, kind="stable")[: (gains > 0).sum()]
    actors = board.network.nodes.index.to_numpy(object)[board.controllers[board.rule.voices][:, wanted].T]
    columns = {"action": np.where(ties[wanted], "remove", "add"), "gain": gains[wanted]}
    named = [tuple(dict.fromkeys(each)) for each in actors]
    return Stability(pd.DataFrame(columns | {"actors": named}, board.index(wanted)))


@dataclass(frozen=True, repr=False, eq=False)
class Maxima(Summarised):
    """The `networks` of the highest `potential` that a search found."""

    networks: list[Network]
    """Those with the highest potential that was found."""
    potential: float
    hits: list[int]
    """How many of the `runs` ended at each."""
    runs: int

    def summary(self) -> pd.DataFrame:
        ties = [network.n_ties for network in self.networks]
        return pd.DataFrame({"ties": ties, "potential": self.potential, "hits": self.hits})

    def _title(self) -> str:
        return f"The highest potential in {self.runs:,} annealing runs, which {sum(self.hits):,} of them reached"

    @property
    def notes(self) -> list[str]:
        if min(self.hits) > 1:
            return []
        return ["Some were reached only once, so others may be as high or higher. Raise runs or sweeps."]


def anneal(stakes: Stakes, runs: int, sweeps: int, rng: np.random.Generator) -> Maxima:
    """The rule's offset is not scaled with the utilities, so it drops out, and one controller will do."""
    stakes = stakes._replace(board=Board(stakes.board.network, k_of_l(1, 1)))
    count = len(stakes.board.dyads)
    hot = np.sqrt(np.mean([stakes.gains(rng.random(count) < density) ** 2 for density in (0.1, 0.5, 0.9)])) or 1.0

    def cool(job: tuple[int, np.random.Generator]) -> bytes:
        # Cooling can pass by a phase that is best only when cold. So every second run starts cool, in turn from the
        # empty and from the complete network.
        run, own = job
        match = Match(stakes, np.full(count, run // 2 % 2), own)
        temperatures = hot * np.geomspace(1 if run % 2 == 0 else 0.1, 1 / _COOLING, sweeps)
        for stage in np.array_split(temperatures, 1 + sweeps * count // 500_000):
            monitor.check()
            match.advance(own.integers(count, size=len(stage) * count), np.repeat(stage, count))
        while match.advance(own.permutation(count), 0.0).signs.any():
            continue
        return match.ties.tobytes()

    ends = Counter(on_cores(cool, enumerate(rng.spawn(runs)))).most_common()
    ties = [np.frombuffer(end, bool) for end, _ in ends]
    terms = np.array([stakes.statistics(each) for each in ties]) * stakes.eta
    potentials = terms.sum(1)
    best = np.flatnonzero(potentials >= potentials.max() - ROUNDING * np.abs(terms).sum(1).max())
    networks = [stakes.board.resolve(ties[k].astype(int)) for k in best]
    return Maxima(networks, float(potentials.max()), [ends[k][1] for k in best], runs)
