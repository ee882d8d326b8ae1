"""The arguments that give a fit in an earlier format the model that it was fitted with."""

import re
from dataclasses import replace
from itertools import islice
from typing import Any

from bergm_jax.infer.draws import Draws
from bergm_jax.model.formula import build_blocks
from bergm_jax.network import Network
from bergm_jax.results.description import Arrays, rebuild
from bergm_jax.terms.syntax import Expression, parse
from bergm_jax.terms.term import coefficient_names
from bergm_jax.terms.upgrading import upgraded, vector

# Version 1 stored a flat prior's support, or its mask, as the text that it prints as.
_PRINTED = {
    r'"support": "IndependentConstraint\((Real|Positive)\([^"]*"': r'"support": {"family": "_\1", "arguments": {}}',
    r'"mask": "<bound method [^"]* with batch shape \(\) [^"]*"': '"mask": false',
}


def from_version_1(text: str, arrays: Arrays, draws: Draws, names: list[str], statistics: list[str]) -> dict[str, Any]:
    """The arguments of `Model`. `names` and `statistics` are the file's names for the coefficients and statistics."""
    for printed, stored in _PRINTED.items():
        text = re.sub(printed, stored, text)
    arguments = rebuild(text, arrays)
    network, taper, constraints, offset = (arguments[key] for key in ("network", "taper", "constraints", "offset"))
    # A list of τ could be in the formula's order, whatever `terms` said. The draws record each τ.
    if taper is not None and draws.tapering and isinstance(taper.tau, list) and taper.terms != "dependent":
        taper = replace(taper, tau={name: tau for name, tau in zip(names, draws.tapering["tau"], strict=True) if tau})
    if constraints is not None and (rewritten := upgraded(parse(constraints), network)) != parse(constraints):
        constraints = str(rewritten)
    # A Series of offsets was stored by its index.
    if isinstance(offset, dict) and all(map(str.isdigit, offset)):
        offset = list(offset.values())
    formula = _formula(arguments["formula"], network, names, statistics)
    return arguments | {"formula": formula, "taper": taper, "constraints": constraints, "offset": offset}


def _formula(text: str, network: Network, names: list[str], statistics: list[str]) -> str:
    """The upgraded terms under the names that they had, by which priors, tapers and offsets refer to them."""
    expression = parse(text)
    expression = expression.arguments[-1] if expression.is_call("~") else expression
    written = list(expression.arguments) if expression.is_call("+") else [expression]
    terms, coefficients, counts = [], iter(names), iter(statistics)
    for term in (upgraded(each, network) for each in written):
        earlier: dict[str, str] = {}
        for _, block in build_blocks(str(term), network):
            own = [*islice(counts, len(block.names))]
            own += [] if block.offset else islice(coefficients, len(coefficient_names(block)))
            for now, then in zip(block.names + coefficient_names(block), own + coefficient_names(block), strict=False):
                earlier.setdefault(*(name[len("offset(") : -1] if block.offset else name for name in (now, then)))
        if list(earlier) != list(earlier.values()):
            term = Expression("call", "Label", (term.as_formula(), vector(earlier.values()).as_formula()))
        terms.append(term)
    return text if terms == written else " + ".join(map(str, terms))
