"""The triad census by sparse products (Moody 1998). NetworkX's takes seconds for each network."""

import math

import numpy as np
import pandas as pd

from bergm_jax.gof.stack import Stack

# A connected triad is a two-path and the dyad that joins its ends, each asymmetric (> or <), mutual (=) or null (0).
# The number says in how many ways one triad can be read so.
_CONNECTED = {
    "021D": ("<>", "0", 2),
    "021U": ("><", "0", 2),
    "021C": (">>", "0", 1),
    "111D": (">=", "0", 1),
    "111U": ("=>", "0", 1),
    "030T": (">>", ">", 1),
    "030C": (">>", "<", 3),
    "201": ("==", "0", 2),
    "120D": ("<>", "=", 2),
    "120U": ("><", "=", 2),
    "120C": (">>", "=", 1),
    "210": ("==", ">", 1),
    "300": ("==", "=", 6),
}
_UNDIRECTED = {"003": 0, "102": 1, "201": 2, "300": 3}


def triad_census(stack: Stack) -> pd.DataFrame:
    """Davis and Leinhardt's 16 types, or the triads by their number of ties if the network is undirected."""
    mutual = stack.arcs * stack.arcs.T
    dyads = {"=": mutual, ">": stack.arcs - mutual, "<": (stack.arcs - mutual).T.tocsr()}
    either = stack.arcs + dyads["<"]
    paths = {path: dyads[path[0]] @ dyads[path[1]] for path in {path for path, _, _ in _CONNECTED.values()}}

    def readings(path: str, closing: str) -> np.ndarray:
        if closing == "0":
            return paths[path].sum(1) - paths[path].diagonal() - (paths[path] * either).sum(1)
        return (paths[path] * dyads[closing]).sum(1)

    connected = {name: stack.total(readings(*shape)) // ways for name, (*shape, ways) in _CONNECTED.items()}

    def alone(count: np.ndarray, digit: int) -> np.ndarray:
        """Each dyad lies in n − 2 triads, and the digits of a type count its mutual and asymmetric dyads."""
        return count * (stack.n_nodes - 2) - sum(int(name[digit]) * found for name, found in connected.items())

    census = {"012": alone(stack.total(dyads[">"].sum(1)), 1), "102": alone(stack.total(mutual.sum(1)) // 2, 0)}
    census |= connected
    table = pd.DataFrame({"003": math.comb(stack.n_nodes, 3) - sum(census.values()), **census})
    return table if stack.directed else table[list(_UNDIRECTED)].rename(columns=_UNDIRECTED)
