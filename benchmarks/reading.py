"""The time and the added peak memory of `read_network` on large edge lists, each in a new process.

python benchmarks/reading.py
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from bergm_jax import read_network


def write(folder: Path, ties: int, is_text: bool) -> None:
    """Ten ties to a node."""
    prefix, nodes = "person " * is_text, ties // 10
    with (folder / "edges.csv").open("w") as file:
        file.write("source,target" + ",weight" * is_text + "\n")
        for tie in range(ties):
            head = (tie // 10 + 1 + 97 * (tie % 10)) % nodes
            file.write(f"{prefix}{tie // 10},{prefix}{head}{',2' * is_text}\n")
    if is_text:
        pd.DataFrame({"id": [f"{prefix}{k}" for k in range(nodes)], "age": 30}).to_csv(
            folder / "nodes.csv", index=False
        )


def read(folder: Path) -> None:
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    is_text = (folder / "nodes.csv").exists()
    options = {"nodes": folder / "nodes.csv", "weights": "ignore"} if is_text else {}
    network = read_network(folder / "edges.csv", directed=True, **options)
    seconds, added = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(f"{network.n_ties:,} ties, {'text' if is_text else 'integer'} ids: {seconds:.2f} s, {added / 1024:.0f} MB")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        read(Path(sys.argv[1]))
    else:
        for ties, is_text in ((10**5, False), (10**5, True), (10**6, False), (10**6, True)):
            with tempfile.TemporaryDirectory() as name:
                write(Path(name), ties, is_text)
                subprocess.run([sys.executable, __file__, name], check=True)
