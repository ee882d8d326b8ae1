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
from bergm_jax.terms.functions import FUNCTIONS
from bergm_jax.terms.syntax import parse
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
        ("nodematch('g', d=T, k=1, lev=2:3)", "nodematch('g', diff=True, levels=[2, 3])"),
        ("nodefactor('g', 2, -1)", "nodefactor('g')"),
        ("nodefactor('g', base=-2)", "nodefactor('g', levels=2)"),
    ],
)
def test_r_and_python_spellings_give_the_same_terms(r, python):
    assert names(r) == names(python)


def test_offset_marks_its_terms_and_their_curves():
    plain, fixed, curved = blocks("edges + offset(nodematch('g') + gwesp(0.3))")
    assert (plain.offset, fixed.offset, curved.offset) == (False, True, True)
    assert (fixed.names, curved.curve.names) == (["offset(nodematch.g)"], ["offset(gwesp)", "offset(gwesp.decay)"])


def test_offset_can_pick_some_of_the_coefficients():
    pieces = blocks("offset(degree(0:3), c(1, 4))")
    assert [block.names for block in pieces] == [["offset(degree0)"], ["degree1", "degree2"], ["offset(degree3)"]]
    assert [block.empty.tolist() for block in pieces] == [[39], [0, 0], [0]]
    assert build_coefficients(pieces, [-1, 5]).eta(np.array([2, 3])).tolist() == [-1, 2, 3, 5]


def test_label_renames_a_curve_and_leaves_the_mark_of_an_offset_outside():
    fixed, curved = blocks("Label(~offset(edges) + gwesp(0.3), 'x')")
    assert (fixed.names, curved.curve.names) == (["offset(x(edges))"], ["x(gwesp)", "x(gwesp.decay)"])


def test_sums_and_symmetrized_terms_keep_an_exact_likelihood_where_there_is_one():
    found = blocks(
        "Sum(0.5 ~ edges, 'a') + Sum('sum' ~ edges + mutual, 'b') + Sum('sum' ~ mutual + ttriple, 'c')"
        " + Symmetrize(~edges + triangle) + Symmetrize(~edges, 'upper')",
        "directed",
    )
    assert [block.dependent for block in found] == [False, True, True, True, True, False]
    assert [block.reciprocal for block in found] == [False, True, False, True, False, False]
    assert [block.closure for block in found] == [False, False, True, False, True, False]


@pytest.mark.parametrize("source", ['f(a=1,b,`c d`="e\\"\\\\")', "`a b`%v%-2L", "g(x,1e+05,150000)"])
def test_an_expression_prints_as_it_is_read(source):
    assert str(parse(source)) == source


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
        ("nodematch('g', difff=TRUE)", "Did you mean 'diff'"),
        ("nodefactor('g', keep=1, levels=2)", "given twice"),
        ("nodemix('g', level=1)", "could be levels or levels2"),
        ("nodecov(function(x) x)", "cannot define a function"),
        ("nodecov(~mean(x, 0.1))", "Too many arguments"),
        ("nodecov(~x == c(1, 2))", "Cannot work out"),
        ("nodecov(~factor(g) > 'a')", "unless it is ordered"),
        ("nodefactor(g ~ h)", "name must be in quotes"),
        ("edgecov(near, 'weight')", "no numeric edge attribute 'weight'"),
        ("diff('x')", "Use absdiff"),
        ("attrcov('h', matrix(1:4, 2))", "must be symmetric"),
        ("attrcov('g', diag(2))", "3 by 3"),
        ("localtriangle(w)", "only 0 and 1"),
        ("transitiveties('g', TRUE)", "no diff=TRUE"),
        ("nodemix('h', levels2=matrix(c('a', 'b', 'c', 'a'), 2))", "symmetric or have NA"),
        ("nodemix('h', levels2=cbind(1, 3))", "a column up to 2"),
        ("mm('h', levels2=matrix('a', 2, 2))", "cannot pool"),
        ("mm('g', levels=1:3 ~ 3:1)", "count the same ties"),
        ("nodecov('g')", "not numeric"),
        ("nodecov(~system('ls'))", "cannot call system"),
        ("nodefactor('g', levels=7)", "1 to 3"),
        ("nodemix('g', levels2=c('a.b'))", "a matrix of 3 by 3"),
        ("gwesp(fixed=TRUE)", "give the decay"),
        ("gwdegree(attr='g')", "cannot be estimated"),
        ("altkstar(0.8)", "at least 1"),
        ("absdiff(~100*x, pow=99)", "too large"),
        ("cycle(30)", "at most 7"),
        ("triangle:nodematch('g')", "depends on other ties"),
        ("offset(edges):nodematch('g')", "around the whole"),
        ("offset(edges, -1)", "with offset="),
        ("offset(gwesp(0.5), 2)", "write fixed=TRUE"),
        ("Sum(list(~edges, ~degree(1:2)), 's')", "equally many statistics"),
        ("Sum(~gwesp, 's')", "curved term"),
        ("Sum(~offset(edges), 's')", "around the whole sum"),
        ("Label(~degree(1:3), c('a', 'b'))", "one for each"),
        ("Symmetrize(~edges)", "for directed networks"),
        ("For(~For(~degree(a + b), a=1), b=1)", "no other For"),
        ("F(~edges)", "It takes: formula, filter"),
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
        "nodecov(~rep(1:9999, 9999))",
        "nodecov(~matrix(0, 9999, 9999))",
        "nodecov(~diag(9999))",
        "nodecov(~poly(x, 9999, raw=TRUE))",
        "nodefactor(~cut(x, 1e9))",
        "nodefactor('g', levels=paste(1:9999, c(NA, '" + "a" * 15000 + "')))",
        "For(~degree(a), a=1:999, b=1:999)",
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
    " g h x w . 1:3 c('g','h') c('x','h') ~g ~x ~h==1 g~h .~. (0/0) `+` `~`() `(`()"
    " NA T diag(2) diag(3)>0 factor(g) ~.>1 'near'".split()
)
NAMES = [*filter(lambda name: name[0].isalpha(), FUNCTIONS), "I", "LARGEST", "COLLAPSE_SMALLEST"]
CALLS = st.integers(0, len(NAMES) - 1).map(lambda k: NAMES[k])  # Hypothesis would print the whole list at every level
OPERATORS = st.sampled_from("+ - * / ^ : ~ == < & | %in% $ %% %>% |> %v%".split())  # noqa: SIM905
VALUES = st.recursive(
    ATOMS,
    lambda value: st.one_of(
        st.builds("({}{}{})".format, value, OPERATORS, value),
        st.builds("{}{}".format, st.sampled_from("-!~+"), value),
        st.builds("{}({})".format, CALLS, st.lists(value, max_size=3).map(",".join)),
    ),
    max_leaves=4,
)
USUAL = dict.fromkeys(("attr", "attrs", "by", "same", "b1attr"), "'h'") | dict.fromkeys(
    ("d", "k", "from", "cutoff"), "3"
)
USUAL |= {"x": "'w'", "fixed": "TRUE", "decay": "1", "lambda": "2", "mat": "diag(2)"}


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
        st.builds("Symmetrize(~{})".format, formula),
        st.builds("{}(~{},{})".format, st.sampled_from(["Label", "Symmetrize", "NodematchFilter"]), formula, VALUES),
        st.builds("offset({},{})".format, formula, VALUES),
        st.builds("For(~{},h={})".format, formula, VALUES),
        st.builds("Sum({}~{},{})".format, VALUES, formula, VALUES | st.just("'s'")),
        st.builds("S(~{},{})".format, formula, VALUES | st.sampled_from(["~h==1", "(h==1)~(h==2)", "~1:2"])),
        st.builds("F(~{},~{}nodematch('g'){}{})".format, formula, st.sampled_from(["", "!"]), OPERATORS, VALUES),
    ),
    max_leaves=3,
)
ATTRIBUTES = st.builds(
    "{}(~{}({}))".format, st.sampled_from(["nodecov", "nodefactor"]), CALLS, st.lists(VALUES, max_size=3).map(",".join)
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
@pytest.mark.parametrize(
    "formulas", [calls(), FORMULAS, ATTRIBUTES, TEXT.map("".join)], ids=["calls", "operators", "attributes", "text"]
)
def test_any_formula_gives_terms_or_a_refusal(formulas, examples):
    seeded = settings(max_examples=examples, derandomize=True, deadline=None, database=None)
    seeded(given(formulas, st.sampled_from(list(BUNDLED)))(builds_or_is_refused))()
