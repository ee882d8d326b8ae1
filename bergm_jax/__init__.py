"""Bayesian inference for exponential random graph models.

Names are imported on first use, so that the command line can answer --help without loading JAX. `__init__.pyi` lists
them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
