"""A fit as one HTML page that needs nothing else."""

import base64
import io
from html import escape
from importlib.metadata import version
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bergm_jax.model.specification import Specification
from bergm_jax.model.taper import R_RANGE
from bergm_jax.plots.network import draw_network
from bergm_jax.plots.posterior import densities_and_traces
from bergm_jax.results.fit import Posterior
from bergm_jax.results.gof import GoodnessOfFit
from bergm_jax.results.table import as_html

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_PLOTTED = 40
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; color: #1a1a1a }
img { max-width: 100% } code { overflow-wrap: anywhere } div { overflow-x: auto } h2 { margin-top: 2.2rem }
table { border-collapse: collapse; border: 0; font-variant-numeric: tabular-nums; font-size: 0.92rem }
th, td { padding: 0.2rem 0.7rem; text-align: right; border: 0; border-bottom: 1px solid #ddd }
tbody th { text-align: left; font-weight: normal }
"""
_SAMPLERS = {
    "nuts": "The dyads are independent, so the exact likelihood was sampled with the no-U-turn sampler.",
    "exchange": "The posterior was sampled with the bridged exchange algorithm. Its auxiliary chains' length was set"
    " from the network chain's measured autocorrelation time, and checked against a burn-in three times as long.",
    "langevin": "The posterior was sampled by Langevin dynamics, with the likelihood's gradient taken from a network"
    " chain that ran alongside. The step was set from that chain's measured autocorrelation time, and checked against"
    " one a third as long.",
    "simulated": "The likelihood's normalising constant was estimated from {simulated_networks:,} simulated networks,"
    " pooled by multistate bridge sampling, and the posterior was sampled by independence Metropolis–Hastings. The"
    " effective sample sizes include the error of those simulations.",
}


def report_page(fit: Posterior, effects: pd.DataFrame, gof: GoodnessOfFit) -> str:
    model, table = fit._specification, fit.summary()
    network, values = model.network, fit._values()
    coloured = next((name for name in network.nodes.columns if any(str(name) in each for each in model.names)), None)
    own = ["mean", "sd", "2.5%", "97.5%", "ess_bulk", "r_hat"]
    parts = [
        f"<h1>Bayesian ERGM</h1><p><code>{escape(model.formula)}</code></p>",
        f"<h2>Network</h2><p>{escape(_network_text(model))}.</p>",
        _image(draw_network(network, coloured), "A drawing of the network"),
        "<h2>Coefficients</h2><p>In log-odds of a tie, given the rest of the network.</p>",
        _table(table[own]),
        *(f"<p>{escape(note)}</p>" for note in fit.notes),
        "<p>As probabilities: how much one unit of each term changes a tie's chance, averaged over dyads.</p>",
        _table(effects),
        f"<h2>Posteriors and chains</h2>{f'<p>The first {_MAX_PLOTTED}.</p>' * (len(table) > _MAX_PLOTTED)}",
        _image(
            densities_and_traces(values[..., :_MAX_PLOTTED], list(table.index[:_MAX_PLOTTED])), "Posteriors and chains"
        ),
        f"<h2>Goodness of fit</h2><p>{escape(' '.join([gof._title() + '.', *gof.notes]))}</p>",
        _image(gof.plot(), "The observed network beside simulated ones"),
        _table(gof.summary().loc["statistics"]),
    ]
    if "tau" in table:
        parts += ["<h2>Taper</h2>", _table(table.loc[model.names, "tau":])]
    parts.append(f"<h2>Methods</h2><p>{escape(_methods(fit, table))}</p>")
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{escape(model.formula)}</title><style>{_STYLE}</style></head><body>\n"
        + "\n".join(parts)
        + "\n</body></html>\n"
    )


def _table(table: pd.DataFrame) -> str:
    return f"<div>{as_html(table)}</div>"


def _image(figure: "Figure", description: str) -> str:
    import matplotlib.pyplot as plt

    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=120)
    plt.close(figure)
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}">'


def _network_text(model: Specification) -> str:
    network = model.network
    kind = "A bipartite" if network.first_mode is not None else "A directed" if network.directed else "An undirected"
    unobserved = f", with {len(network.missing):,} dyads unobserved" * bool(len(network.missing))
    return f"{kind} network of {network.n_nodes:,} nodes and {network.n_ties:,} ties{unobserved}"


def _methods(fit: Posterior, table: pd.DataFrame) -> str:
    model, settings = fit._specification, fit._draws.settings
    priors = pd.Series(model.names).groupby(model.prior.describe(), sort=False).agg(", ".join)
    sentences = [f"{_network_text(model)} was modelled with the exponential random graph model {model.formula}."]
    if model.given_constraints:
        sentences.append(f"The possible networks were limited by the constraints {model.given_constraints}.")
    if model.given_offset is not None:
        sentences.append(f"The offsets were fixed at {model.given_offset}.")
    if model.taper is not None:
        strength = (
            f"r estimated between {R_RANGE[0]:g} and {R_RANGE[1]:g}"
            if model.taper.is_estimated
            else f"r = {model.taper.r}"
        )
        tapered = ", ".join(np.array(model.statistic_names)[model.tau > 0])
        sentences.append(
            f"It was tapered on {tapered}, with {strength if model.taper.tau is None else 'τ as tabled above'}."
        )
    sentences.append("The priors were " + "; ".join(f"{prior} for {names}" for prior, names in priors.items()) + ".")
    sentences.append(_SAMPLERS[fit.method].format(**settings))
    chains, length = fit._values().shape[:2]
    sentences.append(
        f"{chains} chains of {length:,} draws gave a bulk effective sample size of at least"
        f" {table['ess_bulk'].min():,.0f} and an R-hat of at most {table['r_hat'].max():.3f}."
    )
    seed = f", with seed {settings['seed']}" if "seed" in settings else ""
    software = settings.get("software", f"bergm-jax {version('bergm-jax')}")
    return " ".join([*sentences, f"The software was {software}{seed}."])
