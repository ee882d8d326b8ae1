"""Breaking a fit off from outside, through the log that it writes."""

import logging
from contextlib import contextmanager

import pytest


@contextmanager
def interrupted():
    """The fit in this block meets Ctrl-C just as it decides to stop."""

    def press(record):
        if record.getMessage().startswith("stop"):
            raise KeyboardInterrupt

    logger = logging.getLogger("bergm_jax")
    logger.addFilter(press)
    logger.setLevel(logging.INFO)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        logger.removeFilter(press)
        logger.setLevel(logging.NOTSET)
