"""Attributes, their levels and expressions of them. Where a test names R, that is R 4.5 with ergm 4.12."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from bergm_jax import FormulaError, InputError, Network
from bergm_jax.model.formula import build_blocks
from bergm_jax.terms.arguments import factor
from bergm_jax.terms.attributes import numeric
from bergm_jax.terms.collation import collation
from bergm_jax.terms.syntax import parse
from bergm_jax.terms.values import evaluate
from bergm_jax.terms.vectors import label
from tests.terms.measure import each_formula


def network_of(ties=(), first_mode=None, relations=None, **attributes):
    return Network(pd.DataFrame(attributes), np.array(ties), np.array([]), False, first_mode, relations or {})


PEOPLE = network_of(
    grade=[7, 10, 9, 7, 10, 8],
    code=["1.1", "1.10", "9", "10", "1.1", "9"],
    edu=pd.Categorical(["mid", "low", "high", "low", "mid", "mid"], ["none", "low", "mid", "high"], ordered=True),
    wave=pd.Categorical([3, 1, 1, 3, 2, 2], [3, 2, 1]),
    smokes=[True, False, True, False, False, True],
    pay=[1e5, np.nan, 5e4, 1e5, 15e4, np.nan],
)


def levels_of(attr, levels="NULL"):
    groups = factor(PEOPLE, evaluate(parse(attr)), evaluate(parse(levels)))
    return groups.levels, groups.codes.tolist()


def test_text_is_sorted_as_in_an_english_locale():
    words = [" ", "_", "-", ".", "(", "+", "<18", "$", "10", "18-64", "7", "a", "A", "á", "à", "a b", "a_b", "ab", "aB"]
    words += ["Ab", "ad", "æ", "af", "e", "é", "É", "o", "ö", "Ö", "ø", "p", "ss", "ß", "st", "Z", "α"]
    assert sorted(sorted(words), key=collation) == words


def test_numbers_print_as_in_r():
    values = [1e5, 150000.0, 1200000.0, 1e-4, 0.0001234, 0.001, 1 / 3, 0.1 + 0.2, -0.0, -np.inf]
    assert " ".join(map(label, values)) == "1e+05 150000 1200000 1e-04 0.0001234 0.001 0.333333333333333 0.3 0 -Inf"


@pytest.mark.parametrize(
    ("attr", "chosen", "levels", "codes"),
    [
        ("'edu'", "NULL", ["low", "mid", "high"], [1, 0, 2, 0, 1, 1]),
        ("'edu'", "-1", ["mid", "high"], [0, -1, 1, -1, 0, 0]),
        ("'wave'", "NULL", ["3", "2", "1"], [0, 2, 2, 0, 1, 1]),
        ("'code'", "NULL", ["1.1", "1.10", "10", "9"], [0, 1, 3, 2, 0, 3]),
        ("'grade'", "c(0, 2)", ["8"], [-1, -1, -1, -1, -1, 0]),
        ("'grade'", "LARGEST", ["10"], [-1, 0, -1, -1, 0, -1]),
        ("'grade'", "SMALLEST", ["8"], [-1, -1, -1, -1, -1, 0]),
        ("'grade'", "~. > 8", ["9", "10"], [-1, 1, 0, -1, 1, -1]),
        ("c('edu', 'smokes')", "NULL", ["low.0", "mid.0", "mid.1", "high.1"], [2, 0, 3, 0, 1, 2]),
        ("COLLAPSE_SMALLEST('grade', 2, 0)", "NULL", ["0", "7", "10"], [1, 2, 0, 1, 2, 0]),
        ("COLLAPSE_SMALLEST('edu', 2, 'else')", "NULL", ["mid", "else"], [0, 1, 1, 1, 0, 0]),
        ("~cut(grade, 2)", "NULL", ["(7,8.5]", "(8.5,10]"], [0, 1, 1, 0, 1, 0]),
        ("~cut(grade, c(7, 9, 10), right=F, include.lowest=T)", "NULL", ["[7,9)", "[9,10]"], [0, 1, 1, 0, 1, 0]),
        ("~factor(grade, c(10, 9, 8, 7), c('b', 'b', 'c', 'a'))", "NULL", ["b", "c", "a"], [2, 0, 0, 2, 0, 1]),
        ("~interaction(smokes, grade > 8)", "2:3", ["TRUE.FALSE", "FALSE.TRUE"], [0, 1, -1, -1, 1, 0]),
        ("~ifelse(is.na(pay), 0, pay)", "I(100000)", ["1e+05"], [0, -1, -1, 0, -1, -1]),
    ],
)
def test_levels_have_r_order(attr, chosen, levels, codes):
    assert levels_of(attr, chosen) == (levels, codes)


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("grade == '7'", [1, 0, 0, 1, 0, 0]),
        ("grade > '8'", [0, 0, 1, 0, 0, 0]),
        ("code == 1.1", [1, 0, 0, 0, 1, 0]),
        ("(grade / 2) %in% c('4', '5')", [0, 1, 0, 0, 1, 1]),
        ("smokes == 'TRUE' & smokes == T", [1, 0, 1, 0, 0, 1]),
        ("as.numeric(edu)", [3, 2, 4, 2, 3, 3]),
        ("as.numeric(code)", [1.1, 1.1, 9, 10, 1.1, 9]),
        ("is.na(pay) | pay > 5e4", [1, 1, 0, 1, 1, 1]),
        ("round(grade / 20, 1)", [0.3, 0.5, 0.4, 0.3, 0.5, 0.4]),
        ("poly(grade, 1) * sqrt(9.5)", [-1.5, 1.5, 0.5, -1.5, 1.5, -0.5]),
    ],
)
def test_expressions_have_r_values(expression, values):
    np.testing.assert_allclose(numeric(PEOPLE, parse(f"~{expression}"))[1].ravel(), values)


def test_categories_compare_in_their_order_and_numbers_among_them_stay_numbers():
    assert numeric(PEOPLE, parse("~cbind(edu >= 'mid', wave)"))[1].T.tolist() == [
        [1, 0, 1, 0, 1, 1],
        [3, 1, 1, 3, 2, 2],
    ]


def test_a_round_number_names_its_level_in_either_notation():
    assert levels_of("~ifelse(is.na(pay), 0, pay)", "c('100000', '1e+05')")[0] == ["1e+05"]


def test_an_attribute_of_one_mode_may_be_blank_on_the_other():
    ties = [(0, 4), (0, 6), (1, 5), (1, 6), (2, 4), (2, 5), (3, 4)]
    blanks = [None] * 4
    network = network_of(
        ties, 4, age=[30, 41, 52, 25, *blanks[1:]], sex=[*"fmfm", *blanks[1:]], kind=[*blanks, "club", "firm", "firm"]
    )
    formula = "b1cov('age') + b1cov(~age - mean(age)) + b1factor('sex') + b2factor('kind') + b1degree(1, by='sex')"
    assert list(each_formula([formula], network)[0].values()) == [271, 12, 3, 4, 0, 1]
    for term in ("b2cov('age')", "nodecov(~log(age))", "b1star(2, 'sex')"):
        with pytest.raises(InputError, match="no value for node 4, 5, 6"):
            build_blocks(term, network)


def test_edgecov_reads_an_edge_attribute_of_a_relation():
    kin = csr_array([[0.0, 1], [1, 0]])
    network = network_of(relations={"kin": kin, "kin.weight": 7.5 * kin, "km": 3 * kin}, x=[1, 2])
    blocks = build_blocks(
        "edgecov(kin) + edgecov(kin, 'weight') + edgecov('kin', 'weight') + edgecov(km, 'far')", network
    )
    found = {block.names[0]: block.term.values[0, 1, 0] for _, block in blocks}
    assert found == {"edgecov.kin": 1, "edgecov.weight": 7.5, "edgecov.kin.weight": 7.5, "edgecov.far": 3}
    with pytest.raises(FormulaError, match="Did you mean 'weight'"):
        build_blocks("edgecov(kin, 'wieght')", network)
