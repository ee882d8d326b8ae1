"""Nearly independent networks at given coefficients."""

import numpy as np

from bergm_jax.errors import ConvergenceError
from bergm_jax.simulate.mixing import settle
from bergm_jax.simulate.simulator import Simulator

# Networks this many autocorrelation times apart are correlated by about 0.05.
SPACING = 1.5


def independent_networks(
    simulator: Simulator, natural: np.ndarray, draws: int, chains: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The excess statistics and the ties of each draw. The chains start at the observed network."""
    trace = settle(simulator, [simulator.start()] * chains, natural, wanted=max(100, 10 * chains))
    if not trace.mixed:
        raise ConvergenceError(
            "The network chain does not mix at these coefficients: it sticks in networks of different kinds."
            " Pass taper=Taper() to Model, or a stronger taper."
        )
    runs = simulator.run(trace.states, natural, int(SPACING * trace.time), -(-draws // chains), keep=True)
    return np.concatenate(runs.excess)[:draws], [ties for chain in runs.ties for ties in chain][:draws]
