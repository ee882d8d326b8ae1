"""Finding a small network's true distribution, by chains from opposite extremes that must come to agree.

If plain chains stay apart, the model has several phases. Jumps between them are then added, and so are chains that
are annealed, in case the best phase is like none of the starts.
"""

from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from bergm_jax.infer.normaliser.phases.extremes import extreme_networks
from bergm_jax.infer.normaliser.umbrella import pushed_up
from bergm_jax.model.density import features
from bergm_jax.model.specification import Specification
from bergm_jax.simulate.mixing import SLOWEST, sweep
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import State

type Records = Float[np.ndarray, "chains records statistics"]

MAX_DYADS = 50_000  # beyond which a dense start takes too long to melt
RECORDS, BURN = 32, 8  # of one round, and those of them that are dropped
_ROUNDS = 4  # with jumps, each four times as long as the last
_ANNEALED, _HOTTEST = 2, 0.01  # chains, and the share of the parameters that they begin with
_AT_ONCE = 64  # rows
_APART = 1.5  # sds between two chains' means
_STILL = 0.5  # the correlation of successive records, above which a chain is still on its way


class Verdict(NamedTuple):
    """Where the true distribution lies, for one row of parameters."""

    simulator: Simulator
    state: State  # of a chain that is there; or, if that is not sure, of the heaviest
    thin: int  # the steps between its records
    is_sure: bool
    # Whether annealed chains join the one from the observed network, so that only the extremes' phases are in doubt.
    is_home: bool = False


def census(plain: Simulator, natural: Float[np.ndarray, "rows parameters"], blur: float = 0.0) -> list[Verdict]:
    """Chains also agree if each statistic differs by under `blur` of its range over the starts."""
    model = plain.model
    extremes = extreme_networks(model.network, model.constraints)[: 3 if model.constraints.is_dependent else 1]
    starts = [plain.start(), plain.sparsest(), *map(plain.start, extremes)]
    if np.split(natural, 2, axis=1)[1].any():
        # A taper melts the extremes, and may leave a phase between them and the data, such as one clique.
        starts += pushed_up(plain, np.median(natural, axis=0), starts[:1], 0 * model.observed)
    watched = model.holdable if model.holdable.any() else model.shown
    slack = (0.5 * model.units + blur * np.ptp([np.asarray(state.excess) for state in starts], axis=0))[watched]
    verdicts, chains = {}, dict.fromkeys(range(len(natural)), starts)

    def advance(rows: list[int], simulator: Simulator, thin: int, annealed: int) -> Iterator[tuple[int, Records]]:
        paths = np.ones((len(starts) + annealed, RECORDS, 1))
        paths[len(starts) :, : RECORDS // 2, 0] = np.geomspace(_HOTTEST, 1, RECORDS // 2)
        for batch in batched(rows, _AT_ONCE):
            states = [state for row in batch for state in (chains[row] + starts)[: len(paths)]]
            runs = simulator.run(states, np.concatenate(natural[batch, None, None] * paths), thin, RECORDS)
            for place, row in enumerate(batch):
                own = slice(place * len(paths), (place + 1) * len(paths))
                chains[row] = runs.states[own]
                yield row, runs.excess[own, RECORDS // 2 if annealed else BURN :]

    pending, thin, apart = list(chains), max(2 * sweep(plain), 100), []
    while pending:
        unsettled = []
        for row, excess in advance(pending, plain, thin, 0):
            if not (is_settled := _is_settled(excess[..., watched], slack)) and thin * RECORDS < SLOWEST * sweep(plain):
                unsettled.append(row)
            elif is_settled and _agree(excess[..., watched], slack)[0].all():
                verdicts[row] = Verdict(plain, chains.pop(row)[0], thin, True)
            else:
                apart.append(row)
        pending, thin = unsettled, 3 * thin

    jumping = plain.jumping() if apart else plain
    for thin in (max(model.network.n_dyads // 2, 100) * 4**power for power in range(_ROUNDS)):
        for row, excess in advance(apart, jumping, thin, _ANNEALED):
            log_f, agree = (features(excess) @ natural[row]).mean(1), _agree(excess[..., watched], slack)
            entropy = [_most_entropy(model, len(state.tie_array())) for state in chains[row]]
            contenders, best = log_f + entropy >= log_f.max(), int(np.argmax(log_f))
            is_sure = (
                contenders.sum() > 1
                and agree[best, contenders].all()
                and _is_settled(excess[contenders][..., watched], slack)
            )
            verdicts[row] = Verdict(jumping, chains[row][best], thin, is_sure, bool(agree[0, -_ANNEALED:].all()))
        apart = [row for row in apart if not verdicts[row].is_sure]
    return [verdicts[row] for row in range(len(natural))]


def _is_settled(excess: Records, slack: np.ndarray) -> bool:
    """Whether the chains forget one record by the next, as far as they move at all."""
    steps, spread = (np.diff(excess, axis=1) ** 2).mean((0, 1)), excess.var(1).mean(0)
    return bool((steps >= 2 * (1 - _STILL) * (spread - slack**2)).all())


def _agree(excess: Records, slack: np.ndarray) -> Bool[np.ndarray, "chains chains"]:
    means, variances = excess.mean(1), excess.var(1)
    spread = np.sqrt((variances[:, None] + variances) / 2)
    return (np.abs(means[:, None] - means) <= _APART * spread + slack).all(-1)


def _most_entropy(model: Specification, ties: int) -> float:
    """Of a phase with about so many ties; and five nats more, past which its share is under 1%."""
    from scipy.special import betaln

    return 5 - betaln(ties + 1, model.network.n_dyads - ties + 1)
