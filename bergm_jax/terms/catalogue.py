"""The term reference, generated from the table of terms."""

import inspect
import textwrap
from collections import defaultdict
from typing import Any, NamedTuple

from bergm_jax.errors import InputError, suggest
from bergm_jax.terms import FAMILIES
from bergm_jax.terms.absent import ABSENT
from bergm_jax.terms.term import OPERATORS, TERMS, Entry, Kind, parameters
from bergm_jax.terms.vectors import label


class Row(NamedTuple):
    """The terms that share one implementation."""

    names: dict[str, list[str]]  # by the kinds of network that they are for
    arguments: str
    meaning: str

    def has(self, word: str) -> bool:
        return any(word.casefold() in name.casefold() for names in self.names.values() for name in names)


def _argument(name: str, default: Any) -> str:
    if default is inspect.Parameter.empty:
        return name
    shown = f'"{default}"' if isinstance(default, str) else label(default).replace("None", "NULL")
    return f"{name}={shown}"


def _row(entries: dict[str, Entry], meaning: str) -> Row:
    names = defaultdict(list)
    for name, entry in entries.items():
        names["any" if entry.kinds == Kind.ANY else str(entry.kinds)].append(name)
    arguments = parameters(next(iter(entries.values())))
    return Row(names, ", ".join(_argument(name, each.default) for name, each in arguments.items()), meaning)


def _sections() -> dict[str, list[Row]]:
    by_function: dict[Any, dict[str, Entry]] = defaultdict(dict)
    for name, entry in TERMS.items():
        by_function[getattr(entry.build, "func", entry.build)][name] = entry
    sections = {
        title: [
            _row(entries, " ".join(function.__doc__.split()))
            for function, entries in by_function.items()
            if function.__module__ == module.__name__
        ]
        for title, module in FAMILIES.items()
    }
    return sections | {"Operators": [Row({"any": [name]}, *about) for name, about in OPERATORS.items()]}


def as_text(word: str = "") -> str:
    """For a terminal: the terms whose names contain `word`."""
    lines = []
    for title, section in _sections().items():
        rows = [row for row in section if row.has(word)]
        lines += [title.upper(), ""] * bool(rows)
        for row in rows:
            lines += [f"{', '.join(names)}  [{kinds}]" for kinds, names in row.names.items()]
            for paragraph in filter(None, (row.arguments and f"({row.arguments})", row.meaning.replace("`", ""))):
                lines += textwrap.wrap(paragraph, 100, initial_indent="    ", subsequent_indent="    ")
            lines.append("")
    if word in ABSENT:
        lines.insert(0, f"R's {word} is not available. The nearest is {ABSENT[word]}.\n")
    if not lines:
        raise InputError(f"No term's name contains {word!r}. {suggest(word, TERMS)}")
    return "\n".join(lines).rstrip()


def as_markdown() -> str:
    lines = []
    for title, rows in _sections().items():
        lines += [f"### {title}", "", "| Terms, by kind of network | Arguments | Statistic |", "|---|---|---|"]
        for row in rows:
            names = "<br>".join(f"`{'`, `'.join(names)}` ({kinds})" for kinds, names in row.names.items())
            lines.append(f"| {names} | {row.arguments and f'`{row.arguments}`'} | {row.meaning} |")
        lines.append("")
    lines += ["### R's terms that are not here", "", "| Terms | Nearest |", "|---|---|"]
    for nearest in dict.fromkeys(ABSENT.values()):
        names = "`, `".join(name for name in ABSENT if ABSENT[name] == nearest)
        lines.append(f"| `{names}` | {nearest.replace('~', r'\~')} |")
    return "\n".join(lines)
