"""A fit as one HTML page that needs nothing else."""

import base64
import io
from html import escape
from importlib.metadata import version
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from bergm_jax.infer.methods import named
from bergm_jax.model.specification import Specification
from bergm_jax.model.taper import R_RANGE, Taper
from bergm_jax.network import Network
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


class Contents(NamedTuple):
    """What a report says of a model. The networks are named, or a lone one is called ""."""

    formula: str
    models: dict[str, Specification]
    priors: dict[str, str]  # in words, by parameter
    effects: pd.DataFrame
    checks: dict[str, GoodnessOfFit]  # of all the networks, or of some
    sentence: str = ""  # for the methods paragraph, on what this kind of model adds
    drawn: Network | None = None  # if it is not the first model's network


def report_page(fit: Posterior, contents: Contents) -> str:
    table, model = fit.summary(), next(iter(contents.models.values()))
    network, values = contents.drawn or model.network, fit.draws.reported
    coloured = next((name for name in network.nodes.columns if any(str(name) in each for each in model.names)), None)
    own, is_many = ["mean", "sd", "2.5%", "97.5%", "ess_bulk", "r_hat"], len(contents.models) > 1
    parts = [
        f"<h1>Bayesian ERGM</h1><p><code>{escape(contents.formula)}</code></p>",
        f"<h2>Network</h2><p>{escape(_networks_text(contents))}.{' The first is drawn.' * is_many}</p>",
        _image(draw_network(network, coloured), "A drawing of the network"),
        "<h2>Coefficients</h2><p>In log-odds of a tie, given the rest of the network.</p>",
        _table(table[own]),
        *(f"<p>{escape(note)}</p>" for note in fit.notes),
        "<p>As probabilities: how much one unit of each term changes a tie's chance, averaged over dyads.</p>",
        _table(contents.effects),
        f"<h2>Posteriors and chains</h2>{f'<p>The first {_MAX_PLOTTED}.</p>' * (len(table) > _MAX_PLOTTED)}",
        _image(
            densities_and_traces(values[..., :_MAX_PLOTTED], list(table.index[:_MAX_PLOTTED])), "Posteriors and chains"
        ),
        "<h2>Goodness of fit</h2>",
    ]
    for name, gof in contents.checks.items():
        parts += [
            f"<h3>Network {escape(name)}</h3>" * is_many,
            f"<p>{escape(' '.join([gof._title() + '.', *gof.notes]))}</p>",
            _image(gof.plot(), "The observed network beside simulated ones"),
            _table(gof.summary().loc["statistics"]),
        ]
    if "tau" in table:
        parts += ["<h2>Taper</h2>", _table(table.loc[model.names, "tau":])]
    parts.append(f"<h2>Methods</h2><p>{escape(_methods(fit, contents, table))}</p>")
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{escape(contents.formula)}</title><style>{_STYLE}</style></head><body>\n"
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


def _networks_text(contents: Contents) -> str:
    networks = [model.network for model in contents.models.values()]
    kind = "bipartite" if networks[0].first_mode is not None else "directed" if networks[0].directed else "undirected"
    nodes, ties, missing = np.sum([(each.n_nodes, each.n_ties, len(each.missing)) for each in networks], axis=0)
    count = (
        f"A set of {len(networks):,} {kind} networks with"
        if networks[1:]
        else f"A{'n' * (kind[0] == 'u')} {kind} network of"
    )
    return f"{count} {nodes:,} nodes and {ties:,} ties" + f", with {missing:,} dyads unobserved" * bool(missing)


def _strength(taper: Taper) -> str:
    if taper.tau is not None:
        return f"τ = {taper.tau}"
    return f"r estimated between {R_RANGE[0]:g} and {R_RANGE[1]:g}" if taper.is_estimated else f"r = {taper.r}"


def _methods(fit: Posterior, contents: Contents, table: pd.DataFrame) -> str:
    model, settings = next(iter(contents.models.values())), fit.draws.settings
    priors = pd.Series(list(contents.priors)).groupby(list(contents.priors.values()), sort=False).agg(", ".join)
    sentences = [f"{_networks_text(contents)} was modelled with the exponential random graph model {contents.formula}."]
    sentences += [contents.sentence] * bool(contents.sentence)
    if model.given_constraints:
        sentences.append(f"The possible networks were limited by the constraints {model.given_constraints}.")
    if model.given_offset is not None:
        sentences.append(f"The offsets were fixed at {model.given_offset}.")
    if tapers := {name: each.taper for name, each in contents.models.items() if each.taper is not None}:
        strengths = {name: _strength(taper) for name, taper in tapers.items()}
        by_network = "; ".join(f"{strength} for network {name}" for name, strength in strengths.items())
        first, *others = set(strengths.values())
        held = (np.array(each.statistic_names)[each.tau > 0] for each in contents.models.values())
        tapered = ", ".join(dict.fromkeys(name for names in held for name in names))
        sentences.append(f"It was tapered on {tapered}, with {by_network if others else first}.")
    sentences.append("The priors were " + "; ".join(f"{prior} for {names}" for prior, names in priors.items()) + ".")
    sentences.append(named(fit.method).sentence.format(**settings))
    chains, length = fit.draws.reported.shape[:2]
    sentences.append(
        f"{chains} chains of {length:,} draws gave a bulk effective sample size of at least"
        f" {table['ess_bulk'].min():,.0f} and an R-hat of at most {table['r_hat'].max():.3f}."
    )
    seed = f", with seed {settings['seed']}" if "seed" in settings else ""
    software = settings.get("software", f"bergm-jax {version('bergm-jax')}")
    return " ".join([*sentences, f"The software was {software}{seed}."])
