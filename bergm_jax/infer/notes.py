"""Sentences about a posterior that is right, but whose summary alone would mislead."""

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.draws import Draws
from bergm_jax.infer.estimate.mple import recession_candidates
from bergm_jax.infer.pilot.regime import Pilot
from bergm_jax.model.identification import listing
from bergm_jax.model.specification import Specification

_CUT = 0.1  # the share of the posterior that another phase must take to be mentioned; it moves a mean by 0.2 sd
_UNBOUNDED = 2.0  # the posterior sd of a move's log-odds that the data alone do not leave
_ROWS, _DRAWS = 20_000, 200  # that show it


def annotated(model: Specification, draws: Draws, pilot: Pilot | None = None) -> Draws:
    theta = np.concatenate(draws.variables["theta"])
    rows = model.pseudo_likelihood.rows() @ model.mapping.jacobian(np.median(theta, axis=0)).T
    is_independent = ~(model.mapping.jacobian(model.start)[:, model.dependent].any(1))
    notes = prior_bound(rows, theta, model.names, is_independent)
    return draws._replace(notes=(*notes, *([] if pilot is None else cut_off(pilot))))


def prior_bound(
    rows: Float[np.ndarray, "moves coefficients"], theta: np.ndarray, names: list[str], is_independent: np.ndarray
) -> list[str]:
    """For coefficients along which no move from the data leads to a more extreme network.

    If their terms are dyad-independent no network is more extreme. Otherwise the posterior's width must show it.
    """
    sample = theta[:: 1 + len(theta) // _DRAWS]
    is_wide = (rows[:: 1 + len(rows) // _ROWS] @ sample.T).std(1).max(initial=0) > _UNBOUNDED / 2
    unbounded = np.zeros(len(names), bool)
    for direction in recession_candidates(rows, joint=is_wide):
        own = direction != 0
        if is_independent[own].all() or (sample @ direction).std() / (direction @ direction) > _UNBOUNDED:
            unbounded |= own
    if not unbounded.any():
        return []
    return [
        f"The data bound {listing(np.array(names)[unbounded].tolist())} on one side only, as for a level with no ties."
        " The mean and the far end of the interval come from the prior, and are not a finding."
    ]


def cut_off(pilot: Pilot) -> list[str]:
    """If another phase rules out much of what the networks near the data would allow."""
    model, search = pilot.simulator.model, pilot.search
    if search is None or (share := 1 - (survival := search.survival(search.points)).mean()) < _CUT:
        return []
    excess = search.winner(np.average(search.points, 0, 1 - survival))
    scores = np.abs(excess) / (pilot.mode.trace.sample.std(0) + model.units)
    worst = int(np.argmax(model.dependent * model.holdable * scores))
    name, observed = model.statistic_names[worst], model.observed[worst]
    return [
        f"Another phase cuts the posterior of {name} off: {share:.0%} of the coefficients that suit the data give more"
        f" weight to networks in which {name} is about {observed + excess[worst]:,.0f}, not {observed:,.0f}. So the"
        " mean differs from an estimate that stays near the data, as R's does. A taper removes the cut."
    ]
