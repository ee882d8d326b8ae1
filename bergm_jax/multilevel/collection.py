"""Things that come one for each network, by name."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from bergm_jax.errors import InputError, suggest
from bergm_jax.results.table import Summarised


def by_name[T](given: Any, kind: type[T], what: str) -> dict[str, T]:
    """A dict or a list of `kind`. The names of a list's items are their positions."""
    if not isinstance(given, Mapping | Sequence) or isinstance(given, str) or not len(given):
        raise InputError(f"{what} must be a list or a dict with at least one {kind.__name__}.")
    named = {str(name): each for name, each in (given.items() if isinstance(given, Mapping) else enumerate(given))}
    if len(named) < len(given):
        raise InputError(f"Two of the {what} have names that read the same. Rename one.")
    for name, each in named.items():
        if not isinstance(each, kind):
            raise InputError(f"{what}[{name!r}] is a {type(each).__name__}, not a {kind.__name__}.")
    return named


class UnknownNetworkError(InputError, KeyError):
    """Also a `KeyError`, which `in` and `get` expect of a mapping."""

    __str__ = InputError.__str__


class ByNetwork[R: Summarised](Summarised, Mapping[str, R]):
    """A result for each network. The summary stacks theirs."""

    def __init__(self, results: Mapping[str, R], title: str) -> None:
        self._results, self._heading = dict(results), title

    def __getitem__(self, name: Any) -> R:
        if str(name) not in self._results:
            raise UnknownNetworkError(self._absent(str(name)))
        return self._results[str(name)]

    def _absent(self, name: str) -> str:
        return f"There is no network {name!r}. {suggest(name, self._results)}"

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def summary(self) -> pd.DataFrame:
        tables = {name: result.summary() for name, result in self._results.items()}
        return pd.concat(tables, names=["network"]) if tables else pd.DataFrame()

    def _title(self) -> str:
        return self._heading
