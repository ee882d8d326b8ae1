"""Each term's statistic from its definition, in NumPy and NetworkX. Nothing here shares code with the package."""

from collections import Counter
from functools import cached_property
from itertools import combinations

import networkx as nx
import numpy as np
from scipy.special import comb

TRIADS = "003 012 102 021D 021U 021C 111D 111U 030T 030C 201 120D 120U 120C 210 300".split(" ")  # noqa: SIM905


class Net:
    """`a` is the adjacency matrix, symmetric without direction, and `ties` has each tie once."""

    def __init__(self, network, a):
        self.network, self.a, self.n, self.directed = network, a, len(a), network.directed
        self.g, self.h, self.x = (np.array(network.nodes[name].tolist()) for name in "ghx")
        self.w, self.near = (network.relations[name].toarray() for name in ("w", "near"))
        self.dyads = 1 - np.eye(self.n) if self.directed else np.triu(np.ones_like(a), 1)
        self.ties, self.first = a * self.dyads, np.arange(self.n) < (network.first_mode or 0)
        self.out, self.into = a.sum(1), a.sum(0)
        self.gap = self.x[:, None] - self.x

    def over_ties(self, values):
        return (self.ties * values).sum()

    def keep(self, allowed):
        return Net(self.network, self.a * allowed)

    def among(self, nodes):
        return self.keep(np.outer(nodes, nodes))

    def alike(self, values):
        return self.keep(same(values))

    def degrees(self, prefix):
        return {"i": self.into, "b1": self.out[self.first], "b2": self.out[~self.first]}.get(prefix, self.out)

    def of(self, prefix, values):
        return {"b1": values[self.first], "b2": values[~self.first]}.get(prefix, values)

    def partners(self, kind):
        a, both = self.a, self.a * self.a.T
        return {"OTP": a @ a, "ITP": (a @ a).T, "OSP": a @ a.T, "ISP": a.T @ a, "RTP": both @ both}[kind]

    def shared(self, over, kind="OTP"):
        modes = {"b1d": np.outer(self.first, self.first), "b2d": np.outer(~self.first, ~self.first)}
        return self.partners(kind)[self.dyads * {"e": self.a, "d": 1, "n": 1 - self.a, **modes}[over] > 0]

    @cached_property
    def graph(self):
        return nx.from_numpy_array(self.a, create_using=nx.DiGraph if self.directed else nx.Graph)

    @cached_property
    def census(self):
        if self.directed:
            return nx.triadic_census(self.graph)
        census = nx.triadic_census(self.graph.to_directed())
        return [census[kind] for kind in ("003", "102", "201", "300")]

    def triads(self, *kinds):
        return sum(self.census[kind] for kind in kinds)

    def cycles(self, lengths, semi=False):
        found = Counter(map(len, nx.simple_cycles(self.graph.to_undirected() if semi else self.graph, max(lengths))))
        return [found[length] for length in lengths]

    def trails(self, kind):
        """Walks p, u, v, q along three distinct ties."""
        arcs, count = {(int(u), int(v)) for u, v in np.argwhere(self.a)}, 0
        identity = tuple if self.directed else frozenset
        for u, v in arcs:
            first = [arc for arc in arcs if arc[kind[0] == "R"] == u]
            last = [arc for arc in arcs if arc[kind[2] == "L"] == v]
            count += sum(len(set(map(identity, (p, (u, v), q)))) == 3 for p in first for q in last)
        return count / (1 if self.directed else 2)

    def transitive(self):
        return (self.a * (self.a @ self.a)).sum()

    def cyclic(self):
        return np.trace(self.a @ self.a @ self.a) / 3

    def triangles(self):
        return self.transitive() + self.cyclic() if self.directed else self.cyclic() / 2


def same(values):
    return values[:, None] == values


def geometric(counts, decay):
    return np.exp(decay) * (1 - (1 - np.exp(-decay)) ** counts).sum()


def tally(counts, wanted):
    return [(counts == k).sum() for k in wanted]


def at_ends(y, prefix, values):
    tail, head = y.over_ties(values[:, None]), y.over_ties(values)
    return {"o": tail, "b1": tail, "i": head, "b2": head, "": tail + head}[prefix]


def mixing(y, rows, columns, cells):
    both_ways = not y.directed and not y.first.any()
    counted = [(y.a if both_ways else y.ties)[np.ix_(rows == a, columns == b)].sum() for a, b in cells]
    return [n / (2 if both_ways and a == b else 1) for n, (a, b) in zip(counted, cells, strict=True)]


def matching_paths(y, prefix, alpha=1, beta=1, centres=True):
    own = y.first == (prefix == "b1")
    a, g = y.a[own] * centres, y.g[own]
    if beta == 1:
        return sum((a[i] @ a[j]) ** alpha for i, j in combinations(range(len(g)), 2) if g[i] == g[j])
    return (a * ((same(g) - np.eye(len(g))) @ a) ** beta).sum() / 2


def dyad_states(y):
    upward, downward, w = np.triu(y.a), np.triu(y.a.T), np.triu(y.w)
    return [(w * state).sum() for state in (upward * downward, upward * (1 - downward), downward * (1 - upward))]


def neighbourhoods(y, prefix, values):
    """For each node at that end of a tie, the values of its neighbours."""
    rows = {"i": y.a.T, "b1": y.a[y.first], "b2": y.a[~y.first], "": y.a + y.a.T}.get(prefix, y.a)
    return [values[row > 0] for row in rows if row.any()]


def ranges(y, prefix):
    return sum(map(np.ptp, neighbourhoods(y, prefix, y.x)))


def distinct(y, prefix):
    return sum(len(set(seen) - {"a"}) for seen in neighbourhoods(y, prefix, y.g))


def leaves(y, prefix, centre, level):
    """For each centre of one level of `h`, the number of its neighbours of one level of `h`."""
    return y.a[np.ix_((y.first == (prefix == "b1")) & (y.h == centre), y.h == level)].sum(1)


def two_stars(y, prefix, centre):
    ones, twos = leaves(y, prefix, centre, 1), leaves(y, prefix, centre, 2)
    return comb(ones, 2).sum(), ones @ twos, comb(twos, 2).sum()


def triangles_of(a):
    return np.trace(a @ a @ a) / 6


def degree_products(y):
    return y.over_ties(np.outer(y.out, y.out))


EVERY_KIND = {
    "edges": lambda y: y.over_ties(1),
    "density": lambda y: y.over_ties(1) / (y.first.sum() * (~y.first).sum() or y.dyads.sum()),
    "meandeg": lambda y: y.out.mean(),
    "isolates": lambda y: (y.out + y.into == 0).sum(),
    "nodematch('g')": lambda y: y.over_ties(same(y.g)),
    "nodematch('g', diff=TRUE)": lambda y: [y.among(y.g == level).over_ties(1) for level in "abc"],
    "absdiff('x') + absdiff('x', 2) + absdiff('x', 0.5)": lambda y: [y.over_ties(abs(y.gap) ** p) for p in (1, 2, 0.5)],
    "smalldiff('x', 0.1)": lambda y: y.over_ties(abs(y.gap) <= 0.1),
    "absdiffcat('x')": lambda y: [y.over_ties(np.isclose(abs(y.gap), k / 10)) for k in (1, 2, 3, 4)],
    "edgecov('w')": lambda y: y.over_ties(y.w),
    "hamming('near')": lambda y: (y.dyads * (y.a != y.near)).sum(),
    "nodecov('x')": lambda y: at_ends(y, "", y.x),
    "nodefactor('g')": lambda y: [at_ends(y, "", y.g == level) for level in "bc"],
    "nodemix('h', levels2=-2)": lambda y: mixing(
        y, y.h, y.h, [(1, 1), (1, 2), (2, 2)] if y.directed or y.first.any() else [(1, 1), (2, 2)]
    ),
    "mm(g~h, levels2=3:4)": lambda y: mixing(y, y.g, y.h, [("c", 1), ("a", 2)]),
    "nodecov('x'):nodematch('h')": lambda y: y.over_ties((y.x[:, None] + y.x) * same(y.h)),
    "twopath": lambda y: ((y.a @ y.a) * y.dyads).sum(),
    "dsp(0:2)": lambda y: tally(y.shared("d"), range(3)),
    "F(~gwdsp(0.5, TRUE), ~absdiff('x') < 0.25)": lambda y: geometric(y.keep(abs(y.gap) < 0.25).shared("d"), 0.5),
    "attrcov('h', matrix(c(1, -2, -2, 0.5), 2))": lambda y: y.over_ties(
        np.array([[1, -2], [-2, 0.5]])[y.h - 1][:, y.h - 1]
    ),
    "Sum(list(2 ~ isolates, cbind(1, -1) ~ edges + dsp(0)), 's')": lambda y: (
        2 * (y.out + y.into == 0).sum() + y.over_ties(1) - (y.shared("d") == 0).sum()
    ),
    "S(~isolates, ~g != 'b')": lambda y: (lambda z: (z.out + z.into == 0)[y.g != "b"].sum())(y.among(y.g != "b")),
}
ONE_MODE = {
    "triangle": Net.triangles,
    "triangle('h', diff=TRUE)": lambda y: [y.among(y.h == level).triangles() for level in (1, 2)],
    "transitiveties": lambda y: (y.shared("e") > 0).sum(),
    "cyclicalties('h')": lambda y: (y.alike(y.h).shared("e", "ITP") > 0).sum(),
    "esp(0:2)": lambda y: tally(y.shared("e"), range(3)),
    "nsp(0:1)": lambda y: tally(y.shared("n"), range(2)),
    "gwesp(0.7, fixed=TRUE)": lambda y: geometric(y.shared("e"), 0.7),
    "S(~triangle('h'), ~x > 0)": lambda y: y.among(y.x > 0).alike(y.h).triangles(),
    "S(~b2star(2), (h == 2) ~ (h == 1))": lambda y: comb(y.a[np.ix_(y.h == 2, y.h == 1)].sum(0), 2).sum(),
}
SYMMETRIC = {
    "altkstar(2, fixed=TRUE)": lambda y: sum((-0.5) ** (k - 2) * comb(y.out, k).sum() for k in range(2, y.n)),
    "altkstar(0.8, fixed=TRUE)": lambda y: sum((-1.25) ** (k - 2) * comb(y.out, k).sum() for k in range(2, y.n)),
    # The scales are those of the two ties on which the terms are built, whose ends have the degrees 1, 2, 1 and 2.
    "degcrossprod + degcor": lambda y: [degree_products(y) / 4, (degree_products(y) / 2 - 1.5**2) / 0.25],
    "concurrentties": lambda y: (y.out - 1)[y.out > 0].sum(),
    "isolatededges": lambda y: y.among(y.out == 1).over_ties(1),
    "threetrail": lambda y: y.trails("RRR"),
    "dyadcov('w')": lambda y: y.over_ties(y.w),
    "sociality(nodes=1:3)": lambda y: y.out[:3],
}
UNDIRECTED = {
    "triadcensus(0:3)": lambda y: y.census,
    "localtriangle('near')": lambda y: y.keep(y.near).triangles(),
    "sociality('h', nodes=1:2)": lambda y: y.alike(y.h).out[:2],
    "balance + opentriad": lambda y: [y.triads(1, 3), y.triads(2)],
    "cycle(3:6)": lambda y: y.cycles((3, 4, 5, 6)),
    "gwnsp(2, fixed=TRUE)": lambda y: geometric(y.shared("n"), 2),
}
DIRECTED = {
    "mutual + asymmetric": lambda y: [y.over_ties(y.a.T) / 2, y.over_ties(1 - y.a.T)],
    "mutual(by='h')": lambda y: [y.over_ties(y.a.T * (y.h == level)) for level in (1, 2)],
    "dyadcov('w')": dyad_states,
    "diff('x') + diff('x', 0) + diff('x', 3, 'h-t', 'negonly')": lambda y: [
        y.over_ties(values) for values in (y.gap, np.sign(y.gap), np.minimum(-y.gap, 0) ** 3)
    ],
    "sender(nodes=1:2) + receiver(nodes=1:2)": lambda y: [*y.out[:2], *y.into[:2]],
    "simmelianties": lambda y: (y.a * y.a.T * (y.partners("RTP") > 0)).sum(),
    "nodecovrange('x')": lambda y: ranges(y, "i") + ranges(y, "o"),
    "nodefactordistinct('g', -1)": lambda y: distinct(y, ""),
    "Symmetrize(~edges + triangle('h'))": lambda y: (lambda a: [a.sum() / 2, triangles_of(a * same(y.h))])(
        np.maximum(y.a, y.a.T)
    ),
    "Symmetrize(~degree(1), 'strong')": lambda y: ((y.a * y.a.T).sum(1) == 1).sum(),
    "Symmetrize(~triangle, 'lower')": lambda y: triangles_of(np.tril(y.a) + np.tril(y.a).T),
    "m2star": lambda y: (y.out * y.into).sum() - y.over_ties(y.a.T),
    "ttriple + ctriple": lambda y: [y.transitive(), y.cyclic()],
    "triadcensus(0:15)": lambda y: [y.census[kind] for kind in TRIADS],
    "balance + simmelian + nearsimmelian": lambda y: [y.triads("102", "300"), y.triads("300"), y.triads("210")],
    "transitive": lambda y: y.triads("030T", "120D", "120U", "300"),
    "intransitive": lambda y: y.triads("111D", "201", "111U", "021C", "030C"),
    "threetrail": lambda y: [y.trails(kind) for kind in ("RRR", "RRL", "LRR", "LRL")],
    "cycle(2:5)": lambda y: y.cycles((2, 3, 4, 5)),
    "cycle(4, semi=TRUE)": lambda y: y.cycles((4,), semi=True),
    "S(~F(~b1dsp(1), ~!nodematch('g')), (h == 1) ~ (h == 2))": lambda y: (lambda a: np.triu(a @ a.T == 1, 1).sum())(
        (y.a * ~same(y.g))[np.ix_(y.h == 1, y.h == 2)]
    ),
}
for kind in ("ITP", "OSP", "ISP", "RTP"):
    DIRECTED[f"gwnsp(0.7, fixed=TRUE, type='{kind}')"] = lambda y, k=kind: geometric(y.shared("n", k), 0.7)
BIPARTITE = {
    "cycle(c(4, 6))": lambda y: y.cycles((4, 6)),
    "b1sociality(nodes=1:2) + b2sociality(nodes=1:2)": lambda y: [*y.degrees("b1")[:2], *y.degrees("b2")[:2]],
    "b1nodematch('g', alpha=0.5, byb2attr='h')": lambda y: [
        matching_paths(y, "b1", alpha=0.5, centres=y.h == level) for level in (1, 2)
    ],
    "coincidence(c(1, 10))": lambda y: [y.a[31] @ y.a[32], y.a[34] @ y.a[35]],
    "b2nodematch('g', beta=0.5)": lambda y: matching_paths(y, "b2", beta=0.5),
}


def by_ends(p):
    """The families that have a variant for each prefix."""
    node = "node" * (p in "io") + p
    families = {
        f"{p}degree(0:2)": lambda y: tally(y.degrees(p), range(3)),
        f"{p}degree(1, by='h')": lambda y: [(y.degrees(p)[y.of(p, y.h) == k] == 1).sum() for k in (1, 2)],
        f"{p}degrange(1, 3, by='h', homophily=TRUE)": lambda y: sum(tally(y.alike(y.h).degrees(p), (1, 2))),
        f"{p or 'k'}star(2:3)": lambda y: [comb(y.degrees(p), k).sum() for k in (2, 3)],
        f"gw{p}degree(0.7, fixed=TRUE)": lambda y: geometric(y.degrees(p), 0.7),
        f"{node}covrange('x')": lambda y: ranges(y, p),
        f"{node}factordistinct('g', -1)": lambda y: distinct(y, p),
    }
    if p:
        families[f"{node}cov('x')"] = lambda y: at_ends(y, p, y.x)
        families[f"{node}factor('h')"] = lambda y: at_ends(y, p, y.h == 2)
    if p not in ("i", "o"):
        families[f"{p}concurrent"] = lambda y: (y.degrees(p) >= 2).sum()
    if p not in ("b1", "b2"):
        return families | {f"{p}degree1.5": lambda y: (y.degrees(p) ** 1.5).sum()}
    return families | {
        f"{p}starmix(2, 'h', diff=FALSE)": lambda y: [sum(two_stars(y, p, centre)[::2]) for centre in (1, 2)],
        f"{p}twostar('h', levels2=c(1, 4))": lambda y: [two_stars(y, p, 1)[0], two_stars(y, p, 2)[1]],
        f"{p}mindegree(3)": lambda y: (y.degrees(p) >= 3).sum(),
        f"{p}dsp(0:2)": lambda y: tally(y.shared(p + "d"), range(3)),
        f"gw{p}dsp(0.7, fixed=TRUE)": lambda y: geometric(y.shared(p + "d"), 0.7),
    }


DEFINITIONS = {
    "undirected": EVERY_KIND | ONE_MODE | SYMMETRIC | UNDIRECTED | by_ends(""),
    "directed": EVERY_KIND | ONE_MODE | DIRECTED | by_ends("i") | by_ends("o"),
    "bipartite": EVERY_KIND | SYMMETRIC | BIPARTITE | by_ends("b1") | by_ends("b2"),
}
