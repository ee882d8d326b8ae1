"""Paths, trails and cycles."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bergm_jax.errors import FormulaError
from bergm_jax.graph import Direction, Graph, Neighbours, Node
from bergm_jax.network import Network
from bergm_jax.terms.arguments import counts, flag, select, with_keep
from bergm_jax.terms.combinations import WeightedSum
from bergm_jax.terms.dyadic import edges
from bergm_jax.terms.term import TERMS, Block, Entry, Kind, Term

OUT, IN = Direction.OUT, Direction.IN
_TRAILS = ["RRR", "RRL", "LRR", "LRL"]
_LONGEST_CYCLE = 7  # each further node is one more nested loop


class TwoPaths(Term):
    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        paths = graph.degree(i, IN) + graph.degree(j, OUT)
        return (paths - 2 * graph.has(j, i) if graph.directed else paths)[None]


class ThreeTrails(Term):
    """A kind of trail says which way its three ties point. The middle one points right."""

    kinds: tuple[str, ...] = eqx.field(static=True)

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        return jnp.stack([self._trails(graph, i, j, kind) for kind in self.kinds])

    def _trails(self, graph: Graph, i: Node, j: Node, kind: str) -> Array:
        # The outer ties are counted by a degree of the middle tie's tail and one of its head.
        before, after = IN if kind[0] == "R" else OUT, OUT if kind[2] == "R" else IN
        # Those degrees may include the middle tie itself.
        tail_has_it, head_has_it = int(before == OUT or not graph.directed), int(after == IN or not graph.directed)
        middle = graph.degree(i, before) * graph.degree(j, after)
        first = graph.sum(lambda k: graph.degree(k, after) - head_has_it, Neighbours(j if before == IN else i, OUT))
        last = graph.sum(lambda k: graph.degree(k, before) - tail_has_it, Neighbours(i if after == OUT else j, IN))
        return middle + first + last - (graph.has(j, i) if kind == "RRR" and graph.directed else 0)


class Cycles(Term):
    """A new tie closes one cycle for each path back from its head to its tail."""

    lengths: tuple[int, ...] = eqx.field(static=True)
    direction: Direction = eqx.field(static=True)

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        cycles = jnp.stack([self._paths(graph, (j,), i, length - 1) for length in self.lengths])
        return cycles * (1 - graph.has(j, i)) if self.direction == Direction.EITHER else cycles

    def _paths(self, graph: Graph, path: tuple[Node, ...], goal: Node, steps: int) -> Array:
        """In how many ways `path` can go on to `goal` in that many steps, with no node twice."""
        onward = Neighbours(path[-1], self.direction)
        if steps == 1:
            return graph.has(path[-1], goal)
        if steps == 2:
            revisits = sum(self._tied(graph, path[-1], k) * self._tied(graph, k, goal) for k in path[:-1])
            return graph.count(onward, Neighbours(goal, self.direction.reverse)) - revisits

        def through(k: Node) -> Array:
            seen = sum((k == node).astype(jnp.int32) for node in (*path[:-1], goal))
            return jnp.where(seen > 0, 0, self._paths(graph, (*path, k), goal, steps - 1))

        return graph.sum(through, onward)

    def _tied(self, graph: Graph, a: Node, b: Node) -> Array:
        return graph.has(a, b) | graph.has(b, a) if self.direction == Direction.EITHER else graph.has(a, b)


def twopath(network: Network) -> Block:
    """The number of paths i → j → k with i ≠ k; without direction, of two-stars."""
    return Block(["twopath"], TwoPaths())


def m2star(network: Network) -> Block:
    """The number of mixed two-stars i → j → k with i ≠ k."""
    return Block(["m2star"], TwoPaths())


def threetrail(network: Network, keep: Any = None, levels: Any = None) -> Block:
    """The number of walks along three distinct ties; with direction, of the kinds RRR, RRL, LRR and LRL."""
    levels = with_keep(levels, keep)
    if not network.directed:
        if levels is not None:
            raise FormulaError("An undirected network has one kind of trail. Leave levels out.")
        return Block(["threetrail"], ThreeTrails(("RRR",)))
    kinds = tuple(_TRAILS[k] for k in select(levels, _TRAILS, "the trails"))
    return Block([f"threetrail.{kind}" for kind in kinds], ThreeTrails(kinds))


def _degree_products(name: str, network: Network, scale: float, origin: float = 0.0) -> Block:
    """The sum over ties of the product of their ends' degrees is that of three-trails, twice two-stars, and ties."""
    term = WeightedSum((ThreeTrails(("RRR",)), TwoPaths(), edges(network).term), scale * np.array([[1.0, 2, 1]]))
    return Block([name], term, empty=origin, covariate=True)


def _degrees_at_ends(network: Network) -> np.ndarray:
    if not network.n_ties:
        raise FormulaError("It takes its scale from the observed ties, and there are none.")
    return np.bincount(network.ties.ravel())[network.ties]


def degcrossprod(network: Network) -> Block:
    """The sum over ties of the product of their ends' degrees, divided by twice the observed number of ties."""
    return _degree_products("degcrossprod", network, 1 / _degrees_at_ends(network).size)


def degcor(network: Network) -> Block:
    """The correlation of the degrees at the two ends of a tie. As in R's sampler, the number of ties and the mean and
    variance of those degrees stay as observed, so for other networks it is only `degcrossprod` on another scale."""
    degrees = _degrees_at_ends(network)
    if not (variance := degrees.var()):
        raise FormulaError("All nodes with a tie have the same degree, so there is no correlation.")
    return _degree_products("degcor", network, 1 / (network.n_ties * variance), -(degrees.mean() ** 2) / variance)


def cycle(network: Network, k: Any, semi: Any = False) -> Block:
    """The number of cycles of each length in `k`, up to 7; with `semi`, whichever way their ties point."""
    semi = flag(semi, "semi") and network.directed
    wanted = counts(k, "k", least=2 if network.directed and not semi else 3)
    if wanted.max() > _LONGEST_CYCLE or len(np.unique(wanted)) < len(wanted):
        raise FormulaError(f"k must be distinct lengths of at most {_LONGEST_CYCLE}.")
    lengths = tuple(map(int, wanted))
    return Block(
        [f"{'semi' * semi}cycle{length}" for length in lengths],
        Cycles(lengths, Direction.EITHER if semi else OUT),
        reciprocal=lengths == (2,),
        closure=3 in lengths and network.first_mode is None,
    )


TERMS.update(twopath=Entry(twopath, Kind.ANY), m2star=Entry(m2star, Kind.DIRECTED, "kstar(2)"))
TERMS["threetrail"] = TERMS["threepath"] = Entry(threetrail, Kind.ANY)
TERMS["cycle"] = Entry(cycle, Kind.ANY)
TERMS.update({build.__name__: Entry(build, Kind.SYMMETRIC, "threetrail") for build in (degcrossprod, degcor)})
