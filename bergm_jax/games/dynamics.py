"""Play in continuous time: each controller of each dyad has a Poisson clock, and chooses when it rings."""

import numpy as np

from bergm_jax.errors import ConvergenceError, InputError
from bergm_jax.games.match import Match, Record
from bergm_jax.games.trajectory import Trajectory

MAX_EVENTS = 20_000_000
_MAX_NUMBERS = 200_000_000  # events times statistics


def _room(match: Match) -> int:
    """How many events a trajectory may hold."""
    return min(MAX_EVENTS, _MAX_NUMBERS // len(match.stakes.eta))


def _ringing(match: Match, clocks: np.ndarray, events: int) -> np.ndarray:
    return match.rng.choice(len(clocks), events, p=clocks / clocks.sum())


def logistic_choice(match: Match, rates: np.ndarray, duration: float) -> Trajectory:
    clocks, start = rates[match.stakes.board.controllers].ravel(), match.ties
    if (expected := clocks.sum() * duration) > _room(match):
        raise InputError(
            f"That play would have about {expected:,.0f} events; the limit is {_room(match):,}. Shorten the duration,"
            " and go on from its end with start=trajectory.prosphoric."
        )
    times = np.sort(match.rng.uniform(0, duration, match.rng.poisson(expected)))
    return Trajectory(match, start, match.advance(_ringing(match, clocks, len(times)), 1.0), times, duration)


def best_response(match: Match, rates: np.ndarray) -> Trajectory:
    """Every change of a tie raises the potential, so this ends, at a network that no controller would change."""
    clocks, start = rates[match.stakes.board.controllers].ravel(), match.ties
    records = [match.advance(np.zeros(0, int), 0.0)]
    while (match.stakes.gains(match.ties) > 0).any():
        if (events := sum(len(record.slots) for record in records)) > _room(match):
            raise ConvergenceError(
                f"Some ties would still be changed after {events:,} choices. Give the actors more equal rates, or use"
                " a rule with fewer controllers."
            )
        records.append(match.advance(_ringing(match, clocks, max(len(clocks), events // 4)), 0.0))
    record = Record.joined(records)
    times = np.cumsum(match.rng.exponential(1 / clocks.sum(), len(record.slots)))
    return Trajectory(match, start, record, times, times.max(initial=0))
