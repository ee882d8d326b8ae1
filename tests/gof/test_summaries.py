from collections import Counter

import networkx as nx
import numpy as np
import pytest

from bergm_jax.gof import summaries, summarise
from tests.data import real_network, small_network
from tests.shared import needs_shared, reference


def counted(row):
    return {name: count for name, count in row.items() if count}


def random_ties(n, density, directed, seed):
    adjacency = (np.random.default_rng(seed).random((n, n)) < density) & ~np.eye(n, dtype=bool)
    return np.argwhere(adjacency if directed else np.triu(adjacency))


@needs_shared
@pytest.mark.parametrize("case", reference("gof_observed"), ids=lambda case: case["data"])
def test_observed_summaries_equal_those_of_r(case):
    network = real_network(case["data"], case["directed"])
    found = {name: Counter(counted(table.iloc[0])) for name, table in summarise(network, [network.ties]).items()}
    if case["bipartite"]:
        found["degree"] = found["b1degree"] + found["b2degree"]
    wanted = {name: value for name, value in case.items() if isinstance(value, dict)}
    assert found == {name: counted(dict(zip(x["names"], x["values"], strict=True))) for name, x in wanted.items()}


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("n", "cells"), [(9, 1 << 22), (70, 1 << 22), (9, 100)])
def test_summaries_of_many_networks_equal_those_of_networkx(directed, n, cells, monkeypatch):
    monkeypatch.setattr(summaries, "_CELLS", cells)
    network = small_network(n, [(0, 1)], directed)
    many = [random_ties(n, degree / n, directed, seed) for seed, degree in enumerate([0, 1, 2, 5, 9, 0])]
    tables = summarise(network, many)
    assert tables["distance"].columns[-1] == "Inf"
    for row, ties in enumerate(many):
        graph = network.with_ties(ties).to_networkx()
        arcs = graph.to_directed()
        pairs = [(i, j) for i in range(n) for j in range(n) if i < j or (directed and i > j)]
        partners = {(i, j): len(set(arcs.succ[i]) & set(arcs.pred[j])) for i, j in pairs}
        lengths, census = dict(nx.all_pairs_shortest_path_length(graph)), nx.triadic_census(arcs)
        wanted = {
            "odegree" if directed else "degree": Counter(dict(arcs.out_degree).values()),
            "idegree" if directed else "degree": Counter(dict(arcs.in_degree).values()),
            "espartners": Counter(partners[i, j] for i, j in ties),
            "dspartners": Counter(partners.values()),
            "distance": Counter(lengths[i].get(j, "Inf") for i, j in pairs),
            "triadcensus": census if directed else dict(enumerate(census[k] for k in ("003", "102", "201", "300"))),
        }
        for name, table in tables.items():
            assert counted(table.iloc[row]) == counted({str(k): count for k, count in wanted[name].items()}), name


def test_a_bipartite_network_has_degrees_by_mode_and_no_triads():
    network = small_network(5, [(0, 2), (0, 3), (1, 3)], first_mode=2)
    found = {name: counted(table.iloc[0]) for name, table in summarise(network, [network.ties]).items()}
    assert found == {
        "b1degree": {"1": 1, "2": 1},
        "b2degree": {"0": 1, "1": 1, "2": 1},
        "dspartners": {"0": 8, "1": 2},
        "distance": {"1": 3, "2": 2, "3": 1, "Inf": 4},
    }


def test_a_network_without_ties_has_only_unreachable_pairs():
    network = small_network(2, [(0, 1)])
    tables = summarise(network, [network.ties[:0]])
    assert counted(tables["distance"].iloc[0]) == {"Inf": 1}
    assert not tables["triadcensus"].to_numpy().any()
