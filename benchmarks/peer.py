"""bergm-jax beside ergmx on the three benchmark models.

    python benchmarks/peer.py [PART ...] [--networks lazega faux_mesa] [--ess 4000]

chain   The cost of an independent network, on one core.
fit     Effective draws per second, and their accuracy: the medians over three seeds.
curve   Error against time, drawn to docs/error_against_time.svg.

Every measurement is made in a new process. A fit counts everything from the first import to the summary.
"""

import argparse
import os
from pathlib import Path

import harness
import numpy as np
from harness import Figures, apart, elapsed, least_ess

NETWORKS = "lazega", "faux_mesa", "faux_magnolia"
RECORDS, THIN = 48_000, 3000
# With its defaults ergmx would take half an hour on faux_magnolia.
SHORTENED = {"faux_magnolia": {"burn_in": 10, "main_iters": 50}}
CURVES = {"lazega": (300, 1000, 5000), "faux_mesa": (100, 300, 1000)}  # ergmx's main_iters


def chain(package: str, name: str) -> Figures:
    """At the posterior mean, once the chain is compiled."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    import cases

    case = cases.gold(name)
    theta = np.array(case["mean"])
    if package == "ergmx":
        import ergmx

        graph, since, thin = cases.theirs(name), elapsed(), THIN
        statistics = ergmx.simulate(graph, case["formula"], theta, RECORDS, interval=thin, output="stats", seed=1)
    else:
        from bergm_jax.model.specification import Specification
        from bergm_jax.simulate.simulator import Simulator

        model, thin = Specification(case["formula"], cases.ours(name)), THIN // 2
        simulator = Simulator(model, theta, np.random.default_rng(1))
        states = simulator.run([simulator.start()], model.natural(theta), thin, 8).states
        since = elapsed()
        statistics = simulator.run(states, model.natural(theta), thin, RECORDS).excess[0]
    seconds = elapsed() - since
    size = least_ess(np.asarray(statistics)[None])
    return {"ns/proposal": 1e9 * seconds / RECORDS / thin, "ms/network": 1e3 * seconds / size, "rate": size / seconds}


def fit(package: str, name: str, seed: int, options: dict) -> Figures:
    import cases

    case = cases.gold(name)
    if package == "ergmx":
        import ergmx

        draws = np.asarray(ergmx.bergm(cases.theirs(name), case["formula"], seed=seed, **options).chains)
        seconds = elapsed()
        mean, sd, size = draws.mean((0, 1)), draws.std((0, 1)), least_ess(draws)
    else:
        import bergm_jax as bj

        table = bj.Model(case["formula"], cases.ours(name)).fit(seed, progress=False, **options).summary()
        seconds = elapsed()
        mean, sd, size = table["mean"].to_numpy(), table["sd"].to_numpy(), table["ess_bulk"].min()
    errors = {"mean off (sd)": np.abs((mean - case["mean"]) / case["sd"]), "sd off (%)": 100 * abs(sd / case["sd"] - 1)}
    figures = {"seconds": seconds, "ESS": size, "rate": size / seconds, "MB": harness.megabytes()}
    return figures | {key: error.max() for key, error in errors.items()}


def _beside(rows: dict[tuple[str, str], Figures]) -> None:
    harness.show({key: row | {"times ergmx": row["rate"] / rows[key[0], "ergmx"]["rate"]} for key, row in rows.items()})


def _fits(options: argparse.Namespace) -> None:
    rows = {}
    for name in options.networks:
        runs = {"ergmx": SHORTENED.get(name, {}), "auto": {"ess": options.ess}}
        runs |= {"exchange": {"ess": options.ess, "method": "exchange"}} if name == "faux_mesa" else {}
        for package, own in runs.items():
            is_long = package == "exchange" or (package == "ergmx" and name in SHORTENED)
            each = [apart(fit, package, name, seed, own) for seed in range(1, 2 if is_long else 4)]
            rows[name, package] = {key: np.median([run[key] for run in each]) for key in each[0]}
    _beside(rows)


def _curves() -> None:
    from matplotlib.figure import Figure

    figure, rows = Figure((8, 3.2), layout="constrained"), {}
    for axes, (name, lengths) in zip(figure.subplots(1, 2, sharey=True), CURVES.items(), strict=True):
        for package, key, values in (("bergm-jax", "ess", (100, 1000, 10_000)), ("ergmx", "main_iters", lengths)):
            runs = {(name, package, value): apart(fit, package, name, 1, {key: value}) for value in values}
            points = np.array([[run["seconds"], run["mean off (sd)"]] for run in runs.values()])
            axes.loglog(*points.T, "o-", label=package)
            rows |= runs
        axes.axhline(0.1, color="0.5", linestyle=":")
        axes.set(title=name, xlabel="seconds, from a cold start", xlim=(1, 200))
    figure.axes[0].set_ylabel("largest error of a mean, in sds")
    figure.axes[0].legend(frameon=False)
    figure.savefig(Path(__file__).parent.parent / "docs" / "error_against_time.svg", metadata={"Date": None})
    harness.show(rows)


def main() -> None:
    parts = {
        "chain": lambda: _beside(
            {(n, p): apart(chain, p, n) for n in options.networks for p in ("ergmx", "bergm-jax")}
        ),
        "fit": lambda: _fits(options),
        "curve": _curves,
    }
    parser = harness.parser(__doc__)
    parser.add_argument("parts", nargs="*", choices=[*parts, []], default=[])
    parser.add_argument("--networks", nargs="+", default=NETWORKS, choices=NETWORKS)
    parser.add_argument("--ess", type=int, default=4000)
    options = parser.parse_args()
    for part in options.parts or parts:
        parts[part]()


if __name__ == "__main__":
    harness.serve(main)
