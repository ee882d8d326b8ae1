"""Which statistics are tapered, and how strongly (Fellows and Handcock 2017; Blackburn and Handcock 2023)."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError, suggest
from bergm_jax.options import by_label

if TYPE_CHECKING:
    from bergm_jax.model.specification import Specification

DEFAULT_R = 2.0
R_RANGE = 0.5, 8.0  # within which r is estimated


@dataclass(frozen=True)
class Taper:
    """Multiplies the model by exp(−Σ τ (g(y) − g(observed))²), with τ = 1 / (r² max(|g(observed)|, 1)).

    `r` is a positive number, smaller for a stronger taper, or "estimate". `tau` sets τ directly instead: one number,
    one for each tapered statistic in the order of `terms`, or a dict by name. `terms` is "dependent" (the
    dyad-dependent statistics), "all", or a list of terms or coefficient names. `centre` gives values by statistic that
    replace the observed ones, in the taper and in τ.
    """

    r: float | Literal["estimate"] = DEFAULT_R
    _: KW_ONLY
    tau: float | Sequence[float] | Mapping[str, float] | None = None
    terms: str | Sequence[str] = "dependent"
    centre: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        for field in ("tau", "terms", "centre"):
            if pd.api.types.is_list_like(given := getattr(self, field)):
                object.__setattr__(self, field, list(given) if (named := by_label(given)) is None else named)
        if not self.is_estimated and not (_is_number(self.r) and 1e-3 <= float(self.r) < np.inf):
            raise InputError(f'The taper\'s r must be a number from 0.001 up, or "estimate"; not {self.r!r}.')
        if self.tau is not None and self.r != DEFAULT_R:
            raise InputError("Give the taper either r or tau, not both.")
        if self.centre is not None:
            is_named = isinstance(self.centre, Mapping)
            if not is_named or not all(_is_number(x) and np.isfinite(x) for x in dict(self.centre).values()):
                raise InputError(f"The taper's centre must be a dict of numbers by statistic; not {self.centre!r}.")
            if self.is_estimated:
                raise InputError("r can be estimated only for a taper that is centred on the data. Give r a number.")

    @property
    def is_estimated(self) -> bool:
        return isinstance(self.r, str) and self.r == "estimate"

    def centred(self, names: list[str], default: np.ndarray) -> np.ndarray:
        """The centre for each of the statistics `names`."""
        given = {} if self.centre is None else dict(self.centre)
        for name in given:
            if name not in names:
                raise InputError(f"The taper's centre names {name!r}, which is not a statistic. {suggest(name, names)}")
        return np.array([given.get(name, value) for name, value in zip(names, default, strict=True)], float)

    def strengths(self, names: list[str], terms: list[str], dependent: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """τ for each statistic, given its name and its term's. An estimated r starts from the default."""
        if isinstance(self.tau, Mapping):
            parts = [_checked(value) * _named([str(key)], names, terms) for key, value in self.tau.items()]
            return np.max([np.zeros(len(names)), *parts], axis=0)
        if isinstance(self.terms, str) and self.terms in ("all", "dependent"):
            tapered = dependent | (self.terms == "all")
        else:
            tapered = _named(np.atleast_1d(self.terms).tolist(), names, terms)
        if not tapered.any():
            raise InputError('No statistic would be tapered. Drop the taper, or choose some with terms="all".')
        if self.tau is None:
            r = DEFAULT_R if self.is_estimated else float(self.r)
            return tapered / (r**2 * np.maximum(np.abs(observed), 1))
        values = [_checked(value) for value in np.ravel(np.array(self.tau, object))]
        if len(values) == len(names) > 1 and self.terms == "dependent":
            return np.array(values)
        if len(values) not in (1, tapered.sum()):
            raise InputError(f"tau has {len(values)} values, but {tapered.sum()} statistics are tapered. Use a dict.")
        tau = np.zeros(len(names))
        listed = [] if isinstance(self.terms, str) else [_named([key], names, terms) for key in self.terms]
        tau[list(dict.fromkeys(k for mask in listed or [tapered] for k in np.flatnonzero(mask)))] = values
        return tau


def rescaled(model: "Specification", r: "np.ndarray | float | None") -> np.ndarray:
    """τ if the model's taper had this r, or a row for each of several; its own τ for None."""
    if r is None:
        return model.tau
    if model.taper is None or model.taper.tau is not None:
        raise InputError("r has a meaning only for a model with taper=Taper(r=...).")
    own = DEFAULT_R if model.taper.is_estimated else float(model.taper.r)
    return model.tau * (own / np.asarray(r)[..., None]) ** 2


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _checked(tau: object) -> float:
    if not _is_number(tau) or not 0 <= float(tau) < np.inf:  # type: ignore[arg-type]
        raise InputError(f"Each tau must be a finite number of at least 0; not {tau!r}.")
    return float(tau)  # type: ignore[arg-type]


def _named(wanted: list[str], names: list[str], terms: list[str]) -> np.ndarray:
    for name in wanted:
        if name not in names and name not in terms:
            known = [*names, *terms, "all", "dependent"]
            raise InputError(f"The taper names {name!r}, which is not in the model. {suggest(name, known)}")
    return np.array(
        [name in wanted or (term in wanted and term not in names) for name, term in zip(names, terms, strict=True)]
    )
