import re
import tracemalloc
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bergm_jax import BergmError, FormulaError, IdentificationError, InputError
from bergm_jax.model.coefficients import build_coefficients
from bergm_jax.model.formula import build_blocks
from bergm_jax.terms import TERMS
from bergm_jax.terms.absent import ABSENT
from bergm_jax.terms.term import parameters
from tests.data import small_network
from tests.terms.networks import BUNDLED, bundled


def blocks(formula, kind="undirected"):
    return [block for _, block in build_blocks(formula, bundled(kind))]


def names(formula, kind="undirected"):
    return [name for block in blocks(formula, kind) for name in block.names]


@pytest.mark.parametrize(
    ("r", "python"),
    [
        ("net ~ edges +\n  degree(1:2)  # a comment", "edges + degree([1, 2])"),
        ("degree(c(0L, 1L))", "degree(range(2))"),
        ("gwesp(fixed=T, .5)", "gwesp(decay=0.5, fixed=True)"),
        ("nodematch(attrname=“g”, TRUE, keep=2)", "nodematch('g', diff=True, levels=2)"),
        ("degrange(from=1, to=Inf, by=NULL)", "degrange(from_=1, to=inf, by=None)"),
        ("nodecov(~`x`^2.0)", "nodecov(~x**2)"),
        ("edgecov(w)", "edgecov('w')"),
    ],
)
def test_r_and_python_spellings_give_the_same_terms(r, python):
    assert names(r) == names(python)


def test_offset_marks_its_terms_and_their_curves():
    plain, fixed, curved = blocks("edges + offset(nodematch('g') + gwesp(0.3))")
    assert (plain.offset, fixed.offset, curved.offset) == (False, True, True)
    assert (fixed.names, curved.curve.names) == (["offset(nodematch.g)"], ["offset(gwesp)", "offset(gwesp.decay)"])


def test_offsets_in_a_series_go_by_name_unless_it_is_numbered():
    offsets = blocks("offset(edges) + offset(triangle)")
    named = pd.Series({"triangle": 0.5, "offset(edges)": -2.0})
    assert build_coefficients(offsets, named).offset.tolist() == [-2, 0.5]
    assert build_coefficients(offsets, pd.Series([0.5, -2.0])).offset.tolist() == [0.5, -2]
    with pytest.raises(InputError, match=r"no offset\(mutual\)"):
        build_coefficients(offsets, pd.Series({"edges": 1.0, "mutual": 2.0}))


def test_operators_keep_what_the_sampler_and_the_prior_need_to_know():
    product, reverse, closing, cost = blocks(
        "nodeocov('x'):nodematch('g') + F(~mutual + gwesp, ~nodematch('h')) + S(~absdiff('x'), ~h == 1)", "directed"
    )
    assert (product.dependent, product.covariate, product.traits.shape) == (False, True, (18, 2))
    assert (reverse.reciprocal, closing.closure, closing.curve.names[0]) == (True, True, 'F(nodematch("h"))~gwesp.OTP')
    assert (cost.dependent, cost.covariate, len(cost.traits)) == (False, True, 18)


@pytest.mark.parametrize("name", ABSENT)
def test_an_r_term_that_we_lack_is_refused_with_the_nearest(name):
    with pytest.raises(FormulaError, match=f"R's {name} is not available. The nearest is {re.escape(ABSENT[name])}"):
        blocks(f"edges + {name}(~anything, at.all)")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("", "at its end"),
        ("edges + + ", "at its end"),
        ("edges triangle", "at character 7"),
        ("edges - triangle", "is not a term"),
        ("trangle", "Did you mean 'triangle'"),
        ("mutual", "for directed networks, and this one is undirected"),
        ("gwidegree(1, TRUE)", "Use gwdegree"),
        ("nodematch(g)", "in quotes"),
        ("nodematch('G')", "Did you mean 'g'"),
        ("nodematch('g', dif=TRUE)", "Did you mean 'diff'"),
        ("nodematch('g', keep=1, levels=2)", "given twice"),
        ("nodecov('g')", "not numeric"),
        ("nodecov(~system('ls'))", "cannot call system"),
        ("nodefactor('g', levels=7)", "1 to 3"),
        ("nodemix('g', levels2=c('a.b'))", "pools cells"),
        ("gwesp(fixed=TRUE)", "give the decay"),
        ("gwdegree(attr='g')", "cannot be estimated"),
        ("altkstar(2)", "use gwdegree"),
        ("absdiff(~100*x, pow=99)", "too large"),
        ("cycle(30)", "at most 7"),
        ("triangle:nodematch('g')", "depends on other ties"),
        ("offset(edges):nodematch('g')", "around the whole"),
        ("offset(edges, -1)", "takes one term"),
        ("F(~edges)", "takes a formula and filter"),
        ("F(~edges, ~triangle)", "one dyad-independent statistic"),
        ("F(~edges, ~nodefactor('g'))", "one dyad-independent statistic"),
        ("S(~edges, ~x > 9)", "picks no node"),
        ("S(~edges, ~h)", "To pick by value"),
        ("S(~edges, (h == 1) ~ (g == 'a'))", "no node in common"),
        ("S(~triangle, (h == 1) ~ (h == 2))", "this one is bipartite"),
    ],
)
def test_a_refusal_names_the_cause(formula, message):
    with pytest.raises(FormulaError, match=message):
        blocks(formula)


def test_a_repeated_statistic_is_refused():
    with pytest.raises(IdentificationError, match="degree2 is in the formula more than once"):
        blocks("degree(1:2) + degree(2:3)")


def test_a_missing_or_undefined_attribute_is_never_a_level():
    network = small_network(3, [(0, 1)], colour=["red", None, "blue"], size=[1, 2, -1])
    with pytest.raises(InputError, match="no value for node 1"):
        build_blocks("nodefactor('colour')", network)
    with pytest.raises(InputError, match="undefined for node 2"):
        build_blocks("nodefactor(~sqrt(size))", network)


@pytest.mark.parametrize(
    "formula",
    [
        "degree(1:1e12)",
        "kstar(1e12)",
        "gwesp(cutoff=1e12) + esp(0:5000)",
        "degree(c(" + "1:9999," * 2000 + "1))",
        "edges(" + "1:9999," * 2000 + ")",
        "nodefactor('g', levels=c(1:9999, '" + "a" * 15000 + "'))",
        "nodefactor('g', levels=ifelse(1:9999 > 0, '" + "a" * 15000 + "', 'b'))",
        "nodefactor('g', levels='a' * 1e9)",
        "degree(0:999, by='x')",
        "sociality:" * 20 + "sociality",
        "nodecov('x')" + "*nodecov('x')" * 60,
        "(" * 5000 + "edges" + ")" * 5000,
        "nodecov(~" + "-" * 5000 + "x)",
        "nodecov(~x" + "*x" * 5000 + ")",
        "S(~" * 20 + "edges" + ", ~TRUE)" * 20,
        "edges + " * 5000,
    ],
    ids=lambda formula: formula[:30],
)
def test_an_outsized_formula_is_refused_in_little_memory(formula):
    network = bundled("undirected")
    tracemalloc.start()
    try:
        with pytest.raises(BergmError):
            build_blocks(formula, network)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


ATOMS = st.sampled_from(
    "0 1 2 3 -1 0.5 7 1e9 1e308 1e-320 Inf -Inf TRUE FALSE NULL LARGEST 'g' 'h' 'x' 'w' 'a' '' 'OSP' 'abs' '021D'"  # noqa: SIM905
    " g h x w . 1:3 c('g','h') c('x','h') ~g ~x ~h==1 g~h .~. (0/0) `+` `~`() `(`()".split()
)
FUNCTIONS = st.sampled_from("c I seq range log exp sd mean scale ifelse pmax round as.numeric max".split())  # noqa: SIM905
OPERATORS = st.sampled_from("+ - * / ^ : ~ == < & | %in% $".split())  # noqa: SIM905
VALUES = st.recursive(
    ATOMS,
    lambda value: st.one_of(
        st.builds("({}{}{})".format, value, OPERATORS, value),
        st.builds("{}{}".format, st.sampled_from("-!~+"), value),
        st.builds("{}({})".format, FUNCTIONS, st.lists(value, max_size=3).map(",".join)),
    ),
    max_leaves=4,
)
USUAL = dict.fromkeys(("attr", "attrs", "by", "same"), "'h'") | dict.fromkeys(("d", "k", "from", "cutoff"), "3")
USUAL |= {"x": "'w'", "fixed": "TRUE", "decay": "1", "lambda": "2"}


@st.composite
def calls(draw):
    """A call that is right but for one or two arguments, so that it gets past the first check."""
    name = draw(st.sampled_from(sorted(TERMS)))
    known = list(parameters(TERMS[name]))
    arguments = {key: USUAL[key] for key in known if key in USUAL and key != "same"}
    arguments |= draw(st.dictionaries(st.sampled_from(known), VALUES, max_size=2)) if known else {}
    return f"{name}({','.join(f'{key}={value}' for key, value in arguments.items())})"


FORMULAS = st.recursive(
    calls(),
    lambda formula: st.one_of(
        st.builds("({}{}{})".format, formula, st.sampled_from("+:*"), formula),
        st.builds("offset({})".format, formula),
        st.builds("S(~{},{})".format, formula, VALUES | st.sampled_from(["~h==1", "(h==1)~(h==2)", "~1:2"])),
        st.builds("F(~{},~{}nodematch('g'){}{})".format, formula, st.sampled_from(["", "!"]), OPERATORS, VALUES),
    ),
    max_leaves=3,
)
TEXT = st.lists(
    ATOMS | OPERATORS | st.sampled_from([*"(),[]='\"`#\\\n", "edges", "F", "S", "offset"]) | st.text(max_size=2)
)


def builds_or_is_refused(formula, kind):
    with suppress(BergmError):
        for block in blocks(formula, kind):
            assert block.names
            assert np.isfinite(np.broadcast_to(block.empty, len(block.names))).all()


@pytest.mark.parametrize("examples", [300, pytest.param(3000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("formulas", [calls(), FORMULAS, TEXT.map("".join)], ids=["calls", "operators", "text"])
def test_any_formula_gives_terms_or_a_refusal(formulas, examples):
    seeded = settings(max_examples=examples, derandomize=True, deadline=None, database=None)
    seeded(given(formulas, st.sampled_from(list(BUNDLED)))(builds_or_is_refused))()
