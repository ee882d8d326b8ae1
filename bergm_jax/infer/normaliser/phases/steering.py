"""The weight of the networks along one statistic, by steered chains (Jarzynski 1997; Hummer and Szabo 2001).

A spring drags the statistic away from the data and back. On the way the chains form whatever raises it most cheaply,
such as a hub or a clique, under any constraint. The work done on the way out understates the weight of what they form,
and that on the way back overstates it, so the two bracket the truth.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.model.density import features, log_sum_exp
from bergm_jax.simulate.mixing import Trace
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import State

BINS = 256
_STAGES, _MOST_STAGES = 32, 512  # of one leg: at the least effort, and where more effort goes to longer ones
_LEG = 2  # autocorrelation times, at the least effort
_GROWTH = 0.3, 0.12  # of the distance from the data, in one leg: before a structure has begun to grow, and after
# The force has fallen below its mean, beyond noise, if that saves so many nats plus this share over the whole way.
_SAVING, _SAVED_SHARE = 6.0, 0.15
_WIDEST = 0.05  # a spring, as a share of that distance. A softer one would not hold a growing hub still.
# A walk may double the ties, as it may before a hub forms, and add so many for each node: enough for two hubs.
_REACH = 2.5
_MAX_LEGS, _IDLE_LEGS = 60, 3  # of a walk; and those in a row that fail to move it, after which it turns
_FURTHEST = 40.0  # sds. A hub begins to grow within about 15, so a force that is still rising here will form none.
_FEW_LEGS = 5  # that cover the data's own phase, to about six sds
_WINDOWS = 1500  # at most, by which records are weighted


class Profile(NamedTuple):
    """Networks in bins along a statistic, in its order. A bin has the weight exp(natural · features + log_weight)."""

    features: Float[np.ndarray, "bins parameters"]
    log_weights: Float[np.ndarray, " bins"]

    def shares(self, natural: Float[np.ndarray, "points parameters"]) -> Float[np.ndarray, "points bins"]:
        logits = natural @ self.features.T + self.log_weights
        return np.exp(np.maximum(logits - log_sum_exp(logits)[:, None], -600))


class Walk(NamedTuple):
    """Out from the data and back, through windows that each have their own η and τ for the steered statistic."""

    windows: Float[np.ndarray, "windows 2"]
    excess: Float[np.ndarray, "2 chains windows statistics"]  # on the way out, and on the way back
    log_z: Float[np.ndarray, "2 windows"]  # against the first window's, by the work of each way
    steps: int  # of all its chains
    has_eased: bool  # whether the force ever fell below its mean, as it does when a structure grows


class Steering(NamedTuple):
    """Steers the statistic `axis`, with all other parameters as in `natural`. `trace` is of chains near the data."""

    simulator: Simulator
    natural: Float[np.ndarray, " parameters"]
    axis: int
    trace: Trace
    least: float = 0.0  # the distance from the data before which a walk does not turn at a whole structure

    @property
    def spread(self) -> float:
        return max(self.trace.sample[:, self.axis].std(), self.simulator.model.units[self.axis])

    @property
    def _places(self) -> list[int]:
        return [self.axis, self.axis + len(self.natural) // 2]

    def _leg(self, states: list[State], windows: np.ndarray, thin: int) -> tuple[list[State], np.ndarray]:
        natural = np.tile(self.natural, (len(windows), 1))
        natural[:, self._places] = windows
        return self.simulator.run(states, natural[None], thin, len(windows))[:2]

    def walk(self, direction: int, effort: int, is_short: bool = False) -> Walk:
        """Each leg pulls with the force that held the last, plus a spring that is stiffened if the chains lag.

        While a structure grows, the force falls below its mean so far. When it is back above, the first structure is
        whole, and the walk turns: further ones would take over at nearly the same coefficients.
        """
        network, spread, stages = self.simulator.model.network, self.spread, min(_STAGES * effort, _MOST_STAGES)
        leg = partial(self._leg, thin=(thin := int(_LEG * effort * self.trace.time / stages) + 20))
        origin = place = self.trace.sample[:, self.axis].mean()
        force, width, idle, cost, is_growing = self.natural[self.axis], spread, 0, 0.0, False
        legs = [np.tile(_window(force, place, width), (stages, 1))]
        states, records = leg(leg(self.trace.states[:2], legs[0])[0], legs[0])
        out, ties, last = [records], len(states[0].tie_array()), slice(-stages // 4, None)
        savings = [0.0]
        while idle < _IDLE_LEGS and len(legs) < (_FEW_LEGS if is_short else _MAX_LEGS):
            stride = direction * (1.5 * spread + _GROWTH[is_growing] * abs(place - origin))
            legs.append(np.linspace(legs[-1][-1], _window(force, place + stride, width), stages + 1)[1:])
            states, records = leg(states, legs[-1])
            out.append(records)
            forces = legs[-1][:, 0] - 2 * legs[-1][:, 1] * records[..., self.axis].mean(0)
            move = records[:, -stages // 16 :, self.axis].mean() - place
            force, place, cost = forces[last].mean(), place + move, cost + forces.mean() * move
            idle = (idle + 1) * (move / stride < 0.1)
            width = min(width * (1.5 if move / stride > 0.6 else 0.7), spread + _WIDEST * abs(place - origin))
            savings.append(saving := cost - forces.mean() * (place - origin))
            is_barren = not is_growing and saving < 0 and abs(place - origin) > _FURTHEST * spread
            is_whole = is_growing and saving < -_SAVING and abs(place - origin) > self.least
            if is_barren or is_whole or abs(len(states[0].tie_array()) - ties) > ties + _REACH * network.n_nodes:
                break
            is_growing = bool(is_growing or saving > _SAVING + _SAVED_SHARE * abs(cost))
        windows = np.concatenate(legs)
        excess = np.stack([np.concatenate(out, axis=1), leg(states, windows[::-1])[1][:, ::-1]])
        pulled, steps = features(excess[..., [self.axis]]), np.diff(windows, axis=0)
        work = np.stack([pulled[0, :, :-1], pulled[1, :, 1:]]) * steps
        log_z = np.pad(work.sum(-1).mean(1).cumsum(1), ((0, 0), (1, 0)))
        return Walk(windows, excess, log_z, excess[..., 0].size * thin, max(savings) > _SAVING)

    def profile(self, walks: list[Walk], ways: list[int]) -> Profile:
        """From the records and the work of the way out (0), the way back (1), or both, whose errors then cancel."""
        windows = np.concatenate([walk.windows for walk in walks])
        log_z = np.concatenate([walk.log_z[ways].mean(0) for walk in walks])
        excess = np.concatenate([walk.excess[ways].reshape(-1, walk.excess.shape[-1]) for walk in walks])
        groups = np.array_split(features(excess[np.argsort(excess[:, self.axis])]), BINS)
        means = np.array([group.mean(0) for group in groups])
        # A record's weight is one over the density with which all windows together give it, as in MBAR.
        stride = 1 + len(windows) // _WINDOWS
        density = log_sum_exp(features(means[:, [self.axis]]) @ windows[::stride].T - log_z[::stride])
        others = np.where(np.isin(np.arange(len(self.natural)), self._places), 0, self.natural)
        return Profile(means, np.log(list(map(len, groups))) - density - means @ others)


def _window(force: float, centre: float, width: float) -> Float[np.ndarray, " 2"]:
    """The η and τ that add a spring about `centre` to a coefficient `force`."""
    return np.array([force + centre / width**2, 1 / (2 * width**2)])
