"""A user's own terms."""

import inspect
import re
from collections.abc import Callable
from typing import Any, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bergm_jax.errors import BergmError, FormulaError, InputError, suggest
from bergm_jax.graph import Graph, Lists, Node, padded_size
from bergm_jax.network import Network
from bergm_jax.network.limits import check_by_dyad
from bergm_jax.terms.arguments import check_width
from bergm_jax.terms.term import OPERATORS, TERMS, Block, Entry, Kind, Term

type KindName = Literal["any", "undirected", "directed", "bipartite", "one_mode", "symmetric"]


class Custom(Term):
    """Lets the user's `change` return a scalar, a list or booleans."""

    term: Term

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        return jnp.ravel(jnp.asarray(self.term.change(graph, i, j))).astype(float)


def register_term[T: type[Term]](name: str, *, networks: KindName = "any", closure: bool = False) -> Callable[[T], T]:
    """Decorate a `Term` so that formulas can call it `name`.

    Its `__init__`, if it has one, takes the network and then the formula's arguments. It defines `change`, and
    `statistic(adjacency)`, the definition in NumPy that `check_term` holds `change` to. `names()` is optional.

    Args:
        name: Registering a name again replaces the term. Built-in names are refused.
        networks: The kinds of network for which the term has a meaning.
        closure: Whether it rewards or penalises triangles, so that the sampler should propose to close them.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][\w.]*", name):
        raise InputError(f"Give the term a name of letters and digits, as in @register_term('myterm'); not {name!r}.")
    if name in OPERATORS or (name in TERMS and not is_own(name)):
        raise InputError(f"{name} is a built-in term. Choose another name.")
    kinds = {key.lower(): kind for key, kind in Kind.__members__.items()}
    if not isinstance(networks, str) or networks not in kinds:
        raise InputError(f"networks cannot be {networks!r}. {suggest(networks, kinds)}")

    def register(cls: T) -> T:
        if not (isinstance(cls, type) and issubclass(cls, Term)) or cls.change is Term.change:
            raise InputError(f"{name} must be a subclass of Term with a method change(self, graph, i, j).")
        if not hasattr(cls, "statistic"):
            raise InputError(
                f"{name} needs a method statistic(self, adjacency): its definition in NumPy, from which its value on"
                " the empty network comes and against which check_term tests it."
            )
        TERMS[name] = Entry(_Builder(name, cls, closure), kinds[networks])
        return cls

    return register


def is_own(name: str) -> bool:
    """Whether a user has registered a term of this name."""
    return name in TERMS and isinstance(TERMS[name].build, _Builder)


class _Builder:
    """Makes the term's block, and works out by itself what it can of the rest."""

    def __init__(self, name: str, cls: type[Term], closure: bool) -> None:
        self.name, self.cls, self.closure = name, cls, closure
        own = list(inspect.signature(cls.__init__).parameters.values())[1:]
        self.takes_network = bool(own) and own[0].name == "network"
        network = inspect.Parameter("network", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        self.__signature__ = inspect.Signature([network, *own[self.takes_network :]])

    def __call__(self, network: Network, **arguments: Any) -> Block:
        check_by_dyad(network, "Its method statistic")
        try:
            return self._block(self.cls(*[network] * self.takes_network, **arguments), network)
        except BergmError:
            raise
        except Exception as error:
            reason = str(error).partition("\n")[0]
            raise FormulaError(f"{self.cls.__name__} raised {type(error).__name__}: {reason}") from error

    def _block(self, own: Any, network: Network) -> Block:
        for path, leaf in jax.tree.leaves_with_path(own):
            if not eqx.is_array_like(leaf) or np.result_type(leaf).kind not in "fiub":
                raise FormulaError(
                    f"self{jax.tree_util.keystr(path)} is not an array of numbers. Store codes in place of text, or"
                    " declare the field with equinox.field(static=True)."
                )
            if np.isnan(leaf).any():
                raise InputError(f"self{jax.tree_util.keystr(path)} has missing values. Fill them in.")
        width, dependent = _trace(Custom(own), network)
        check_width(width)
        empty = np.ravel(own.statistic(np.zeros((network.n_nodes,) * 2))).astype(float)
        numbered = [self.name] if width == 1 else [f"{self.name}{k + 1}" for k in range(width)]
        names = list(map(str, own.names())) if hasattr(own, "names") else numbered
        if not 0 < width == len(empty) == len(names):
            raise FormulaError(
                f"change gives {width} values, statistic {len(empty)} and names {len(names)}. They must agree."
            )
        if not np.isfinite(empty).all():
            raise FormulaError("Its statistic is not finite on the network with no ties.")
        closure = self.closure and dependent and network.first_mode is None
        traits = None if dependent else np.arange(network.n_nodes)
        return Block(names, Custom(own), empty, dependent, covariate=not dependent, traits=traits, closure=closure)


def _trace(term: Term, network: Network) -> tuple[int, bool]:
    """How many statistics the term has, and whether its change reads the network."""
    graph = Lists.from_ties(network.ties[:0], padded_size(network.n_nodes), network.directed)
    traced = jax.make_jaxpr(lambda graph, term, i, j: term.change(graph, i, j))(graph, term, np.int32(0), np.int32(1))
    storage = set(map(id, traced.jaxpr.invars[: len(jax.tree.leaves(graph))]))
    return traced.out_avals[0].size, any(id(used) in storage for step in traced.jaxpr.eqns for used in step.invars)
