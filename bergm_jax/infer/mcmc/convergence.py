"""When a run may stop."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.simulate.mixing import effective_size

MAX_R_HAT = 1.01  # as Vehtari and others (2021) advise


def combined_ess(own: np.ndarray, shared: np.ndarray | None) -> np.ndarray:
    """Variances add: that of the draws, and that of the simulations which they share."""
    return own if shared is None else 1 / (1 / own + 1 / shared)


class Diagnosis(NamedTuple):
    ess: np.ndarray
    r_hat: np.ndarray

    @classmethod
    def of(cls, draws: Float[np.ndarray, "chains draws quantities"], shared: np.ndarray | None = None) -> "Diagnosis":
        from arviz_stats.base import array_stats

        # R-hat needs two chains; the halves of one will do.
        split = draws if len(draws) > 1 else np.stack(np.split(draws[0, : draws.shape[1] // 2 * 2], 2))
        with np.errstate(all="ignore"):
            r_hat = array_stats.rhat(split, chain_axis=0, draw_axis=1)
        ess = np.where(np.isfinite(r_hat), effective_size(draws, "bulk"), 1)
        return cls(combined_ess(ess, shared), np.nan_to_num(r_hat, nan=np.inf))

    def is_done(self, ess: float) -> bool:
        return bool(self.ess.min() >= ess and self.r_hat.max() < MAX_R_HAT)
