"""`Game`: actors who choose ties, and whose equilibrium is an ERGM."""

from typing import Any, Self

import numpy as np
import pandas as pd

from bergm_jax.api.fitting import Fittable
from bergm_jax.api.model import Model
from bergm_jax.errors import FormulaError
from bergm_jax.games.dynamics import best_response, logistic_choice
from bergm_jax.games.fit import GameFit
from bergm_jax.games.match import Match, Stakes
from bergm_jax.games.prosphoric import Board
from bergm_jax.games.rules import Control, Rule, as_rule
from bergm_jax.games.stability import Maxima, Stability, anneal, stability
from bergm_jax.games.trajectory import Trajectory, moment
from bergm_jax.games.utilities import Utility, as_utility
from bergm_jax.infer.draws import Draws
from bergm_jax.infer.problem import Problem, Request
from bergm_jax.model.specification import Specification
from bergm_jax.model.taper import Taper
from bergm_jax.network import Network
from bergm_jax.options import generator, whole
from bergm_jax.results.description import Description


class Game(Fittable[GameFit]):
    """A potential game on the nodes of a network. A `theta` holds the utilities' coefficients, in order or by name.

    `fit` gives the posterior of the utilities, if the network is in equilibrium.

    Args:
        utility: A sum such as `games.edges() + games.reciprocity()`, or its potential as a formula: "edges + mutual".
        network: The observed network.
        control: "unilateral", "epibolic" (either of two), "symphonic" (both of two), `k_of_l(k, l)` or a `Rule`.
        controllers: A function from a dyad's two node ids to the ids of its controllers, or an (l, n, n) array of
            their positions. By default they are the sender and then the receiver.
        prior: As for `Model`, but on the utilities.
        taper: As for `Model`. It serves the fit alone, and is no part of anyone's utility.
    """

    def __init__(
        self,
        utility: Utility | str,
        network: Network,
        *,
        control: Control,
        controllers: Any = None,
        prior: Any = None,
        taper: Taper | None = None,
    ) -> None:
        self._board = Board(network, as_rule(control), controllers)
        self._formula = as_utility(utility).potential(network)
        self._potential = Specification(self._formula, network)
        if any(block.offset for block in self._potential.blocks):
            raise FormulaError(
                "A utility has no offset() terms: a game's only offset is the one that its rule implies."
            )
        offset = self.rule.offset or None
        equilibrium = self._formula if offset is None else f"{self._formula.strip()} + offset(edges)"
        self._model = Model(equilibrium, network, prior=prior, taper=taper, offset=offset)

    @property
    def formula(self) -> str:
        """The potential, as an ERGM formula."""
        return self._formula

    @property
    def names(self) -> list[str]:
        return list(self._potential.names)

    @property
    def network(self) -> Network:
        return self._board.network

    @property
    def rule(self) -> Rule:
        return self._board.rule

    @property
    def model(self) -> Model:
        """The equilibrium: the potential, with the rule's offset on the number of ties."""
        return self._model

    @property
    def controllers(self) -> np.ndarray:
        """The (l, n, n) positions of each dyad's controllers, and -1 where there is no dyad."""
        return self._board.square(self._board.controllers, -1)

    def resolve(self, prosphoric: np.ndarray) -> Network:
        """The network that the rule makes of an (l, n, n) array of choices."""
        return self._board.resolve(self._board.profiles(prosphoric))

    def potential(self, theta: Any, network: Network | None = None) -> float:
        """The potential of `network`, by default the observed one."""
        stakes = self._stakes(theta)
        return float(stakes.eta @ stakes.statistics(self._board.ties(network)))

    def payoffs(self, theta: Any, network: Network | None = None) -> pd.Series:
        """Each actor's utility: the part of the potential that would go with the ties which the actor controls."""
        stakes, ties, actors = self._stakes(theta), self._board.ties(network), self.network.nodes.index
        rest = [stakes.statistics(ties & (self._board.controllers != actor).all(0)) for actor in range(len(actors))]
        return pd.Series((stakes.statistics(ties) - rest) @ stakes.eta, actors, name="payoff")

    def play(
        self, theta: Any, duration: float = 10.0, seed: int | None = None, *, rates: Any = 1.0, start: Any = None
    ) -> Trajectory:
        """Logistic choice in continuous time.

        An actor reconsiders each tie that it controls at its own rate: `rates` is one number, one for each actor in
        order or by id, or the name of a node attribute. `start` is a network or a prosphoric array, by default the
        observed network.
        """
        duration = moment(duration, "duration")
        return logistic_choice(self._match(theta, start, seed), self._board.rates(rates), duration)

    def best_response(self, theta: Any, seed: int | None = None, *, rates: Any = 1.0, start: Any = None) -> Trajectory:
        """`play` without noise, until the network is stable. An actor who is indifferent leaves a tie as it is."""
        return best_response(self._match(theta, start, seed), self._board.rates(rates))

    def stability(self, theta: Any, network: Network | None = None) -> Stability:
        """Whether `network`, by default the observed one, has no single tie that its controllers would change."""
        return stability(self._stakes(theta), self._board.ties(network))

    def stochastically_stable(
        self, theta: Any, seed: int | None = None, *, runs: int = 100, sweeps: int = 200
    ) -> Maxima:
        """The networks of highest potential, on which play settles as its noise vanishes.

        They are sought by so many annealing `runs`, each of which visits every dyad about `sweeps` times.
        """
        runs, sweeps = whole(runs, "runs", 1, 1_000_000), whole(sweeps, "sweeps", 1, 1_000_000)
        return anneal(self._stakes(theta), runs, sweeps, generator(seed))

    def problem(self, request: Request) -> Problem:
        self._model.stated.check_identified()  # none is dropped, since a counterfactual may need any utility
        return self._model.problem(request)

    def fit_of(self, draws: Draws) -> GameFit:
        return GameFit(self, draws)

    def description(self) -> Description:
        own = self._model.description().arguments
        arguments: dict[str, Any] = {
            "formula": self.formula,
            "rule": {"name": self.rule.name, "table": self.rule.table},
        }
        arguments["controllers"] = self.controllers if self._board.has_own_controllers else None
        return Description("Game", arguments | {name: own[name] for name in ("network", "prior", "taper")})

    @classmethod
    def from_arguments(cls, arguments: dict[str, Any]) -> Self:
        return cls(arguments.pop("formula"), control=Rule.from_table(**arguments.pop("rule")), **arguments)

    def parts(self) -> list[Model]:
        return [self._model]

    def _stakes(self, theta: Any) -> Stakes:
        return Stakes(self._potential, self._potential.mapping.eta(self._potential.coefficients(theta)), self._board)

    def _match(self, theta: Any, start: Any, seed: int | None) -> Match:
        board, rng = self._board, generator(seed)
        is_array = isinstance(start, np.ndarray | list)
        return Match(
            self._stakes(theta), board.profiles(start) if is_array else board.behind(board.ties(start), rng), rng
        )

    def __repr__(self) -> str:
        return f"Game({self.formula!r}, {self.network!r}, control={self.rule!r})"
