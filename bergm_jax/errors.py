"""Every refusal. A message names the cause and the remedy."""

import difflib
from collections.abc import Iterable
from typing import Any


class BergmError(Exception):
    """Base class of all refusals."""


class InputError(BergmError):
    """A network, file or argument cannot be used as given."""


class FormulaError(BergmError):
    """A formula cannot be parsed, or does not suit the network."""


class IdentificationError(BergmError):
    """The data cannot tell some coefficients apart."""


class DegeneracyError(BergmError):
    """No coefficients make the model produce networks like the observed one."""


class ConvergenceError(BergmError):
    """A run did not reach an answer that can be vouched for. After a timeout, `partial` holds any draws so far."""

    partial: Any = None


def suggest(word: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest of `known`, or lists them when none is near."""
    by_folded = {str(option).casefold(): str(option) for option in known}
    if nearest := difflib.get_close_matches(str(word).casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    options = list(by_folded.values())
    if not options:
        return "There are none."
    return f"Choose from {', '.join(map(repr, options[:12]))}{', ...' if len(options) > 12 else '.'}"
