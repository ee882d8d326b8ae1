"""How a result prints, in a terminal and in a notebook."""

import html
from abc import ABC, abstractmethod

import pandas as pd

_FORMATS = {"ess_bulk": "{:.0f}".format, "r_hat": "{:.3f}".format}


def _number(value: float) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def as_text(table: pd.DataFrame) -> str:
    return table.to_string(formatters=_FORMATS, float_format=_number, index_names=False, na_rep="")


def as_html(table: pd.DataFrame) -> str:
    return table.to_html(formatters=_FORMATS, float_format=_number, index_names=False, na_rep="")


class Summarised(ABC):
    """A result that prints as a title, its summary table and some notes."""

    @abstractmethod
    def summary(self) -> pd.DataFrame: ...

    @abstractmethod
    def _title(self) -> str: ...

    @property
    def notes(self) -> list[str]:
        """What a reader of the summary should know, in sentences. They are printed under it."""
        return []

    def __repr__(self) -> str:
        return "\n".join([self._title(), as_text(self.summary()), *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        return f"<p><strong>{html.escape(self._title())}</strong></p>{as_html(self.summary())}{notes}"
