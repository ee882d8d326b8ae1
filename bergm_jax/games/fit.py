"""The posterior of a game's utilities."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bergm_jax.api.fit import Fit
from bergm_jax.errors import InputError
from bergm_jax.games.counterfactual import Counterfactual, Scenario, altered, contrast
from bergm_jax.games.rules import Control, as_rule
from bergm_jax.infer.draws import Draws
from bergm_jax.infer.predict.drawing import Phase, check_phase
from bergm_jax.options import generator, whole
from bergm_jax.results.report import Contents

if TYPE_CHECKING:
    from bergm_jax.games.game import Game


class GameFit(Fit):
    """A `Fit` whose coefficients are utilities: the rule's share of the density is not in them."""

    def __init__(self, game: "Game", draws: Draws) -> None:
        super().__init__(game.model, draws, game)
        self.game = game

    def counterfactual(
        self,
        seed: int | None = None,
        *,
        control: Control | None = None,
        utility: Mapping[str, Any] | None = None,
        draws: int = 200,
        networks: int = 10,
        phase: Phase = "all",
    ) -> Counterfactual:
        """The equilibrium under another rule, other utilities, or both.

        `utility` maps a coefficient's name to its new value, or to a function of its posterior draws. For each of
        so many `draws`, so many `networks` are simulated with the change and as many without. `phase` is as for
        `Model.simulate`.
        """
        rng, game = generator(seed), self.game
        check_phase(phase)
        if self.specification.tau.any():
            raise InputError(
                "A taper holds networks near the observed one, so a tapered fit says nothing about other equilibria."
                " Fit the game without the taper, with gwesp or gwdegree in place of the terms that needed it."
            )
        if control is None and utility is None:
            raise InputError('Say what differs: control="symphonic", say, or utility={"mutual": 0}.')
        theta = self._thinned(draws)[0]
        rule = game.rule if control is None else as_rule(control)
        scenarios = Scenario(theta, game.rule), Scenario(altered(theta, game.names, utility), rule)
        return contrast(game._potential, *scenarios, whole(networks, "networks", 2, 1000), rng, phase)

    def _contents(self, seed: int | None) -> Contents:
        sentence = f"Its coefficients are the actors' utilities, under {self.game.rule.name} control of the ties."
        return super()._contents(seed)._replace(sentence=sentence)

    def _title(self) -> str:
        return f"Utilities of {self.game.formula.strip()} under {self.game.rule.name} control (method: {self.method})"

    @property
    def notes(self) -> list[str]:
        notes = super().notes
        if offset := self.game.rule.offset:
            notes.append(f"An ERGM's edges coefficient is this utility plus the rule's offset, {offset:.4g}.")
        return notes
