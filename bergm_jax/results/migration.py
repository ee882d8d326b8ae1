"""The arguments that give a fit in an earlier format the model that it was fitted with."""

from dataclasses import replace
from typing import Any

from bergm_jax.infer.target import Draws


def from_version_1(arguments: dict[str, Any], draws: Draws, names: list[str]) -> dict[str, Any]:
    """In version 1 a list of τ could be in the formula's order, whatever `terms` said. The draws record each τ."""
    taper = arguments["taper"]
    if taper is not None and draws.tapering and isinstance(taper.tau, list) and taper.terms != "dependent":
        taper = replace(taper, tau={name: tau for name, tau in zip(names, draws.tapering["tau"], strict=True) if tau})
    return arguments | {"taper": taper}
