"""The London gang MLEs by a Gibbs sampler in plain NumPy, which shares no code with the package.

    python benchmarks/london.py

At an MLE the simulated statistics average to the observed ones. This simulates at Handcock's published coefficients,
prints how far they are from that, and then moves to where it holds.
"""

import itertools

import cases
import numpy as np
import pandas as pd

PLACES = "West Africa", "Caribbean", "UK", "East Africa"
CHAINS, SWEEPS, BURN, R = 256, 150, 50, 2.465


def simulate(ties: np.ndarray, place: np.ndarray, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Statistics minus the observed ones: edges, triangles, those within three places, matches, and isolates."""
    n, size = len(place), len(theta)
    members = [sum(1 << int(node) for node in np.flatnonzero(place == k)) for k in range(4)]
    rows, change = np.zeros((n, CHAINS), np.int64), np.zeros((10, CHAINS))

    def change_of(i: int, j: int) -> np.ndarray:
        common, change[:] = rows[i] & rows[j], 0
        change[0], change[1] = 1, np.bitwise_count(common)
        if place[i] == place[j]:
            change[5 + place[i]] = 1
            if place[i] < 3:
                change[2 + place[i]] = np.bitwise_count(common & members[place[i]])
        change[9] -= 1.0 * (rows[i] == 0) + (rows[j] == 0)
        return change[:size]

    observed = np.array([0.0] * 9 + [n])[:size]
    for i, j in ties.tolist():
        observed += change_of(i, j)[:, 0]
        rows[i], rows[j] = rows[i] | 1 << j, rows[j] | 1 << i
    tau, excess, kept = 1 / (R**2 * observed), np.zeros((size, CHAINS)), []
    for _ in range(SWEEPS):
        for (i, j), noise in zip(
            itertools.combinations(range(n), 2), rng.logistic(size=(n * (n - 1) // 2, CHAINS)), strict=True
        ):
            was = rows[i] >> j & 1
            rows[i], rows[j] = rows[i] ^ was << j, rows[j] ^ was << i
            excess -= was * (added := change_of(i, j))
            now = (theta @ added - tau @ (added * (2 * excess + added)) > noise).astype(np.int64)
            excess += now * added
            rows[i], rows[j] = rows[i] | now << j, rows[j] | now << i
        kept.append(excess.T.copy())
    return np.concatenate(kept[BURN:])


def main() -> None:
    from handcock import PUBLISHED

    folder, rng = cases.root() / "data/london_gang", np.random.default_rng(1)
    nodes, edges = pd.read_csv(folder / "nodes.csv", index_col=0), pd.read_csv(folder / "edges.csv")
    ties = nodes.index.get_indexer(edges.to_numpy().ravel()).reshape(-1, 2)
    for name in ("london 1", "london 2"):
        theta = np.array(PUBLISHED[name][1])
        for step in range(2):
            excess = simulate(ties, np.array([PLACES.index(each) for each in nodes["birthplace"]]), theta, rng)
            if step == 0:
                print(name, "at the published values, simulated minus observed:", excess.mean(0).round(1))
            theta = theta - np.linalg.solve(np.cov(excess.T), excess.mean(0))
        print(name, "MLE:", theta.round(3).tolist(), flush=True)


if __name__ == "__main__":
    main()
