"""Whatever is in a file, reading it gives a network or a refusal."""

import contextlib
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bergm_jax.errors import BergmError
from bergm_jax.io import read_network, read_networks

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
quick = settings(max_examples=120, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
SAMPLES = {
    "csv": [
        "source,target,weight\na,b,1\nb,c,2\n",
        "1 2\n2 3\n",
        ",a,b,c\na,0,1,NA\nb,1,0,0\nc,0,,0\n",
        "0;1;1\n1;0;0\n",
        "from;to;weight\na;b;1.000\nb;c;0,5\n",
        "network,from,to,type\n1,a,b,Directed\n1,b,c,Undirected\n",
    ],
    "net": [
        '*Vertices 3\n1 "a"\n2 b\n*Arcs :1 x\n1 2 1\n*Edges\n2 3\n*Arcslist\n3 1\n',
        "*Vertices 3 1\n*Matrix\n0 1\n",
        "*Vertices 2\n*Arcs 0\n*Edges 1\n1 2 [1-2]\n",
    ],
    "dl": [
        "dl n=2 nm=2\nlabels:\na b\ndata:\n0 1\n1 0\n0 0\n1 0",
        "dl n=2 format=lowerhalf labels embedded data:\na b\na 0\nb 1 0",
        "dl nr=2 nc=3 format=edgelist2\nrow labels embedded\ndata:\n1 1 2\n!\n2 3",
        "dl n=3 format=nodelist1 diagonal absent data:\n1 2 3",
        "dl n=2 format=nodelist1b data:\n1 2\n0",
        "dl nr=2 nc=2 labels embedded data:\nA b\na 0 1\nb 1 0",
        "dl nr=2 nc=2 data:\n0 1\n1 0",
    ],
}
NODE_TABLES = ["id,age,mode\na,1,1\nb,2.5,2\nc,NA,1\n", "name\na\nb\nc\n", "network,id\n1,a\n1,b\n1,c\n"]
RULES = {"weights": "ignore", "loops": "drop", "repeats": "merge", "unknown": "add", "asymmetry": "either"}
CHOICES = {
    "directed": st.booleans(),
    "bipartite": st.sampled_from([True, False, "mode"]),
    "header": st.booleans(),
    "layout": st.sampled_from(["edges", "matrix"]),
}
OPTIONS = st.tuples(
    st.sampled_from([{}, RULES, RULES | {"weights": 1, "unknown": "drop", "asymmetry": "both"}]),
    st.fixed_dictionaries({}, optional=CHOICES),
).map(lambda parts: parts[0] | parts[1])


@st.composite
def damaged(draw, samples):
    """A sample with a few of its words or separators replaced."""
    pieces = re.findall(r"\w+|\W", draw(st.sampled_from(samples)))
    odd = ["", "", "0", "-1", "9" * 30, "1e999", "nan", "²", "٣", '"', "\n", "\t", "#", "*", "Total"]
    replacement = st.sampled_from(odd) | st.sampled_from(pieces) | st.text(max_size=2)
    for _ in range(draw(st.integers(0, 4))):
        start = draw(st.integers(0, len(pieces)))
        pieces[start : start + draw(st.sampled_from([0, 1, 1, 4, 99]))] = [draw(replacement)]
    return "".join(pieces)


@pytest.mark.parametrize("suffix", SAMPLES)
@quick
@given(data=st.data(), options=OPTIONS)
def test_damaged_network_file_gives_a_simple_graph_or_a_refusal(write, suffix, data, options):
    with contextlib.suppress(BergmError):
        network = read_network(write(data.draw(damaged(SAMPLES[suffix])), f"g.{suffix}"), **options)
        assert (
            len({(i, j) for i, j in network.ties.tolist() if i != j and max(i, j) < network.n_nodes}) == network.n_ties
        )


@quick
@given(ties=damaged(SAMPLES["csv"]), nodes=damaged(NODE_TABLES), options=OPTIONS)
def test_damaged_node_table_or_relation_gives_a_network_or_a_refusal(write, ties, nodes, options):
    ties, nodes = write(ties), write(nodes, "nodes.csv")
    with contextlib.suppress(BergmError):
        read_network(ties, nodes, **options)
    with contextlib.suppress(BergmError):
        read_network([("a", "b"), ("b", "c")], nodes, directed=False, relations={"x": ties})
    with contextlib.suppress(BergmError):
        read_networks(ties, nodes, **options)


@quick
@given(content=st.binary(max_size=40))
def test_any_bytes_give_a_network_or_a_refusal(write, content):
    with contextlib.suppress(BergmError):
        read_network(write(content), directed=True, **RULES)
