"""Refresh the names and values in the JSON files from R's ergm.

Run `python -m tests.terms.ask_r path/to/Rscript` in a UTF-8 locale.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.terms.networks import surveyed

FILE, MANUAL = (Path(__file__).with_name(name) for name in ("r_values.json", "r_manual.json"))
SCRIPT = r"""
suppressMessages({ library(ergm); library(magrittr) }); icuSetCollate(locale = "en_US")
first <- as.integer(commandArgs(TRUE)[1]); directed <- as.logical(commandArgs(TRUE)[2])
block <- function(name) { m <- unname(as.matrix(read.table(name))); if (first) m[1:first, -(1:first)] else m }
net <- network(block("ties"), directed = directed, bipartite = if (first) first else FALSE)
source("nodes.R")
for (name in c("w", "near")) { assign(name, block(name)); net %n% name <- get(name) }
near <- network(near, directed = directed, bipartite = if (first) first else FALSE)
set.edge.value(near, "strength", unname(as.matrix(read.table("near.strength"))))
for (term in readLines("terms")) {
  s <- tryCatch(suppressWarnings(summary(as.formula(paste("net ~", term)), term.options = list(cache.sp = FALSE))),
                error = function(e) { message(term, ": ", conditionMessage(e)); c(refused = 0) })
  cat(names(s), sprintf("%.15g", s), sep = "\t"); cat("\n")
}
"""


def vector(column):
    """R's code for a column."""
    words = {None: "NA", True: "TRUE", False: "FALSE"}
    values = column.astype(object).where(column.notna(), None).tolist()
    code = f"c({','.join(words[x] if isinstance(x, bool | None) else json.dumps(x) for x in values)})"
    if column.dtype != "category":
        return code
    return f"factor({code}, {vector(column.cat.categories.to_series())}, ordered = {words[column.cat.ordered]})"


def ask(rscript, kind, terms):
    network = surveyed(kind)
    with TemporaryDirectory() as name:
        folder = Path(name)
        np.savetxt(folder / "ties", network.to_adjacency())
        for relation, matrix in network.relations.items():
            np.savetxt(folder / relation, matrix.toarray())
        assignments = (f'net %v% "{name}" <- as.list({vector(column)})\n' for name, column in network.nodes.items())
        (folder / "nodes.R").write_text("".join(assignments))
        (folder / "terms").write_text("\n".join(terms) + "\n")
        (folder / "ask.R").write_text(SCRIPT)
        command = [rscript, "ask.R", str(network.first_mode or 0), str(network.directed).upper()]
        lines = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    for term, line in zip(terms, lines, strict=True):
        names, values = np.reshape(line.split("\t"), (2, -1)).tolist()
        yield {"kind": kind, "term": term, "names": names, "values": [json.loads(value) for value in values]}


if __name__ == "__main__":
    for file in (FILE, MANUAL):
        old = json.loads(file.read_text())
        terms = {case["kind"]: [each["term"] for each in old if each["kind"] == case["kind"]] for case in old}
        cases = [case for kind in terms for case in ask(sys.argv[1], kind, terms[kind])]
        file.write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")
