"""The statistics of formulas, with one compiled program for many of them."""

import numpy as np

from bergm_jax.model.formula import build_blocks
from bergm_jax.model.statistics import increments


def each_formula(formulas, network):
    """For each formula, its statistics by name."""
    groups = [[block for _, block in build_blocks(formula, network)] for formula in formulas]
    terms = tuple(block.term for blocks in groups for block in blocks)
    sums = iter(increments(terms, network, network.ties).sum(0))
    return [
        {
            name: empty + next(sums)
            for block in blocks
            for name, empty in zip(block.names, np.broadcast_to(block.empty, len(block.names)), strict=True)
        }
        for blocks in groups
    ]


def statistics(formula, network):
    return each_formula([formula], network)[0]
