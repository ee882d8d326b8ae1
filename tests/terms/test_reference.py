"""Statistics and names against R's ergm 4.12."""

import json
from collections import defaultdict

import pytest

from bergm_jax import FormulaError
from bergm_jax.model.formula import build_blocks
from tests.data import real_network
from tests.shared import needs_shared, reference
from tests.terms.ask_r import FILE, MANUAL
from tests.terms.measure import each_formula
from tests.terms.networks import BUNDLED, bundled, surveyed

QUICK = "flomarriage", "kapferer", "davis"
CASES = defaultdict(list)
for case in reference("term_statistics"):
    CASES[case["data"], case["directed"]].append(case)


def disagreements(cases, network):
    found = each_formula([case["term"] for case in cases], network)
    return {
        case["term"]: (ours, case)
        for case, ours in zip(cases, found, strict=True)
        if list(ours) != case["names"] or list(ours.values()) != pytest.approx(case["values"], rel=1e-9, abs=1e-9)
    }


@needs_shared
@pytest.mark.parametrize(
    ("data", "directed"), [case if case[0] in QUICK else pytest.param(*case, marks=pytest.mark.slow) for case in CASES]
)
def test_every_reference_case_has_r_names_and_values(data, directed):
    assert not disagreements(CASES[data, directed], real_network(data, directed))


@pytest.mark.parametrize("kind", BUNDLED)
def test_argument_forms_have_r_names_and_values_on_the_bundled_networks(kind):
    cases = [case for case in json.loads(FILE.read_text()) if case["kind"] == kind]
    assert cases
    assert not disagreements(cases, bundled(kind))


# Formulas in the manner of R's manual that are refused, by a word of the formula and what the refusal says.
REFUSED = {"function(": "define a function"} | {
    name: f"R's {name} is not available" for name in ("tripercent", "Log", "Offset", "Proj1")
}
# Those in which R names a factor's levels by their codes, with the labels that stand here.
LABELLED = {
    'nodefactor("edu")': ["mid", "high"],
    'nodefactor(~relevel(factor(Race), ref="White"))': ["Black", "Hisp", "NatAm", "Other"],
    'nodeofactor(~factor(Grade > 9, labels=c("junior","senior")))': ["senior"],
}


def from_manual(kind):
    """The cases that have a value here, under the names that they have here."""
    for case in json.loads(MANUAL.read_text()):
        if labels := LABELLED.get(case["term"]):
            case["names"] = [f"{name[:-1]}{label}" for name, label in zip(case["names"], labels, strict=True)]
        if case["kind"] == kind and not any(word in case["term"] for word in REFUSED):
            yield case


@pytest.mark.slow
@pytest.mark.parametrize("kind", BUNDLED)
def test_formulas_like_those_of_r_manual_have_r_names_and_values(kind):
    cases = list(from_manual(kind))
    assert len(cases) > 30
    assert not disagreements(cases, surveyed(kind))


@pytest.mark.parametrize("kind", BUNDLED)
def test_formulas_like_those_of_r_manual_have_r_names(kind):
    for case in from_manual(kind):
        # A filter compiles a program, which is left to the slow test.
        if not any(word in case["term"] for word in ("F(", "Filter(")):
            blocks = build_blocks(case["term"], surveyed(kind))
            assert [name for _, block in blocks for name in block.names] == case["names"]


@pytest.mark.parametrize("word", REFUSED)
def test_the_other_formulas_of_r_manual_are_refused_by_name(word):
    cases = [case for case in json.loads(MANUAL.read_text()) if word in case["term"]]
    assert cases
    for case in cases:
        with pytest.raises(FormulaError, match=REFUSED[word]):
            build_blocks(case["term"], surveyed(case["kind"]))
