from pathlib import Path

import pytest

from bergm_jax import InputError
from bergm_jax.cli.terms import terms
from bergm_jax.terms import TERMS
from bergm_jax.terms.absent import ABSENT

MANUAL = Path(__file__).parents[2] / "docs" / "terms.md"


def test_the_term_reference_is_current(capsys):
    terms(markdown=True)
    generated = MANUAL.read_text(encoding="utf-8").partition("bergm-jax terms --markdown -->\n\n")[2]
    assert generated == capsys.readouterr().out, "Replace the end of docs/terms.md with `bergm-jax terms --markdown`."
    assert all(f"`{name}`" in generated for name in (*TERMS, *ABSENT))


def test_the_command_lists_every_term(capsys):
    terms()
    assert set(TERMS) <= set(capsys.readouterr().out.replace(",", " ").split())


def test_a_word_narrows_the_list(capsys):
    terms("degrange")
    shown = capsys.readouterr().out
    assert "(from, to=Inf, by=NULL, homophily=FALSE, levels=NULL)" in shown
    assert "gwesp" not in shown


def test_a_term_that_we_lack_is_answered_with_the_nearest(capsys):
    terms("tripercent")
    assert "triangle or gwesp" in capsys.readouterr().out
    with pytest.raises(InputError, match="Did you mean 'gwesp'"):
        terms("gwespp")
