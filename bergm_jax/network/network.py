"""The immutable network, with its constructors and exports."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bergm_jax.errors import InputError
from bergm_jax.network.assemble import arrange, both_directions, direction
from bergm_jax.network.graphs import list_igraph, list_networkx
from bergm_jax.network.listing import Listing, list_edges, list_matrix
from bergm_jax.network.relations import relation_matrices
from bergm_jax.network.ties import Rules, check_rules, encode, settle

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A binary network with node attributes, unobserved dyads and dyadic covariates.

    Make one with a `from_` constructor or `read_network`. All of them take the keywords of `Rules`.

    >>> Network.from_edges([("a", "b"), ("b", "c")], directed=False)
    Network(undirected, 3 nodes, 2 ties)
    """

    _nodes: pd.DataFrame
    ties: np.ndarray
    """Read-only node positions of shape (m, 2), sorted, with the smaller first when undirected."""
    missing: np.ndarray
    """The unobserved dyads, in the same form."""
    directed: bool
    first_mode: int | None
    """In a bipartite network, the number of nodes of the first mode. They come first."""
    _relations: dict[str, "csr_array"]

    def __post_init__(self) -> None:
        for name in ("ties", "missing"):
            pairs = np.asarray(getattr(self, name), np.int32).reshape(-1, 2)
            pairs = pairs if self.directed else np.sort(pairs, axis=1)
            pairs = pairs[np.argsort(encode(pairs, self.n_nodes), kind="stable")]
            pairs.flags.writeable = False
            object.__setattr__(self, name, pairs)

    @property
    def nodes(self) -> pd.DataFrame:
        """A copy of the attributes, indexed by node id."""
        return self._nodes.copy()

    @property
    def relations(self) -> Mapping[str, "csr_array"]:
        """Copies of the dyadic covariates: (n, n) matrices, symmetric when the network is undirected."""
        return MappingProxyType({name: matrix.copy() for name, matrix in self._relations.items()})

    @property
    def n_nodes(self) -> int:
        return len(self._nodes)

    @property
    def n_ties(self) -> int:
        return len(self.ties)

    @property
    def n_dyads(self) -> int:
        """The number of possible ties, observed or not."""
        if self.first_mode is not None:
            return self.first_mode * (self.n_nodes - self.first_mode)
        return self.n_nodes * (self.n_nodes - 1) // (1 if self.directed else 2)

    def with_ties(self, ties: ArrayLike) -> Self:
        """The same nodes and relations with other ties, given as positions and not checked, and no missing dyads."""
        return replace(self, ties=np.asarray(ties), missing=self.missing[:0])

    @classmethod
    def from_listing(
        cls,
        listing: Listing,
        nodes: Any = None,
        *,
        directed: bool | None = None,
        bipartite: str | bool | None = None,
        relations: Mapping[str, Any] | None = None,
        **rules: Unpack[Rules],
    ) -> Self:
        """The one path by which every constructor and file reader checks its data."""
        check_rules(rules)
        listing, order = arrange(listing, nodes, bipartite, rules)
        directed = direction(listing, directed)
        if directed and listing.directed is False:
            listing = both_directions(listing)
        ties, missing = settle(listing, directed, rules)
        if not isinstance(relations, Mapping | None):
            raise InputError("relations must map names to edge tables or matrices, as in {'kin': table}.")
        matrices = relation_matrices(relations or {}, listing, order, directed)
        return cls(listing.nodes, ties, missing, directed, listing.first_mode, matrices)

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        nodes: Any = None,
        *,
        directed: bool,
        bipartite: str | bool | None = None,
        missing: Any = None,
        relations: Mapping[str, Any] | None = None,
        **rules: Unpack[Rules],
    ) -> Self:
        """From data frames: `edges` and `missing` start with two columns of node ids, and `nodes` with one.

        Nodes keep the order of `nodes`, or else are sorted by id. `bipartite` names the node column that gives the
        mode, or is True if the two columns of `edges` are the modes. `relations` maps names to edge frames or matrices.
        """
        listing = list_edges(edges, missing)
        return cls.from_listing(listing, nodes, directed=directed, bipartite=bipartite, relations=relations, **rules)

    @classmethod
    def from_adjacency(
        cls,
        matrix: Any,
        nodes: Any = None,
        *,
        directed: bool | None = None,
        bipartite: str | bool | None = None,
        relations: Mapping[str, Any] | None = None,
        **rules: Unpack[Rules],
    ) -> Self:
        """From an array, a SciPy sparse matrix or a labelled data frame. NaN marks an unobserved dyad.

        A matrix that is not square, or any with `bipartite=True`, has one mode in its rows and one in its columns.
        """
        listing = list_matrix(matrix, bipartite is True)
        return cls.from_listing(listing, nodes, directed=directed, bipartite=bipartite, relations=relations, **rules)

    @classmethod
    def from_networkx(cls, graph: Any, nodes: Any = None, **options: Any) -> Self:
        """From a NetworkX graph, with its node attributes. The options are those of `from_adjacency`."""
        return cls.from_listing(list_networkx(graph), nodes, **options)

    @classmethod
    def from_igraph(cls, graph: Any, nodes: Any = None, **options: Any) -> Self:
        """From an igraph graph, with its vertex attributes. The options are those of `from_adjacency`."""
        return cls.from_listing(list_igraph(graph), nodes, **options)

    def to_edges(self, *, missing: bool = False) -> pd.DataFrame:
        """The ties, or else the unobserved dyads, as columns `source` and `target` of node ids."""
        tail, head = (self.missing if missing else self.ties).T
        return pd.DataFrame({"source": self._nodes.index[tail], "target": self._nodes.index[head]})

    def to_adjacency(self, *, sparse: bool = False) -> Any:
        """The (n, n) matrix in the order of `nodes`, with NaN for unobserved dyads."""
        pairs = np.concatenate([self.ties, self.missing])
        values = np.repeat([1.0, np.nan], [self.n_ties, len(self.missing)])
        if not self.directed:
            pairs, values = np.concatenate([pairs, pairs[:, ::-1]]), np.tile(values, 2)
        if sparse:
            from scipy.sparse import csr_array

            return csr_array((values, tuple(pairs.T)), shape=(self.n_nodes, self.n_nodes))
        matrix = np.zeros((self.n_nodes, self.n_nodes))
        matrix[tuple(pairs.T)] = values
        return matrix

    def to_networkx(self) -> Any:
        """A NetworkX graph. Modes go in the node attribute `bipartite`; unobserved dyads are edges with `na=True`."""
        import networkx as nx

        graph = nx.DiGraph() if self.directed else nx.Graph()
        nodes = self._nodes if self.first_mode is None else self._nodes.assign(bipartite=self._second().astype(int))
        graph.add_nodes_from(nodes.to_dict("index").items())
        graph.add_edges_from(self.to_edges().itertuples(index=False, name=None))
        graph.add_edges_from(self.to_edges(missing=True).itertuples(index=False, name=None), na=True)
        return graph

    def to_igraph(self) -> Any:
        """An igraph graph. Modes go in `type`, and unobserved dyads are edges with `na=True`.

        Ids go in `name`, or in `node` if an attribute has taken that.
        """
        import igraph

        nodes = self._nodes if self.first_mode is None else self._nodes.assign(type=self._second())
        ids = [str(node) for node in nodes.index]
        attributes = {"node" if "name" in nodes else "name": ids} | nodes.to_dict("list")
        graph = igraph.Graph(self.n_nodes, [*self.ties.tolist(), *self.missing.tolist()], self.directed)
        for name, values in attributes.items():
            graph.vs[name] = values
        if len(self.missing):
            graph.es["na"] = [False] * self.n_ties + [True] * len(self.missing)
        return graph

    def _second(self) -> np.ndarray:
        return np.arange(self.n_nodes) >= (self.first_mode or 0)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Network):
            return NotImplemented
        return (
            (self.directed, self.first_mode) == (other.directed, other.first_mode)
            and np.array_equal(self.ties, other.ties)
            and np.array_equal(self.missing, other.missing)
            and self._nodes.index.equals(other._nodes.index)
            and set(self._nodes) == set(other._nodes)
            and all(_contents(self._nodes[name]) == _contents(other._nodes[name]) for name in self._nodes)
            and self._relations.keys() == other._relations.keys()
            and all((matrix != other._relations[name]).nnz == 0 for name, matrix in self._relations.items())
        )

    def __hash__(self) -> int:
        return hash((self.n_nodes, self.directed, self.first_mode, self.ties.tobytes()))

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        # Pickle and deepcopy would otherwise hand back writeable arrays.
        return type(self), (self._nodes, self.ties, self.missing, self.directed, self.first_mode, self._relations)

    def __repr__(self) -> str:
        if self.first_mode is None:
            text = f"{'directed' if self.directed else 'undirected'}, {self.n_nodes:,} nodes"
        else:
            text = f"bipartite, {self.first_mode:,} + {self.n_nodes - self.first_mode:,} nodes"
        text += f", {self.n_ties:,} tie{'s' * (self.n_ties != 1)}"
        if len(self.missing):
            text += f", {len(self.missing):,} unobserved dyad{'s' * (len(self.missing) != 1)}"
        for title, names in (("attributes", list(self._nodes)), ("relations", list(self._relations))):
            if names:
                text += f"; {title}: {', '.join(names)}"
        return f"Network({text})"


def _contents(column: pd.Series) -> tuple[list[Any], list[Any] | None]:
    """The cells, and the order of the categories, which decides a term's baseline."""
    cells = column.astype(object).where(column.notna(), None).tolist()
    return cells, column.cat.categories.tolist() if column.dtype == "category" else None
