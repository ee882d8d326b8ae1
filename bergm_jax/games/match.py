"""Playing a game from the host."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from bergm_jax.games.process import ROUNDING, Opportunities, Outcomes, Payoff, Position, play
from bergm_jax.games.prosphoric import Board
from bergm_jax.graph import Bitset, padded_size
from bergm_jax.graph.xla import doubled, host
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import change_statistics, to_graph

_CHUNK = 8192  # events per call, fixed so that one compiled program serves plays of any length


class Stakes(NamedTuple):
    """A game at given utilities. The potential is `eta` times the model's statistics."""

    model: Specification
    eta: Float[np.ndarray, " statistics"]
    board: Board

    def statistics(self, ties: np.ndarray) -> np.ndarray:
        return self.model.statistics(self.board.dyads[ties])

    def gains(self, ties: np.ndarray) -> Float[np.ndarray, " dyads"]:
        """What toggling each dyad would gain its controllers."""
        graph = to_graph(self.model.network, self.board.dyads[ties])
        with host():
            terms = change_statistics(self.model.terms, graph, self.board.dyads) * self.eta
        gains = np.where(ties, -1, 1) * terms.sum(1)
        return np.where(np.abs(gains) > ROUNDING * np.abs(terms).sum(1), gains, 0)


class Record(NamedTuple):
    """What happened at each event. A slot is a controller's place in `Board.controllers`, flattened."""

    slots: Int[np.ndarray, " events"]
    profiles: Int[np.ndarray, " events"]
    signs: Int[np.ndarray, " events"]
    changes: Float[np.ndarray, "toggles statistics"]  # only of the events that changed a tie

    @classmethod
    def joined(cls, records: list["Record"]) -> "Record":
        return cls(*map(np.concatenate, zip(*records, strict=True)))


class Match:
    """A prosphoric array in play."""

    def __init__(self, stakes: Stakes, profiles: np.ndarray, rng: np.random.Generator) -> None:
        self.stakes, self.rng, board = stakes, rng, stakes.board
        square = np.zeros((padded_size(board.network.n_nodes),) * 2, np.int32)
        square[*board.dyads.T] = profiles
        graph = Bitset.from_ties(
            board.dyads[board.rule.table[profiles]], padded_size(board.network.n_nodes), board.network.directed
        )
        self._position = Position(graph, square)  # type: ignore[arg-type]

    @property
    def profiles(self) -> Int[np.ndarray, " dyads"]:
        return np.asarray(self._position.profiles)[*self.stakes.board.dyads.T]

    @property
    def ties(self) -> np.ndarray:
        return self.stakes.board.rule.table[self.profiles]

    def advance(self, slots: np.ndarray, temperature: float | np.ndarray) -> Record:
        """Let the controllers in `slots` choose, one after another."""
        model, eta, board = self.stakes
        temperatures, records = np.broadcast_to(np.asarray(temperature, float), len(slots)), []
        # In double precision the statistics stay exact, and a tie between two gains stays a tie.
        with host(), jax.enable_x64(True):
            payoff = doubled(Payoff(model.terms, eta, board.rule.table))  # type: ignore[arg-type]
            for start in range(0, max(len(slots), 1), _CHUNK):
                chunk = slots[start : start + _CHUNK]
                layers, dyads = np.divmod(chunk, len(board.dyads))
                places = np.column_stack([board.dyads[dyads], layers]).astype(np.int32)
                columns = places, self.rng.logistic(size=len(chunk)), temperatures[start : start + _CHUNK]
                events = Opportunities(*map(_padded, columns))  # type: ignore[arg-type]
                self._position, outcomes = play(payoff, self._position, events, np.int32(len(chunk)))
                profiles, signs, changes = Outcomes(*(np.asarray(rows)[: len(chunk)] for rows in outcomes))  # type: ignore[arg-type]
                records.append(Record(chunk, profiles, signs, changes[signs != 0]))  # type: ignore[arg-type]
        return Record.joined(records)


def _padded(rows: np.ndarray) -> np.ndarray:
    padded = np.zeros((_CHUNK, *rows.shape[1:]), rows.dtype)
    padded[: len(rows)] = rows
    return padded
