"""Joining independent runs on one posterior."""

import numpy as np

from bergm_jax.infer.target import Draws


def joined(first: Draws, second: Draws) -> Draws:
    """The chains of `second` after those of `first`. Each run's shared error counts by its share of the draws."""
    runs = first, second
    lengths = np.array([run.variables["theta"].shape[1] for run in runs])
    shared = [
        share**2 / run.shared_ess
        for run, share in zip(runs, lengths / lengths.sum(), strict=True)
        if run.shared_ess is not None
    ]

    def both(one: dict[str, np.ndarray], other: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: np.concatenate([one[name], other[name]], axis=1) for name in one if name in other}

    settings = dict(first.settings)
    if "simulated_networks" in settings:
        settings["simulated_networks"] += second.settings.get("simulated_networks", 0)
    return first._replace(
        variables=both(first.variables, second.variables),
        sample_stats=both(first.sample_stats, second.sample_stats),
        settings=settings,
        shared_ess=1 / np.sum(shared, axis=0) if shared else None,
    )
