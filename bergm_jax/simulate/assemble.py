"""Choosing the moves that suit a model."""

from typing import Literal

import numpy as np

from bergm_jax.model.classes import Cells
from bergm_jax.model.constraints import matrix
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import all_dyads, change_statistics, to_graph
from bergm_jax.simulate.births import Births, DyadList, birth_table
from bergm_jax.simulate.chain import Chain
from bergm_jax.simulate.kernels import Focused, Gibbs, Kernel, Metropolis
from bergm_jax.simulate.limits import Limits
from bergm_jax.simulate.rewiring import Rewiring
from bergm_jax.simulate.trails import Trails

type KernelName = Literal["metropolis", "gibbs"]

_FEW = 0.1  # below this share of the dyads, the free ones are listed


def build_chain(
    model: Specification,
    theta: np.ndarray,
    cells: Cells,
    name: KernelName = "metropolis",
    imputing: bool = False,
) -> Chain:
    """`theta` only tunes the proposals. An `imputing` chain moves the unobserved dyads alone."""
    network, (free, bounds, kept) = model.network, model.constraints
    if (trails := Trails.of(network, model.constraints)) is not None:
        # Trails are drawn from the list of ties, which Gibbs steps do not keep. And they know nothing of kept degrees.
        name, bounds = "metropolis", model.constraints.all_bounds(network)
    if imputing:
        free = matrix(network, network.missing) & (free is None or free)
    births: Births | DyadList
    if free is not None and 0 < free.mean() < _FEW and kept in (None, "edges"):
        births = DyadList.of(np.concatenate(list(all_dyads(network, free))))
    elif kept in ("tails", "heads"):
        # The fresh end must be uniform over the nodes, as it is within one class to a mode.
        modes = (np.arange(network.n_nodes) >= (network.first_mode or network.n_nodes)).astype(int)
        births = birth_table(Cells.of(network, modes), lambda dyads: np.zeros(len(dyads)))
    else:
        graph, eta = to_graph(network), np.where(model.dependent | (name == "gibbs"), 0, model.mapping.eta(theta))
        births = birth_table(cells, lambda d: _log_odds(change_statistics(model.terms, graph, d) @ eta, kept))

    kernel: Kernel | Rewiring
    if kept is not None:
        kernel = Rewiring(births, kept, not network.directed and network.first_mode is None)
    else:
        kernel = Gibbs(births) if name == "gibbs" else _metropolis(model, births)
    return Chain(model.terms, kernel, Limits.of(network, free, bounds), trails=trails)


def _log_odds(predictor: np.ndarray, kept: str | None) -> np.ndarray:
    """With the number of ties fixed there is no intercept, and only the differences mean anything."""
    return predictor if kept is None else predictor - predictor.max() - 2


def _metropolis(model: Specification, births: Births | DyadList) -> Metropolis:
    closes = any(block.closure for block in model.blocks) and model.network.first_mode is None
    returns = any(block.reciprocal for block in model.blocks) and model.network.directed
    shares = np.array([1, closes, returns / 2], np.float32)
    return Metropolis(births, shares / shares.sum(), closes, returns)  # type: ignore[arg-type]


def focus(chain: Chain, period: int) -> Chain:
    """The chain with moves that dwell on the densest part of the network, if it has any to close two-paths."""
    # Skipping the idle steps would skip their trails too, in some networks more than in others.
    if not (isinstance(chain.kernel, Metropolis) and chain.kernel.closes) or chain.trails is not None:
        return chain
    return chain._replace(kernel=Focused(chain.kernel, np.int32(period)))  # type: ignore[arg-type]
