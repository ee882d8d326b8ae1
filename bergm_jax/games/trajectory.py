"""One play of a game."""

from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.games.match import Match, Record
from bergm_jax.network import Network
from bergm_jax.plots.trajectory import plot_trajectory
from bergm_jax.results.table import Summarised

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def moment(value: Any, name: str, last: float = np.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= last:
        raise InputError(f"{name} must be a number from 0 {f'to {last:g}' if last < np.inf else 'up'}; not {value!r}.")
    return float(value)


class Trajectory(Summarised):
    """`network` and `prosphoric` are where the play ended.

    `statistics` holds the potential and its terms, indexed by time: at the start, and after each change of a tie.
    """

    def __init__(self, match: Match, start: np.ndarray, record: Record, times: np.ndarray, duration: float) -> None:
        model, eta, board = match.stakes
        self._board, self._start, self._record, self._times = board, start, record, times
        self.duration = float(duration)
        self.network = board.resolve(match.profiles)
        self.prosphoric = board.square(board.rule.choices(match.profiles))
        values = np.cumsum(np.vstack([match.stakes.statistics(start), record.changes]), axis=0)
        index = pd.Index(np.append(0, times[record.signs != 0]), name="time")
        self.statistics = model.table(values).set_axis(index)
        self.statistics.insert(0, "potential", values @ eta)

    @cached_property
    def events(self) -> pd.DataFrame:
        """Every choice: when, by whom, about which dyad, the yes or no, the tie after it, and whether that changed."""
        board, record = self._board, self._record
        layers, dyads = np.divmod(record.slots, len(board.dyads))
        ends = board.index(dyads).to_frame(index=False)
        before = {"time": self._times, "actor": board.network.nodes.index[board.controllers[layers, dyads]]}
        after = {"choice": record.profiles >> layers & 1 == 1, "tie": board.rule.table[record.profiles]}
        return pd.DataFrame({**before, **ends, **after, "changed": record.signs != 0})

    def network_at(self, time: float) -> Network:
        dyads, happened = self._board.dyads, self._times <= moment(time, "time", self.duration)
        change = np.bincount(self._record.slots[happened] % len(dyads), self._record.signs[happened], len(dyads))
        return self.network.with_ties(dyads[self._start + change == 1])

    def summary(self) -> pd.DataFrame:
        """Each statistic at the start and at the end, and its mean and sd over time."""
        table = self.statistics
        share = np.diff([*table.index, self.duration]) / self.duration if self.duration else np.ones(1)
        mean = share @ table
        spread = {"mean": mean, "sd": np.sqrt(share @ (table - mean) ** 2)}
        return pd.DataFrame({"start": table.iloc[0], "end": table.iloc[-1], **spread})

    def plot(self, statistics: str | list[str] | None = None) -> "Figure":
        """The named `statistics` over time; by default the potential and up to eight others."""
        return plot_trajectory(self.statistics, self.duration, statistics)

    def _title(self) -> str:
        changes = len(self.statistics) - 1
        return f"{len(self._times):,} choices in time {self.duration:.4g}, of which {changes:,} changed a tie"
