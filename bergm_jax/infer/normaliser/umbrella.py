"""Umbrella sampling, for a tapered model whose networks come in kinds that one chain cannot travel between.

A sparse network with a triangle term is the usual case: it has almost no triangles, or one clique that holds them all.
Windows along that statistic each hold a chain near one value, and swap networks with their neighbours. MBAR then
joins them, which weighs the kinds against each other without any chain having to cross.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from jaxtyping import Float

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.normaliser.design import completions
from bergm_jax.infer.normaliser.mbar import Batch, MbarSample
from bergm_jax.model.density import features
from bergm_jax.model.specification import Specification
from bergm_jax.runtime.checkpoint import STEPS_PER_CHECKPOINT, remembered
from bergm_jax.simulate.mixing import Trace, sweep
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import Capacity, State

_RUNS = 2  # rows of windows, grown from opposite ends so that a hidden slow variable shows as disagreement
_SPACING = 1.5  # between windows, in their standard deviations
_MAX_WINDOWS = 200  # past which the taper does not bound the statistic
_NEGLIGIBLE = 1e-6  # the probability that may lie beyond the outer windows
_WIDTH = 0.6  # of a window, against a Poisson count's; wider ones are themselves bimodal around a growing clique
_NARROWEST = _WIDTH / 4  # past which a window is about one move wide, and its chain stands still
_FIRST_WINDOWS = 4, 40  # on each side of the data, to about four sds; and at most, on the way to the floor
# Rounds of tuning that add no window: at least, and before springs are stiffened. Each should halve a window's lag.
_SETTLED, _UNSETTLED = 3, 8
# Between two windows so many levels are watched. With fewer crossings of one, the weights on its two sides are unknown,
# and so is their error.
_LEVELS, _LEAST_CROSSINGS = 4, 4
_ROUNDING = 0.01  # of a statistic that a chain sums in single precision
# A chain has joined others if its mean over twenty times is within so many of their sds plus so many of its own.
# Chance puts it a quarter of an sd off, and another kind of network many.
_JOINED = 1.5, 0.5
_RECORDS, _LEAST_RECORDS = 8, 256  # of a window: between swaps, and in a batch whose autocorrelation can be measured


def umbrella_axis(model: Specification, natural: np.ndarray) -> int:
    """The statistic that drives the split: the dyad-dependent one whose coefficient pulls hardest."""
    eta = np.split(natural, 2)[0]
    for curve in model.mapping.curves:
        eta = eta + np.roll(eta * (curve.counts == 1), np.count_nonzero(curve.counts))
    pull = np.abs(eta) * np.sqrt(np.abs(model.observed) + 1) * np.where(eta > 0, 1, 0.01)
    return int(np.argmax(np.where(model.holdable, pull * (model.dependent + 1e-9), -1)))


def pushed_up(simulator: Simulator, natural: np.ndarray, states: list[State], typical: np.ndarray) -> list[State]:
    """Chains that a spring has drawn far up the umbrella's axis, beyond the data and the `typical` excess."""
    model, pushed = simulator.model, natural.copy()
    reach = np.sqrt(model.units[axis := umbrella_axis(model, natural)] * (np.abs(model.observed[axis]) + 1))
    height, spring = max(typical[axis], 0) + 4 * reach, 1 / (2 * (_WIDTH * reach) ** 2)
    pushed[[axis, axis + len(model.observed)]] = natural[axis] + 2 * spring * height, spring
    return simulator.run(states, pushed, 8 * max(sweep(simulator), 100), 32).states


def is_unimodal(simulator: Simulator, natural: np.ndarray, trace: Trace) -> bool:
    """Whether chains begun at the empty network, and far up the umbrella's axis, all join those in `trace`."""
    model, thin = simulator.model, int(trace.time) + 100
    high = pushed_up(simulator, natural, trace.states[:2], trace.sample.mean(0))
    excess = simulator.run([simulator.sparsest()] * 2 + high, natural, thin, 40).excess[:, 20:, model.holdable]
    sample = trace.sample[:, model.holdable]
    return bool(
        (
            np.abs(excess.mean(1) - sample.mean(0)) <= _JOINED[0] * sample.std(0) + _JOINED[1] * excess.std(1) + 1e-3
        ).all()
    )


class Umbrella:
    """Windows along one statistic. Each pulls it toward a centre with a spring, which is just a stronger taper."""

    def __init__(self, simulator: Simulator, natural: np.ndarray, axis: int) -> None:
        model = simulator.model
        # The more ties there are outside a clique, the more of them a step must skip to find it.
        period = 1 << int(np.clip(np.log2(sweep(simulator) / 16), 4, 9))
        simulator = simulator.focused(period)
        self.simulator, self.axis = simulator, axis
        self.bases = np.tile(natural, (_RUNS, 1))
        self._tau_axis = axis + len(model.observed)
        self._unit = model.units[axis]
        self._floor = model.empty[axis] - model.observed[axis]
        self.thin = 8 * max(sweep(simulator), 100) // period * period
        self._jitter, self._share = np.zeros((_RUNS, _MAX_WINDOWS + 1, len(natural))), _WIDTH
        self._lay_out()

    def _lay_out(self) -> None:
        """Windows from a little above the data to the floor. One row is begun at the data, and one at the floor."""
        self.centres, self.forces = np.zeros(1), self.bases[:1, self.axis].copy()
        self.states = [[self.simulator.start()] for _ in range(_RUNS)]
        self.extend(upward=True, steps=round(_FIRST_WINDOWS[0] * _WIDTH / self._share))
        self.extend(upward=False, steps=_FIRST_WINDOWS[0])
        while self._floor < self.centres[0] and len(self.centres) < _FIRST_WINDOWS[1] * _WIDTH / self._share:
            self.extend(upward=False, steps=1)
        state = self.simulator.sparsest()
        for window, design_point in enumerate(self.design_points()[1]):
            state = self.states[1][window] = self.simulator.run([state], design_point, self.thin, 16).states[0]

    def _width(self, centre: np.ndarray | float) -> np.ndarray:
        return self._share * np.sqrt(self._unit * (np.abs(centre - self._floor) + 2 * self._unit))

    def design_points(self) -> Float[np.ndarray, "runs windows parameters"]:
        design_points = self.bases[:, None] + self._jitter[:, : len(self.centres)]
        springs = 1 / (2 * self._width(self.centres) ** 2)
        design_points[..., self.axis], design_points[..., self._tau_axis] = (
            self.forces + 2 * springs * self.centres,
            springs,
        )
        return design_points

    def extend(self, upward: bool, steps: int) -> None:
        """Add windows at one end, each begun from the networks of the last."""
        end = -1 if upward else 0
        for _ in range(steps):
            if not upward and self._floor < 0 and self.centres[0] <= self._floor:
                return
            if len(self.centres) >= _MAX_WINDOWS:
                raise ConvergenceError(
                    f"The taper is too weak to bound {self.simulator.model.statistic_names[self.axis]}: networks"
                    " far from the observed one keep their weight. Lower the taper's r."
                )
            place, centre = len(self.centres) * upward, self.centres[end]
            self.centres = np.insert(self.centres, place, centre + (2 * upward - 1) * _SPACING * self._width(centre))
            self.forces = np.insert(self.forces, place, self.forces[end])
            grown = self.simulator.run([run[end] for run in self.states], self.design_points()[:, end], self.thin, 16)
            for run, state in zip(self.states, grown.states, strict=True):
                run.insert(place, state)

    def advance(self, rounds: int, stride: int = 1, kept: list[np.ndarray] | None = None) -> Batch:
        """Run each window, swap between neighbours, and repeat. `kept` receives each round's networks."""
        design_points, records, skipped = self.design_points(), max(_RECORDS // stride, 1), max(stride // _RECORDS, 1)
        at_once = max(STEPS_PER_CHECKPOINT // (2 * design_points[..., 0].size * self.thin * _RECORDS), 1) * 2
        pieces = []
        for start in range(0, rounds * skipped, at_once):
            turns = partial(self._turns, design_points, min(at_once, rounds * skipped - start), records, kept)
            self.states, more = remembered(self.simulator.rng, design_points, turns)
            self.simulator.capacity = Capacity.of(self.states[0][0])
            pieces += more
        excess = np.concatenate(pieces[::skipped], axis=2)
        return Batch(
            design_points,
            excess,
            completions(self.simulator, design_points, 2 * self.thin, 8, min(excess.shape[2], 512)),
        )

    def _turns(self, design_points: np.ndarray, count: int, records: int, kept: list | None) -> tuple[list, list]:
        runs, pieces, windows = self.states, [], len(self.centres)
        for turn in range(count):
            starts, thin = [state for run in runs for state in run], self.thin * _RECORDS // records
            states, excess, _ = self.simulator.run(starts, np.concatenate(design_points), thin, records)
            runs = [states[run * windows : (run + 1) * windows] for run in range(_RUNS)]
            pieces.append(excess.reshape(_RUNS, windows, records, -1))
            if kept is not None:
                kept.extend(state.tie_array() for state in states)
            gain = -(np.diff(design_points, axis=1) * np.diff(features(pieces[-1][:, :, -1]), axis=1)).sum(-1)
            for run, lower in np.argwhere(-self.simulator.rng.exponential(size=gain.shape) < gain):
                if lower % 2 == turn % 2:
                    runs[run][lower : lower + 2] = runs[run][lower : lower + 2][::-1]
        return runs, pieces

    @staticmethod
    def kept_rows(mbar: MbarSample) -> np.ndarray:
        """Where the networks that `advance` kept stand in the sample of its batches, in the order kept."""
        shapes = [batch.excess.shape[:3] for batch in mbar.batches]
        parts = np.split(np.arange(len(mbar)), np.cumsum(np.prod(shapes, axis=1))[:-1])
        last = (rows.reshape(shape)[..., _RECORDS - 1 :: _RECORDS] for rows, shape in zip(parts, shapes, strict=True))
        return np.concatenate([np.moveaxis(rows, 2, 0).ravel() for rows in last])

    @property
    def round_size(self) -> int:
        """The networks that all windows record between two swaps."""
        return _RUNS * len(self.centres) * _RECORDS

    def source(self, networks: int, stride: int, kept: list[np.ndarray] | None = None) -> Batch:
        """A `Source`, with `kept` as for `advance`."""
        records = max(networks * _RECORDS // self.round_size, _LEAST_RECORDS)
        return self.advance(records // max(_RECORDS // stride, 1), stride, kept)

    def tune(self, matter: Callable[[MbarSample], np.ndarray]) -> None:
        """Centre the windows, and add more until they cover the natural parameters that `matter`, given an MBAR sample.

        The first rows that it gives are typical, and the statistics off the umbrella's axis are simulated at them.
        The springs are stiffened until chains cross every level between the windows.
        """
        settled = 0
        while True:
            batch = self.advance(12)
            mbar = MbarSample([batch := batch._replace(excess=batch.excess[:, :, 32:])])
            naturals, values = matter(mbar), batch.excess[..., self.axis]
            if settled >= _SETTLED and not self._are_passable(self._uncrossed(values)):
                return
            inside = (self.centres > self._floor) | (self._floor >= 0)
            self.forces += np.where(
                inside, 0.5 * (self.centres - values.mean((0, 2))) / self._width(self.centres) ** 2, 0
            )
            self.bases += 0.7 * (np.resize(naturals[:_RUNS], self.bases.shape) - self.bases)
            settled = 0 if self._widen(mbar, naturals) else settled + 1
            if settled > _UNSETTLED:
                self._narrow()
                settled = 0

    def _uncrossed(self, values: Float[np.ndarray, "runs windows records"]) -> Float[np.ndarray, " levels"]:
        """Levels of the statistic that chains hardly cross. Swaps leave the number of chains above a level as it is."""
        levels = np.linspace(self.centres[:-1], self.centres[1:], _LEVELS, endpoint=False).ravel()
        above = (values > levels[:, None, None, None]).sum(2)
        return levels[np.count_nonzero(np.diff(above), axis=(1, 2)) < _LEAST_CROSSINGS]

    def _are_passable(self, levels: np.ndarray) -> bool:
        """Whether there are networks on both sides of any of these, as far as the data and very stiff springs show."""
        if not len(levels):
            return False
        ends, spring = self.design_points()[0, [0, -1] * 2], 1 / self._unit**2
        ends[:, self.axis], ends[:, self._tau_axis] = 2 * spring * self.centres[[0, -1] * 2], spring
        starts = [self.states[0][0], self.states[0][-1], *[self.simulator.start()] * 2]
        reached = np.append(0, self.simulator.run(starts, ends, self.thin, 16).excess[..., self.axis])
        return bool(((reached.min() + _ROUNDING < levels) & (levels < reached.max() - _ROUNDING)).any())

    def _narrow(self) -> None:
        """Begin again with stiffer springs. Soft ones let chains slip off a barrier to either side, and stay."""
        if self._share <= _NARROWEST:
            name = self.simulator.model.statistic_names[self.axis]
            raise ConvergenceError(
                f"The networks come in kinds that differ in {name}, and not even umbrella windows hold a chain between"
                " them. Lower the taper's r."
            )
        self._share /= 2
        self._lay_out()

    def _widen(self, mbar: MbarSample, naturals: np.ndarray) -> bool:
        weights, values, count = mbar.weights(naturals), mbar.excess[:, self.axis], len(self.centres)
        if weights[:, values > self.centres[-2]].sum(1).max() > _NEGLIGIBLE:
            self.extend(upward=True, steps=max(2, count // 6))
        if weights[:, values < self.centres[1]].sum(1).max() > _NEGLIGIBLE:
            self.extend(upward=False, steps=max(2, count // 6))
        return len(self.centres) > count

    def spread(self, naturals: np.ndarray) -> None:
        """Move each window off the axis, as these posterior draws are, so that the MBAR sample covers them all."""
        moves = naturals - naturals.mean(0)
        self._jitter = 0.6 * moves[self.simulator.rng.integers(len(moves), size=self._jitter.shape[:2])]
        self._jitter[..., len(self.simulator.model.observed) :] = 0
        self.advance(4)
