"""Print the API reference from the signatures and docstrings: python docs/write_api.py > docs/api.md"""

import inspect
import re
from functools import cached_property
from types import ModuleType
from typing import Any

import bergm_jax as bj
from bergm_jax import games, multilevel, ppl

SECTIONS: dict[str, tuple[ModuleType, list[str]]] = {
    "Networks": (bj, ["Network", "read_network", "read_networks"]),
    "Bundled networks": (bj.datasets, ["load"]),
    "Models": (bj, ["Model", "Taper", "log_taper", "kurtosis_penalty"]),
    "Results": (bj, ["Fit", "Estimate", "Simulation", "GoodnessOfFit", "Evidence", "compare", "export", "load"]),
    "Your own terms": (bj, ["Term", "register_term", "check_term"]),
    "NumPyro and BlackJAX": (ppl, ppl.__all__),
    "Many networks": (multilevel, multilevel.__all__),
    "Games": (games, games.__all__),
    "Errors": (bj, [name for name in bj.__all__ if name.endswith("Error")]),
}
# Users receive these, and never make them.
RETURNED = re.compile(
    r".*(Fit|Error)|Estimate|Simulation|Evidence|Network|Term|Counterfactual|Maxima|Stability|Trajectory|PotentialTest|Utility"
)
INTERNAL = "from_listing", "centred", "strengths", "expand", "parameters", "choices"
INTERNAL += "problem", "fit_of", "description", "parts", "restore", "fitted"


def call(name: str, function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=inspect.Parameter.empty) for each in parameters if each.name not in ("self", "cls")]
    return f"{name}{inspect.Signature(bare)}"


def members(cls: type) -> list[str]:
    """Its public methods and properties that have a docstring, and those that it inherits from the package."""
    own = {k: v for base in cls.__mro__[::-1] if base.__module__.startswith("bergm_jax") for k, v in vars(base).items()}
    rows = []
    for name, member in own.items():
        is_value = isinstance(member, property | cached_property)
        is_public = name[0] != "_" and name not in INTERNAL and member.__doc__
        if is_public and (is_value or inspect.isfunction(getattr(member, "__func__", member))):
            summary = " ".join(member.__doc__.split("\n\n")[0].split()).replace("|", r"\|")
            rows.append(f"| `{name if is_value else call(name, getattr(cls, name))}` | {summary} |")
    return ["| Member | |", "|---|---|", *rows] if rows else []


def entry(name: str, value: Any) -> str:
    text, _, arguments = inspect.cleandoc(value.__doc__ or "").partition("Args:\n")
    items = [" ".join(item.split()) for item in re.split(r"^    (?=\w)", arguments, flags=re.MULTILINE)[1:]]
    parts = [f"### `{name}`", "" if RETURNED.fullmatch(name) else f"`{call(name, value)}`", text.strip()]
    parts += ["\n".join(re.sub(r"^(\w+):", r"- `\1`:", item) for item in items)]
    return "\n\n".join(filter(None, [*parts, "\n".join(members(value)) if inspect.isclass(value) else ""]))


def page() -> str:
    parts = ["# API reference", "<!-- Written by docs/write_api.py, from the docstrings. -->"]
    parts += ["The `Rules` for weights, loops and the like are in [Networks](networks.md)."]
    for title, (module, names) in SECTIONS.items():
        parts += [f"## {title}", f"In `{module.__name__}`.", *(entry(name, getattr(module, name)) for name in names)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(page(), end="")
