"""When an exact likelihood is worth using."""

from bergm_jax.model.factorised import Factorised
from bergm_jax.model.specification import Specification

# NUTS takes about 0.3 ms for each row of an exact likelihood's table, and simulation a few seconds and more with each
# coefficient. It is the quicker up to so many rows, or so many for each coefficient, if the table has no more cells.
_MOST_ROWS, _ROWS_PER_COEFFICIENT, _MOST_CELLS = 12_000, 1500, 6_000_000


def cheap_likelihood(model: Specification) -> Factorised | None:
    """The exact likelihood, if there is one that is quicker to sample than a simulated one."""
    if (exact := model.exact_likelihood) is None:
        return None
    most = max(_MOST_ROWS, _ROWS_PER_COEFFICIENT * len(model.names))
    return exact if len(exact.rows()) <= most and exact.alternatives.size <= _MOST_CELLS else None
