"""Measuring in a new process, so that imports and compilation count."""

import argparse
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

_STARTED = time.perf_counter()

type Figures = dict[str, Any]


def elapsed() -> float:
    return time.perf_counter() - _STARTED


def megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def least_ess(draws: np.ndarray) -> float:
    """Of draws as (chain, draw, quantity)."""
    from arviz_stats.base import array_stats

    return float(array_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk").min())


def parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def apart(function: Callable[..., Figures], *arguments: Any, limit: float | None = None) -> Figures:
    """`function`, from the running script, in a process of its own. Past `limit` seconds it gives nothing."""
    command = [sys.executable, sys.argv[0], "--job", json.dumps([function.__name__, *arguments])]
    try:
        run = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=limit)
    except subprocess.TimeoutExpired:
        return {}
    return json.loads(run.stdout.splitlines()[-1])


def serve(main: Callable[[], None]) -> None:
    """Run `main`, or the job that `apart` began this process for."""
    if sys.argv[1:2] != ["--job"]:
        return main()
    name, *arguments = json.loads(sys.argv[2])
    return print(json.dumps(main.__globals__[name](*arguments), default=float))


def show(rows: dict[Any, Figures]) -> None:
    import pandas as pd

    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows)))
    print(table.to_string(float_format=lambda x: f"{x:.3g}" if x < 100 else f"{x:.0f}", na_rep=""), "\n", flush=True)
