import pytest

from bergm_jax.terms import TERMS


@pytest.fixture(autouse=True)
def forget_registered_terms():
    built_in = set(TERMS)
    yield
    for name in set(TERMS) - built_in:
        del TERMS[name]
