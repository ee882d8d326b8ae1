"""How a result prints, in a terminal and in a notebook."""

import html
from abc import ABC, abstractmethod

import pandas as pd

_FORMATS = {"ess_bulk": "{:.0f}".format, "r_hat": "{:.3f}".format}
_NUMBER = "{:.4g}".format


class Summarised(ABC):
    """A result that prints as a title, its summary table and some notes."""

    @abstractmethod
    def summary(self) -> pd.DataFrame: ...

    @abstractmethod
    def _title(self) -> str: ...

    def _notes(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        table = self.summary().to_string(formatters=_FORMATS, float_format=_NUMBER, index_names=False, na_rep="")
        return "\n".join([self._title(), table, *self._notes()])

    def _repr_html_(self) -> str:
        table = self.summary().to_html(formatters=_FORMATS, float_format=_NUMBER, index_names=False, na_rep="")
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._notes())
        return f"<p><strong>{html.escape(self._title())}</strong></p>{table}{notes}"
