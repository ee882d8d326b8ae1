"""Whether a user's own utility function has a potential.

It has one exactly when the movers' gains sum to zero around every closed path of choices (Monderer and Shapley 1996).
Every such path is made of two kinds: one controller adds a tie and another removes it; and two ties are added, then
removed in the same order.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.games.prosphoric import Board
from bergm_jax.games.rules import Control, as_rule
from bergm_jax.network import Network
from bergm_jax.options import generator, whole
from bergm_jax.results.table import Summarised

_EXHAUSTIVE_DYADS = 12

type UtilityFunction = Callable[[np.ndarray, int], Any]


class _Path(NamedTuple):
    ties: np.ndarray  # for each dyad, whether it is tied at the start
    moves: list[tuple[int, int]]  # an actor, and the dyad that it toggles


class _Walker:
    def __init__(self, function: UtilityFunction, board: Board) -> None:
        self.function, self.board = function, board
        self.controllers = board.controllers[board.rule.voices]
        self.is_small = len(board.dyads) <= _EXHAUSTIVE_DYADS
        self._utility = lru_cache(1 << 16 if self.is_small else 16)(self._evaluate)

    def _evaluate(self, ties: bytes, actor: int) -> tuple[float, float]:
        """The utility, and how much of it may be rounding."""
        value = np.asarray(self.function(self.board.square(np.frombuffer(ties, bool).astype(int)), actor))
        if value.shape or value.dtype.kind not in "fiub" or not np.isfinite(value):
            raise InputError(f"utility(adjacency, actor) must return one finite number; it returned {value!r}.")
        return float(value), 64 * float(
            np.finfo(value.dtype if value.dtype.kind == "f" else float).eps * (1 + abs(value))
        )

    def gains(self, path: _Path) -> tuple[list[float], float]:
        """What each move gains its mover, and the rounding error of their sum."""
        ties, gains, error = bytearray(path.ties.tobytes()), [], 0.0
        for actor, dyad in path.moves:
            before = self._utility(bytes(ties), int(actor))
            ties[dyad] ^= 1
            after = self._utility(bytes(ties), int(actor))
            gains.append(after[0] - before[0])
            error += after[1] + before[1]
        return gains, error

    def closed_paths(self, ties: np.ndarray, dyads: np.ndarray) -> Iterator[_Path]:
        first = self.controllers[0]
        for dyad, other in product(dyads, self.controllers[1:]):
            yield _Path(ties, [(first[dyad], dyad), (other[dyad], dyad)])
        for pair in combinations(dyads, 2):
            yield _Path(ties, [(first[dyad], dyad) for dyad in pair] * 2)

    def every_path(self) -> Iterator[_Path]:
        """The sparsest networks come first, since their counter-examples are the easiest to read."""
        for ties in map(np.array, sorted(product((False, True), repeat=len(self.board.dyads)), key=sum)):
            yield from self.closed_paths(ties, np.flatnonzero(~ties))

    def random_paths(self, probes: int, rng: np.random.Generator) -> Iterator[_Path]:
        """Pairs of dyads that share both nodes, one or any number, in networks of every density."""
        dyads = self.board.dyads
        for density in np.geomspace(0.5 / len(dyads), 1, probes):
            dyad = rng.integers(len(dyads))
            shared = np.isin(dyads, dyads[dyad]).sum(1)
            shared[dyad] = -1
            other = rng.choice(np.flatnonzero(shared >= min(rng.integers(3), shared.max())))
            yield from self.closed_paths(rng.random(len(dyads)) < density, np.array([dyad, other]))


class PotentialTest(Summarised):
    """`exists` says if there is a potential; a yes is a proof only if the test was `exhaustive`.

    If there is none, `counterexample` lists moves that lead from the network `start` back to it, and yet whose
    gains do not sum to zero.
    """

    def __init__(self, walker: _Walker, path: _Path | None) -> None:
        self._walker, board = walker, walker.board
        self.exists, self.exhaustive = path is None, walker.is_small
        self.start = None if path is None else board.network.with_ties(board.dyads[path.ties])
        self.counterexample = None if path is None else self._table(path)

    def _table(self, path: _Path) -> pd.DataFrame:
        board, (actors, dyads) = self._walker.board, np.array(path.moves).T
        tied = path.ties[dyads] ^ (np.arange(len(dyads)) >= len(dyads) // 2)
        moves = board.index(dyads).to_frame(index=False)
        moves.insert(0, "actor", board.network.nodes.index[actors])
        return moves.assign(action=np.where(tied, "remove", "add"), gain=self._walker.gains(path)[0])

    def potential(self, network: Network | None = None) -> float:
        """The potential of `network`, by default the observed one, over that of the empty network."""
        if not self.exists:
            raise InputError("This utility has no potential: see the counterexample.")
        ties = self._walker.board.ties(network)
        moves = [(self._walker.controllers[0, dyad], dyad) for dyad in np.flatnonzero(ties)]
        return float(sum(self._walker.gains(_Path(np.zeros_like(ties), moves))[0]))  # type: ignore[arg-type]

    def summary(self) -> pd.DataFrame:
        """The counter-example, or else the verdict."""
        if self.counterexample is None:
            return pd.DataFrame({"exists": self.exists, "exhaustive": self.exhaustive}, ["potential"])
        return self.counterexample

    def _title(self) -> str:
        if self.counterexample is not None:
            total = self.counterexample["gain"].sum()
            return f"No potential exists: these moves end where they began, but their gains sum to {total:.4g}"
        return "A potential exists" if self.exhaustive else "No counter-example to a potential was found"

    @property
    def notes(self) -> list[str]:
        if self.start is None:
            return [] if self.exhaustive else [f"Networks of over {_EXHAUSTIVE_DYADS} dyads are probed at random."]
        ties = list(self.start.to_edges().itertuples(index=False, name=None))
        where = "the network in .start" if len(ties) > 12 else f"the ties {ties}" if ties else "the empty network"
        return [f"They start from {where}."]

    def __bool__(self) -> bool:
        return self.exists


def find_potential(
    utility: UtilityFunction,
    network: Network,
    *,
    control: Control,
    controllers: Any = None,
    probes: int = 2000,
    seed: int | None = None,
) -> PotentialTest:
    """Test whether `utility(adjacency, actor)` has a potential on the nodes of `network`.

    `adjacency` is a matrix of 0 and 1, and `actor` a position in it. Up to 12 dyads every network is tried;
    beyond, so many random `probes`.
    """
    if not callable(utility):
        raise InputError("find_potential takes a function utility(adjacency, actor). A formula is its own potential.")
    rng, probes = generator(seed), whole(probes, "probes", 1, 10_000_000)
    walker = _Walker(utility, Board(network, as_rule(control), controllers))
    for path in walker.every_path() if walker.is_small else walker.random_paths(probes, rng):
        gains, error = walker.gains(path)
        if abs(sum(gains)) > error:
            return PotentialTest(walker, path)
    return PotentialTest(walker, None)
