import re
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

from bergm_jax import FormulaError, InputError, Model
from bergm_jax.model.formula import build_blocks
from bergm_jax.terms import Direction, Neighbours, Term, check_term, read, register_term
from tests.terms.measure import each_formula, statistics
from tests.terms.networks import bundled


class Triangles(Term):
    def change(self, graph, i, j):
        return graph.count(Neighbours(i), Neighbours(j))

    def statistic(self, adjacency):
        return np.trace(adjacency @ adjacency @ adjacency) / 6


class Gap(Term):
    gaps: np.ndarray

    def __init__(self, network, attr, scale=1):
        values = network.nodes[attr].to_numpy()
        self.gaps = scale * np.abs(values[:, None] - values)

    def change(self, graph, i, j):
        return read(self.gaps, i, j)

    def statistic(self, adjacency):
        return (adjacency * self.gaps).sum() / 2


class Sinks(Term):
    def change(self, graph, i, j):
        return [-1 * (graph.degree(i) == 0), -1 * (graph.degree(j, Direction.IN) == 0)]

    def statistic(self, adjacency):
        return (adjacency.sum(1) == 0).sum(), (adjacency.sum(0) == 0).sum()

    def names(self):
        return "sinks", "sources"


def test_the_example_in_the_manual_runs():
    manual = (Path(__file__).parents[2] / "docs" / "terms.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], scope := {})
    term = scope["Brokerage"](scope["network"], "priorates")
    assert scope["model"].observed["brokerage"] == term.statistic(scope["network"].to_adjacency()) > 0


def test_a_registered_term_simulates_the_same_networks_as_its_built_in_twin():
    register_term("mine", networks="undirected", closure=True)(Triangles)
    models = [Model(f"edges + {name}", bundled("undirected")) for name in ("mine", "triangle")]
    mine, built_in = (model.simulate([-2, 0.1], 8, seed=1).statistics.to_numpy() for model in models)
    np.testing.assert_array_equal(mine, built_in)


def test_registered_terms_work_inside_operators():
    register_term("mine")(Triangles)
    register_term("gap")(Gap)
    formula = "S(~{0}, ~h == 1) + F(~{0}, ~{1}('x') < 0.25) + {1}('x'):nodematch('g')"
    found = each_formula([formula.format("mine", "gap"), formula.format("triangle", "absdiff")], bundled("undirected"))
    assert list(found[0].values()) == pytest.approx(list(found[1].values()))


def test_dependence_is_read_from_the_code():
    register_term("mine")(Triangles)
    register_term("gap")(Gap)
    blocks = build_blocks("mine + gap('x', scale=2)", bundled("undirected"))
    assert [block.dependent for _, block in blocks] == [True, False]


def test_the_empty_network_and_the_names_come_from_the_term():
    register_term("ends", networks="directed")(Sinks)
    network = bundled("directed").with_ties([(0, 1), (0, 2)])
    assert statistics("ends", network) == {"sinks": 17, "sources": 16}
    assert check_term("ends", network) > 80


def test_the_checker_passes_a_right_term_on_a_bipartite_network():
    register_term("gap")(Gap)
    assert check_term("gap('x')", bundled("bipartite")) > 80


def test_the_checker_names_a_tie_on_which_a_term_is_wrong():
    @register_term("stars")
    class CountsItsOwnTie(Term):
        def change(self, graph, i, j):
            return jnp.maximum(graph.degree(i) + graph.degree(j) - 2, 0)

        def statistic(self, adjacency):
            return (adjacency.sum(0) * (adjacency.sum(0) - 1)).sum() / 2

    with pytest.raises(FormulaError, match=r"position \d+ to \d+ .* change gives \[0.0\] but statistic changes by \["):
        check_term("stars", bundled("undirected"))
    with pytest.raises(InputError, match="built in"):
        check_term("edges", bundled("undirected"))


class Branches(Triangles):
    def change(self, graph, i, j):
        return 1 if graph.has(j, i) else 0


class Misnamed(Triangles):
    def names(self):
        return "a", "b"


class KeepsText(Triangles):
    attr: str


@pytest.mark.parametrize(
    ("cls", "formula", "message"),
    [
        (Branches, "mine", "Branches raised TracerBoolConversionError"),
        (Misnamed, "mine", "change gives 1 values, statistic 1 and names 2"),
        (KeepsText, "mine('g')", "self.attr is not an array of numbers"),
        (Gap, "mine('nope')", "Gap raised KeyError: 'nope'"),
        (Gap, "mine", "It takes: attr, scale"),
        (Triangles, "mine(1)", "no arguments"),
    ],
)
def test_a_faulty_term_is_refused_when_the_model_is_made(cls, formula, message):
    register_term("mine")(cls)
    with pytest.raises(FormulaError, match=message):
        build_blocks(formula, bundled("undirected"))


class Undefined(Term):
    def change(self, graph, i, j):
        return 1


@pytest.mark.parametrize(
    ("name", "options", "cls", "message"),
    [
        ("edges", {}, Triangles, "built-in"),
        ("F", {}, Triangles, "built-in"),
        ("my term", {}, Triangles, "letters and digits"),
        (Triangles, {}, Triangles, "letters and digits"),
        ("mine", {"networks": "undirect"}, Triangles, "Did you mean 'undirected'"),
        ("mine", {}, dict, "subclass of Term"),
        ("mine", {}, Undefined, "needs a method statistic"),
    ],
)
def test_a_bad_registration_is_refused(name, options, cls, message):
    with pytest.raises(InputError, match=message):
        register_term(name, **options)(cls)


def test_registering_again_replaces_the_term():
    register_term("mine", networks="directed")(Sinks)
    with pytest.raises(FormulaError, match="for directed networks"):
        build_blocks("mine", bundled("undirected"))
    register_term("mine")(Triangles)
    assert build_blocks("mine", bundled("undirected"))[0][1].names == ["mine"]
