"""Refresh the names and values in r_values.json from R's ergm: `python -m tests.terms.ask_r path/to/Rscript`."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.terms.networks import bundled

FILE = Path(__file__).with_name("r_values.json")
SCRIPT = r"""
suppressMessages(library(ergm))
first <- as.integer(commandArgs(TRUE)[1]); directed <- as.logical(commandArgs(TRUE)[2])
block <- function(name) { m <- unname(as.matrix(read.table(name))); if (first) m[1:first, -(1:first)] else m }
net <- network(block("ties"), directed = directed, bipartite = if (first) first else FALSE)
nodes <- read.csv("nodes.csv")
for (name in names(nodes)) net %v% name <- nodes[[name]]
for (name in c("w", "near")) { assign(name, block(name)); net %n% name <- get(name) }
near <- network(near, directed = directed, bipartite = if (first) first else FALSE)
for (term in readLines("terms")) {
  s <- tryCatch(suppressWarnings(summary(as.formula(paste("net ~", term)), term.options = list(cache.sp = FALSE))),
                error = function(e) { message(term, ": ", conditionMessage(e)); c(refused = 0) })
  cat(names(s), sprintf("%.15g", s), sep = "\t"); cat("\n")
}
"""


def ask(rscript, kind, terms):
    network = bundled(kind)
    with TemporaryDirectory() as name:
        folder = Path(name)
        np.savetxt(folder / "ties", network.to_adjacency())
        for relation, matrix in network.relations.items():
            np.savetxt(folder / relation, matrix.toarray())
        network.nodes.to_csv(folder / "nodes.csv", index=False)
        (folder / "terms").write_text("\n".join(terms) + "\n")
        (folder / "ask.R").write_text(SCRIPT)
        command = [rscript, "ask.R", str(network.first_mode or 0), str(network.directed).upper()]
        lines = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    for term, line in zip(terms, lines, strict=True):
        names, values = np.reshape(line.split("\t"), (2, -1)).tolist()
        yield {"kind": kind, "term": term, "names": names, "values": [json.loads(value) for value in values]}


if __name__ == "__main__":
    cases = json.loads(FILE.read_text())
    kinds = dict.fromkeys(case["kind"] for case in cases)
    cases = [new for kind in kinds for new in ask(sys.argv[1], kind, [c["term"] for c in cases if c["kind"] == kind])]
    FILE.write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")
