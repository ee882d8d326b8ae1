"""Both storages against a plain adjacency matrix."""

import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from bergm_jax.graph import Bitset, Direction, Lists, Neighbours
from bergm_jax.graph.xla import fused, read, total, write

SIZE = 64
STORAGES = {"bits": Bitset.from_ties, "lists": Lists.from_ties, "wrapped": partial(Lists.from_ties, words=1)}
each_storage = pytest.mark.parametrize("storage", STORAGES)
each_direction = pytest.mark.parametrize("directed", [False, True])


def random_matrix(seed, density, directed):
    matrix = (np.random.default_rng(seed).random((SIZE, SIZE)) < density) & ~np.eye(SIZE, dtype=bool)
    return matrix if directed else np.triu(matrix) | np.triu(matrix).T


def ties_of(matrix, directed):
    return np.argwhere(matrix if directed else np.triu(matrix)).astype(np.int32)


def some_dyads(matrix, directed):
    return np.concatenate([ties_of(matrix, directed)[::20], ties_of(random_matrix(9, 0.01, directed), directed)])


@each_storage
@each_direction
@pytest.mark.parametrize("view", ["plain", "hidden", "hidden and filtered"])
def test_queries_agree_with_the_matrix(storage, directed, view):
    matrix, allowed = random_matrix(1, 0.3, directed), random_matrix(2, 0.7, directed)
    directions = list(Direction) if directed else [Direction.OUT]
    pairs = list(zip(directions, reversed(directions), strict=True))

    def ask(graph, mask, dyad):
        i, j = dyad
        graph = graph.without(i, j) if "hidden" in view else graph
        graph = graph.within(mask) if "filtered" in view else graph
        answers = [graph.has(i, j), graph.has(j, i), graph.sum(lambda k: k > 9, Neighbours(i))]
        for a, b in pairs:
            sets = Neighbours(i, a), Neighbours(j, b)
            answers += [graph.degree(i, a), graph.degree(j, a), graph.count(*sets), graph.sum(jnp.square, *sets)]
        return jnp.stack(answers)

    def expected(i, j):
        seen = matrix & allowed if "filtered" in view else matrix.copy()
        if "hidden" in view:
            seen[i, j], seen[j, i] = False, seen[j, i] and directed
        rows = seen, seen.T, seen & seen.T, seen | seen.T
        answers = [seen[i, j], seen[j, i], seen[i, 10:].sum()]
        for a, b in pairs:
            both = np.flatnonzero(rows[a][i] & rows[b][j])
            answers += [rows[a][i].sum(), rows[a][j].sum(), len(both), (both**2).sum()]
        return answers

    graph, dyads = STORAGES[storage](ties_of(matrix, directed), SIZE, directed), some_dyads(matrix, directed)
    found = jax.jit(jax.vmap(ask, (None, None, 0)))(graph, Bitset.from_matrix(allowed, directed), dyads)
    np.testing.assert_array_equal(found, [expected(i, j) for i, j in dyads])


@each_storage
@each_direction
def test_after_toggles_the_ranks_list_each_neighbour_once_but_the_hidden_one(storage, directed):
    matrix = random_matrix(1, 0.2, directed)
    graph = STORAGES[storage](ties_of(matrix, directed), SIZE, directed)
    flips, skipped = random_matrix(3, 0.3, directed), ties_of(random_matrix(4, 0.1, directed), directed)
    moves = [(i, j, 1 - 2 * matrix[i, j]) for i, j in ties_of(flips, directed)] + [(i, j, 0) for i, j in skipped]
    matrix ^= flips
    hidden = ties_of(matrix, directed)[0]

    @jax.jit
    def toggled(graph, moves):
        graph = lax.scan(lambda graph, move: (graph.toggle(*move), None), graph, moves)[0].without(*jnp.asarray(hidden))
        nodes = jnp.arange(SIZE)

        def listed(node, side):
            return graph.degree(node, side), jax.vmap(partial(graph.neighbour, node, side))(nodes)

        return [jax.vmap(partial(listed, side=side))(nodes) for side in (Direction.OUT, Direction.IN)]

    sides = toggled(graph, np.random.default_rng(5).permutation(np.array(moves, np.int32)))
    matrix[tuple(hidden)], matrix[tuple(hidden[::-1])] = False, matrix[tuple(hidden[::-1])] and directed
    for (degrees, lists), rows in zip(jax.device_get(sides), (matrix, matrix.T), strict=True):
        found = [sorted(row[:degree]) for degree, row in zip(degrees, lists, strict=True)]
        assert found == [list(np.flatnonzero(row)) for row in rows]


def test_a_batched_sum_ends_when_one_row_is_empty_and_another_is_not():
    def neighbours(graph, node):
        return graph.sum(lambda k: k, Neighbours(node))

    graph = Bitset.from_ties(np.array([[0, 1], [0, 40]]), SIZE, directed=False)
    assert jax.jit(jax.vmap(neighbours, (None, 0)))(graph, np.arange(3, dtype=np.int32)).tolist() == [41, 0, 0]


@each_direction
@each_storage
def test_storage_gives_back_its_ties(storage, directed):
    ties = ties_of(random_matrix(1, 0.2, directed), directed)
    assert sorted(STORAGES[storage](ties, SIZE, directed).tie_array().tolist()) == ties.tolist()


@pytest.mark.parametrize(("pool", "fits"), [(4096, True), (200, False)])
def test_a_list_that_outgrows_its_span_moves_until_the_pool_is_full(pool, fits):
    star = np.array([[0, k, 1] for k in range(1, SIZE)], np.int32)
    graph = Lists.from_ties(star[:0, :2], SIZE, False, pool)
    graph = jax.jit(lambda graph: lax.scan(lambda graph, move: (graph.toggle(*move), None), graph, star)[0])(graph)
    assert graph.is_full() != fits
    assert not fits or sorted(graph.tie_array().tolist()) == star[:, :2].tolist()


@pytest.mark.parametrize("length", [1, 33, 257, 1000])
def test_a_folded_sum_is_the_sum(length):
    assert jax.jit(total)(np.arange(length)) == length * (length - 1) // 2


@pytest.mark.parametrize("rows", [4, 40_000])
def test_small_and_large_arrays_are_read_and_written_alike(rows):
    written = jax.jit(write)(np.zeros((rows, 2), np.int32), np.array([5, 7]), rows - 1)
    assert (jax.jit(read)(written, rows - 1, 1), np.asarray(written).sum()) == (7, 12)


def test_functions_run_unfused_without_the_experimental_part_of_jax(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax.experimental.xla_metadata", None)
    with pytest.warns(UserWarning, match="simulation is slower"):
        assert fused(abs)(-2) == 2
