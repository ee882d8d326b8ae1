"""Other phases of a model: kinds of network, such as the near-complete ones, that a chain from the data never visits.

They are part of Z all the same, so the likelihood is smaller wherever they weigh. `mean_field` and `extremes` bound the
weight of those that differ from the data throughout, `steering` measures those that begin as one hub or cluster,
`walls` keeps the chains out of those, `search` does as much of all that as a posterior needs, and `weights` is
the result as samplers use it.
"""
