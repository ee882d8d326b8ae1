import pytest

import bergm_jax as bj
from tests.data import small_network

TEAMS = small_network(9, [(0, 1), (1, 2), (3, 4), (2, 3), (0, 5), (5, 6)], team=list("aaabbbbcc"))


def test_a_level_without_ties_is_said_to_be_no_finding_in_print_and_in_a_saved_fit(tmp_path):
    fit = bj.Model("edges + nodefactor('team')", TEAMS).fit(1, ess=100, progress=False)
    fit.save(tmp_path / "fit.nc")
    assert fit.notes == bj.load(tmp_path / "fit.nc").notes
    assert fit.notes[0].startswith("The data bound nodefactor.team.c on one side only")
    assert repr(fit).endswith(fit.notes[0])


def test_an_empty_baseline_leaves_all_the_levels_unbounded():
    fit = bj.Model("edges + nodefactor('team', levels=1:2)", TEAMS).fit(1, ess=100, progress=False)
    assert fit.notes[0].startswith("The data bound edges, nodefactor.team.a and nodefactor.team.b on one side only")


def test_a_posterior_that_the_complete_network_cuts_off_says_so():
    (note,) = bj.Model("edges + triangle", bj.datasets.load("flomarriage")).fit(1, ess=100, progress=False).notes
    assert note.startswith("Another phase cuts the posterior of triangle off")
    assert 450 < int(note.split("triangle is about ")[1].split(",")[0]) <= 560


def test_a_sound_model_has_no_notes():
    model = bj.Model("edges + gwesp(0.5, fixed=TRUE)", bj.datasets.load("flomarriage"))
    assert model.fit(1, ess=100, progress=False).notes == []


@pytest.mark.slow
def test_a_multilevel_fit_has_both_kinds_of_note():
    florence = bj.datasets.load("flomarriage")
    other = small_network(16, florence.ties, lone=(florence.to_adjacency().sum(0) == 0))
    model = bj.MultilevelModel("edges + nodefactor('lone') + triangle", {"a": other, "b": other}, varying=None)
    bound, cut = model.fit(1, ess=100, progress=False).notes
    assert "nodefactor.lone.TRUE on one side only" in bound
    assert cut.startswith("Network a: Another phase cuts the posterior of triangle off")


def test_a_multilevel_fit_names_a_lone_network_that_is_cut_off():
    networks = {"large": bj.datasets.load("flomarriage"), "tiny": small_network(4, [(0, 1), (1, 2)])}
    (note,) = bj.MultilevelModel("edges + triangle", networks, varying="edges").fit(1, ess=100, progress=False).notes
    assert note.startswith("Network large: Another phase cuts")
    assert note.endswith("A taper removes the cut.")
