import os
import tempfile

import matplotlib
import matplotlib.pyplot as plt
import pytest

matplotlib.use("Agg")


def pytest_configure(config):
    """Compiling is much of a run's time, so its workers and their subprocesses share what they compile."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        config.add_cleanup((folder := tempfile.TemporaryDirectory()).cleanup)
        os.environ.update(JAX_COMPILATION_CACHE_DIR=folder.name, JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0.1")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")
