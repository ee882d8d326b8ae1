"""The options that say which network and which model are meant."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from bergm_jax.errors import InputError

if TYPE_CHECKING:
    from bergm_jax.model.taper import Taper
    from bergm_jax.network import Network


@Parameter(name="*", group="Network")
@dataclass(frozen=True, kw_only=True)
class Reading:
    nodes: Path | None = None
    """A table with a row for each node: its id, then its attributes."""
    directed: Annotated[bool | None, Parameter(negative="--undirected")] = None
    """Needed where the file does not say."""
    bipartite: str | None = None
    """The node column that gives the mode."""
    relation: Annotated[tuple[str, ...], Parameter(negative="")] = ()
    """NAME=FILE: a dyadic covariate for edgecov('NAME'). May be repeated."""
    sheet: str | None = None
    """Which of several sheets, matrices or R objects to read."""
    layout: Literal["edges", "matrix"] | None = None
    """What a table is, if its shape misleads."""
    header: bool | None = None
    """Whether a table starts with column names, if its first row could also be a tie."""
    weights: str | None = None
    """'ignore', or the least weight that counts as a tie."""
    loops: Literal["drop"] | None = None
    """Leave out ties from a node to itself."""
    repeats: Literal["merge"] | None = None
    """Count a tie once however often it is listed."""
    unknown: Literal["add", "drop"] | None = None
    """What to do with nodes that the node table lacks."""
    asymmetry: Literal["either", "both"] | None = None
    """When arcs make an undirected tie."""

    def keywords(self) -> dict[str, Any]:
        """The arguments of `read_network`."""
        given = {key: value for key, value in asdict(self).items() if value is not None and key != "relation"}
        if unnamed := [item for item in self.relation if "=" not in item]:
            raise InputError(f"--relation takes NAME=FILE; not {unnamed[0]!r}.")
        return given | ({"relations": dict(item.split("=", 1) for item in self.relation)} if self.relation else {})

    def read(self, source: str) -> "Network":
        """The file at `source`, or else the bundled network of that name."""
        from bergm_jax import datasets, read_network

        if Path(source).exists() or Path(source).suffix or len(Path(source).parts) > 1:
            return read_network(source, **self.keywords())
        network = datasets.load(source)
        if {"directed": network.directed} | self.keywords() != {"directed": network.directed}:
            raise InputError(f"{source} is bundled, and the options for reading a file do not apply to it.")
        return network


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class Modelling:
    taper: str | None = None
    """The taper's r, such as 2, or 'estimate'. A tapered model cannot degenerate."""
    taper_terms: str | None = None
    """'dependent' (the default), 'all', or names separated by commas."""
    constraints: str | None = None
    """Which networks are possible, as in R: 'edges', 'bd(maxout=5)'."""
    offset: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """The coefficients of the offset() terms, separated by commas. They may be -inf."""

    def keywords(self) -> dict[str, Any]:
        """The arguments of `Model`."""
        return {
            "taper": self._taper(),
            "constraints": self.constraints,
            "offset": self.offset and self.offset.split(","),
        }

    def _taper(self) -> "Taper | None":
        from bergm_jax.model.taper import DEFAULT_R, Taper

        if self.taper is None and self.taper_terms is None:
            return None
        r: Any = self.taper or DEFAULT_R
        with suppress(ValueError):
            r = float(r)
        terms = [name.strip() for name in (self.taper_terms or "dependent").split(",")]
        return Taper(r, terms=terms[0] if len(terms) == 1 else terms)
