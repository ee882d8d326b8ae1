"""Tapered models and missing data: the published tables beside ours, and how long the fits take.

    python benchmarks/features.py tables
    python benchmarks/features.py triangles kapferer faux_mesa [--tapers none 2 estimate]
    python benchmarks/features.py missing

Each time is that of the fit alone, compilation included.
"""

import argparse
import time
from typing import Any

import cases
import handcock
import jax
import numpy as np

import bergm_jax as bj

FORMULAS = "edges + triangle", "edges + kstar(2) + triangle"


def timed(model: bj.Model, **options: Any) -> tuple[bj.Fit | bj.BergmError, float]:
    jax.clear_caches()
    start = time.perf_counter()
    try:
        return model.fit(seed=1, progress=False, **options), time.perf_counter() - start
    except bj.BergmError as error:
        return error, time.perf_counter() - start


def tables(options: argparse.Namespace) -> None:
    for name, ((data, formula, taper), coef, se) in handcock.PUBLISHED.items():
        table = bj.Model(formula, cases.ours(data, data == "faux_desert"), taper=taper).mle(seed=1).summary()
        table = table.assign(their_coef=coef, off_in_se=(table["coef"] - coef) / se, their_se=se)
        if data == "london_gang":
            table = table.assign(their_tau=handcock.TAU[: len(coef)], their_bias=handcock.BIAS[: len(coef)])
        order = "coef their_coef off_in_se se se_eq3 their_se tau their_tau bias their_bias".split()  # noqa: SIM905
        print(f"{name}\n{table.filter(order).round(4).to_string()}\n", flush=True)
    model = bj.Model(handcock.DESERT, cases.ours("faux_desert", True), taper=bj.Taper("estimate"))
    print(f"Faux Desert: r = {model.mle(seed=1).r:.2f}; the talk has {handcock.DESERT_R}")


def triangles(options: argparse.Namespace) -> None:
    for name in options.networks:
        for formula in (FORMULAS[k] for k in options.formulas):
            for r in options.tapers:
                taper = None if r == "none" else bj.Taper(r if r == "estimate" else float(r))
                model = bj.Model(formula, cases.ours(name), taper=taper)
                fit, seconds = timed(model, ess=options.ess)
                is_fit = isinstance(fit, bj.Fit)
                print(
                    f"{name}, {formula}, taper {r}: {seconds:.1f} s\n{fit if is_fit else type(fit).__name__}",
                    flush=True,
                )
                if is_fit and r == "2":
                    print(model.simulate(fit.summary()["mean"], 100, seed=1), flush=True)


def missing(options: argparse.Namespace) -> None:
    """A tenth of the nodes do not respond, and all their dyads are unobserved."""
    network, formula = cases.ours("faux_mesa"), cases.gold("faux_mesa")["formula"]
    adjacency, silent = network.to_adjacency(), np.random.default_rng(0).random(network.n_nodes).argsort() < 21
    adjacency[(silent[:, None] | silent) & ~np.eye(network.n_nodes, dtype=bool)] = np.nan
    partial = bj.Network.from_adjacency(adjacency, network.nodes.reset_index(), directed=False)
    timed(bj.Model("edges + triangle", bj.datasets.load("flomarriage")), ess=100)  # the imports
    for name, each in (("complete", network), ("10% silent", partial)):
        fit, seconds = timed(bj.Model(formula, each))
        print(f"{name}: {seconds:.1f} s\n{fit}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tables, triangles, missing)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("networks", nargs="*", default=["kapferer", "faux_mesa", "faux_magnolia"])
    parser.add_argument("--tapers", nargs="+", default=["none", "2", "estimate"])
    parser.add_argument("--formulas", nargs="+", type=int, default=[0, 1], help="0 without kstar(2), 1 with it")
    parser.add_argument("--ess", type=int, default=1000)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
