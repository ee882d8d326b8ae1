"""The cost of one proposal for each family of terms, beside ergmx, and the time to compile a wide model.

    uv run --group bench python benchmarks/terms.py [WORD ...]

Each model is `edges` and one term, whose coefficient is next to zero so that both packages sample the same networks.
Both use their default proposals. The networks have the sizes of Lazega's lawyers and of faux.magnolia.high.
"""

import sys
import time
from collections.abc import Callable

import ergmx
import numpy as np
import pandas as pd
from jax import Array

from bergm_jax import Network
from bergm_jax.graph import Node
from bergm_jax.model.specification import Specification
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.terms import Graph, Neighbours, Term, register_term

SIZES = {36: 115, 1461: 974}  # nodes and ties; twice the ties with direction
STEPS = 400_000
FAMILIES = {
    "undirected": [
        "nodecov('score')",
        "nodefactor('group')",
        "nodematch('group', diff=TRUE)",
        "nodemix('group')",
        "absdiff('score')",
        "degree(1:3)",
        "kstar(2:3)",
        "gwdegree(0.5, fixed=TRUE)",
        "triangle",
        "esp(1:3)",
        "gwesp(0.5, fixed=TRUE)",
        "gwdsp(0.5, fixed=TRUE)",
        "gwnsp(0.5, fixed=TRUE)",
        "threetrail",
        "cycle(4)",
        "nodematch('group'):nodecov('score')",
        "F(~gwesp(0.5, fixed=TRUE), ~nodematch('group'))",
        "S(~triangle, ~score > 0)",
    ],
    "directed": ["mutual", "ttriple", "gwesp(0.5, fixed=TRUE)", "triadcensus"],
    "bipartite": ["gwb1degree(0.5, fixed=TRUE)", "gwb1dsp(0.5, fixed=TRUE)", "b1nodematch('group')"],
}
WIDE = (
    "edges + nodemix('group') + nodecov('score') + absdiff('score') + degree(1:3) + gwdegree(0.5, fixed=TRUE)"
    " + triangle + gwesp(0.5, fixed=TRUE) + gwdsp(0.5, fixed=TRUE)"
)


@register_term("own_triangle", closure=True)
class OwnTriangle(Term):
    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        return graph.count(Neighbours(i), Neighbours(j))

    def statistic(self, adjacency: np.ndarray) -> float:
        return (adjacency @ adjacency * adjacency).sum() / 6


def random_network(kind: str, n_nodes: int) -> Network:
    rng, first = np.random.default_rng(1), np.arange(n_nodes) < n_nodes // 2
    nodes = pd.DataFrame({"node": range(n_nodes), "group": np.arange(n_nodes) % 6, "score": rng.normal(size=n_nodes)})
    pairs = {
        "undirected": np.tri(n_nodes, k=-1).T,
        "directed": 1 - np.eye(n_nodes),
        "bipartite": np.outer(first, ~first),
    }[kind]
    ties = rng.choice(np.argwhere(pairs), SIZES[n_nodes] * (1 + (kind == "directed")), replace=False)
    mode = "mode" if kind == "bipartite" else None
    return Network.from_edges(
        pd.DataFrame(ties), nodes.assign(mode=2 - first), directed=kind == "directed", bipartite=mode
    )


def coefficients(model: Specification) -> np.ndarray:
    ties, dyads = model.network.n_ties, model.network.n_dyads
    return np.append(np.log(ties / (dyads - ties)), np.full(len(model.names) - 1, 1e-9))


def our_chain(model: Specification) -> Callable[[int], object]:
    theta = coefficients(model)
    simulator = Simulator(model, theta, np.random.default_rng(1))
    return lambda steps: simulator.run([simulator.start()], np.append(theta, 0 * theta), steps, 1)


def their_chain(model: Specification) -> Callable[[int], object]:
    graph, theta = model.network.to_igraph(), coefficients(model)
    options = {"bipartite": "type" if model.network.first_mode else None, "output": "stats", "seed": 1, "interval": 1}
    return lambda steps: ergmx.simulate(graph, model.formula, theta, burnin=steps, **options)


def nanoseconds(chain: Callable[[int], object]) -> float:
    """CPU time per proposal, less that of setting a run up."""

    def seconds(steps: int) -> float:
        start = time.process_time()
        chain(steps)
        return time.process_time() - start

    setting_up, running = (min(seconds(steps) for _ in range(2)) for steps in (1, STEPS))
    return 1e9 * (running - setting_up) / STEPS


def main(words: list[str]) -> None:
    network = random_network("undirected", 1461)
    start = time.perf_counter()
    model = Specification(WIDE, network)
    our_chain(model)(1)
    print(f"{len(model.names)} coefficients, from the formula to the first step: {time.perf_counter() - start:.1f} s\n")
    print("| Network | Term |", *(f"{n:,} nodes: ours | ergmx |" for n in SIZES), "\n|---|---|" + "---:|" * 4)
    ratios = []
    for kind, terms in FAMILIES.items():
        networks = [random_network(kind, n_nodes) for n_nodes in SIZES]
        for term in terms:
            if words and not any(word in term for word in words):
                continue
            models = [Specification(f"edges + {term}", network) for network in networks]
            times = np.array([[nanoseconds(chain(each)) for chain in (our_chain, their_chain)] for each in models])
            print(f"| {kind} | `{term}` |", *(f"{each:,.0f} |" for each in times.ravel()), flush=True)
            ratios += list(times[:, 1] / times[:, 0])
    own = [
        nanoseconds(our_chain(Specification("edges + own_triangle", random_network("undirected", n)))) for n in SIZES
    ]
    print(f"| undirected | `triangle`, as a registered term | {own[0]:,.0f} | | {own[1]:,.0f} | |")
    print(f"\nergmx's time over ours: least {min(ratios):.1f}, median {np.median(ratios):.1f}, most {max(ratios):.1f}")


if __name__ == "__main__":
    main(sys.argv[1:])
