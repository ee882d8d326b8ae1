"""Bayesian inference for exponential random graph models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bergm_jax.errors import (
    BergmError,
    ConvergenceError,
    DegeneracyError,
    FormulaError,
    IdentificationError,
    InputError,
)

if TYPE_CHECKING:
    from bergm_jax import datasets, games
    from bergm_jax.api import Fit, Model
    from bergm_jax.io import read_network, read_networks
    from bergm_jax.model.density import kurtosis_penalty, log_taper
    from bergm_jax.model.taper import Taper
    from bergm_jax.network import Network
    from bergm_jax.results.comparison import compare
    from bergm_jax.results.estimate import Estimate
    from bergm_jax.results.evidence import Evidence
    from bergm_jax.results.gof import GoodnessOfFit
    from bergm_jax.results.simulation import Simulation

# Names are imported on first use, so that the command line can answer --help without loading JAX.
_HOMES = {
    "Estimate": "results.estimate",
    "Evidence": "results.evidence",
    "Fit": "api",
    "GoodnessOfFit": "results.gof",
    "Model": "api",
    "Network": "network",
    "Simulation": "results.simulation",
    "Taper": "model.taper",
    "compare": "results.comparison",
    "kurtosis_penalty": "model.density",
    "log_taper": "model.density",
    "read_network": "io",
    "read_networks": "io",
}
_MODULES = "datasets", "games"

__all__ = [
    "BergmError",
    "ConvergenceError",
    "DegeneracyError",
    "Estimate",
    "Evidence",
    "Fit",
    "FormulaError",
    "GoodnessOfFit",
    "IdentificationError",
    "InputError",
    "Model",
    "Network",
    "Simulation",
    "Taper",
    "compare",
    "datasets",
    "games",
    "kurtosis_penalty",
    "log_taper",
    "read_network",
    "read_networks",
]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
