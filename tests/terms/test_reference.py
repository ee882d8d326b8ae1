"""Statistics and names against R's ergm 4.12."""

import json
from collections import defaultdict

import pytest

from tests.data import real_network
from tests.shared import needs_shared, reference
from tests.terms.ask_r import FILE
from tests.terms.measure import each_formula
from tests.terms.networks import BUNDLED, bundled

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
@pytest.mark.parametrize(("data", "directed"), CASES)
def test_every_reference_case_has_r_names_and_values(data, directed):
    assert not disagreements(CASES[data, directed], real_network(data, directed))


@pytest.mark.parametrize("kind", BUNDLED)
def test_argument_forms_have_r_names_and_values_on_the_bundled_networks(kind):
    cases = [case for case in json.loads(FILE.read_text()) if case["kind"] == kind]
    assert cases
    assert not disagreements(cases, bundled(kind))
