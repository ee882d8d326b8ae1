"""R's rules for matching the arguments of a call to parameters: by name, by the start of a name, then by position."""

from collections.abc import Iterable
from inspect import Parameter

from bergm_jax.errors import FormulaError, suggest
from bergm_jax.terms.syntax import Expression

_OLD_KEYWORDS = {"attrname": "attr", "keep": "levels"}


def r_name(name: str) -> str:
    """Python cannot name a parameter `from` or `sign.action`."""
    return name.rstrip("_").replace("_", ".")


def bound(call: Expression, parameters: Iterable[Parameter]) -> dict[str, Expression]:
    """The arguments of `call` under the Python names of their parameters."""
    known = {r_name(each.name): each for each in parameters}
    exact = {r_name(key) for key, _ in call.keywords}
    given: dict[str, Expression] = {}
    for key, value in call.keywords:
        name = r_name(key)
        if name not in known:
            fitting = [each for each in known if each.startswith(name) and each not in exact]
            if len(fitting) > 1:
                raise FormulaError(f"{key} could be {' or '.join(fitting)}. Write it out.")
            name = fitting[0] if fitting else _OLD_KEYWORDS.get(name, name)
        if name not in known:
            raise FormulaError(f"It has no argument {key!r}. {suggest(key, known)}")
        if name in given:
            raise FormulaError(f"{key} is given twice.")
        given[name] = value
    left = [name for name, each in known.items() if name not in given and each.kind != each.KEYWORD_ONLY]
    given |= zip(left, call.arguments, strict=False)
    missing = [name for name, each in known.items() if name not in given and _is_required(each)]
    if missing or len(call.arguments) > len(left):
        problem = f"Missing a required argument: {missing[0]!r}" if missing else "Too many arguments"
        raise FormulaError(f"{problem}. It takes: {', '.join(known) or 'no arguments'}.")
    return {known[name].name: value for name, value in given.items()}


def _is_required(parameter: Parameter) -> bool:
    return parameter.default is parameter.empty and parameter.kind not in (
        Parameter.VAR_POSITIONAL,
        Parameter.VAR_KEYWORD,
    )
