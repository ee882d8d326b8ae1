"""Small games worked out from Butts's definitions, with no code of the package."""

from itertools import product

import numpy as np

STATISTICS = {
    "edges": lambda y: y.sum(),
    "mutual": lambda y: (y * y.T).sum() / 2,
    "ctriple": lambda y: np.trace(y @ y @ y) / 3,
    "ttriple": lambda y: (y @ y * y).sum(),
    "ostar2": lambda y: (y.sum(1) * (y.sum(1) - 1)).sum() / 2,
}
UNDIRECTED = {
    "edges": lambda y: y.sum() / 2,
    "triangle": lambda y: np.trace(y @ y @ y) / 6,
    "kstar2": STATISTICS["ostar2"],
}


class Enumeration:
    """Every network on `n` nodes. Bit d of a network's number says whether dyad d is tied."""

    def __init__(self, n, directed, names):
        self.dyads = [(i, j) for i, j in product(range(n), repeat=2) if i < j or (directed and i > j)]
        self.ties = np.arange(2 ** len(self.dyads))[:, None] >> np.arange(len(self.dyads)) & 1
        matrices = np.zeros((len(self.ties), n, n))
        matrices[:, *np.transpose(self.dyads)] = self.ties
        matrices = matrices if directed else matrices + matrices.swapaxes(1, 2)
        table = STATISTICS if directed else UNDIRECTED
        self.statistics = np.array([[table[name](y) for name in names] for y in matrices])

    def number(self, network):
        return sum(1 << self.dyads.index(tuple(tie)) for tie in network.ties.tolist())

    def tie_list(self, number):
        return np.array(self.dyads)[self.ties[number] == 1]

    def log_weights(self, theta, resolve, size):
        """exp(potential) times the number of prosphoric arrays that resolve to each network."""
        yes = sum(bool(resolve(np.array(choices))) for choices in product((False, True), repeat=size))
        return theta @ self.statistics.T + np.log(np.where(self.ties, yes, 2**size - yes)).sum(1)

    def equilibrium(self, theta, resolve, size):
        logs = self.log_weights(np.asarray(theta), resolve, size)
        weights = np.exp(logs - logs.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)

    def gains(self, theta):
        """What toggling each dyad of each network adds to the potential."""
        potential = self.statistics @ theta
        return (potential[np.arange(len(potential))[:, None] ^ 1 << np.arange(len(self.dyads))].T - potential).T
