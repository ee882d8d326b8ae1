"""Formulas whose meaning or names changed after version 0.2, on networks that show it."""

import dataclasses
import runpy
from pathlib import Path

import numpy as np
import pandas as pd

FORMULAS = {
    "undirected": [
        "nodefactor('edu') + nodefactor('num') + nodefactor('place') + nodefactor(c('edu', 'Sex'), levels=1:2)",
        "nodematch('edu', levels=1) + nodematch('even', levels=LARGEST) + degree(1, 'even', levels=-LARGEST)",
        "nodefactor('Race', base=2, levels=1) + nodemix('Sex', base=0) + nodemix('edu', 2, levels2=1)",
        "nodecov(~Grade == '9' | smokes) + nodecov(~Grade != '9' & smokes) + nodecov(~Grade %in% c('7') | smokes)",
        "nodecov(~place < 'ost') + nodecov(~edu > 'high') + nodecov(~digits < '8') + nodecov(~as.numeric(digits))",
        "nodefactor(Sex ~ edu) + nodefactor(c('smokes', 'Grade'), levels='TRUE.7')",
        "sociality(NULL, 2:3) + transitiveties('edu', 1)",
        "mm(edu ~ even, levels=-LARGEST) + mm('Race', levels=1:2 ~ 2:3)",
        "S(~sociality, c(5, 3, 1)) + S(~nodefactor('edu') + gwesp, smokes ~ smokes)",
        "F(~offset(edges) + nodefactor('edu'), ~nodematch('edu', levels=2)) + nodefactor('digits'):nodecov('wealth')",
        "gwesp(0.0001, fixed=TRUE) + nodecov(~wealth / 2L) + edgecov(w)",
    ],
    "directed": ["mutual('edu', NULL, TRUE, 2) + mutual(by='digits') + sender(2, 3) + threetrail(2)"],
    "bipartite": [
        "b1sociality(2) + b1nodematch('edu', FALSE, 0.5) + b2nodematch('Sex', byb1attr='edu')",
        "nodemix('even', b1levels=LARGEST, b2levels=-LARGEST) + b2factor('even', levels=LARGEST)",
        "S(~edges, 1:5 ~ 1:4) + S(~edges, smokes ~ wealth > mean(wealth))",
    ],
}


def network(kind):
    surveyed = runpy.run_path(str(Path(__file__).with_name("networks.py")))["surveyed"](kind)
    k = np.arange(surveyed.n_nodes)
    nodes = surveyed.nodes.drop(columns=["g", "h", "x", "code", "age", "role", "sector"]).assign(
        even=np.array(list("pqr"))[k % 3],
        num=pd.Categorical(np.array([10, 2, 33])[k // 2 % 3], [33, 2, 10]),
        digits=pd.Categorical(np.array(["7", "10", "8"])[k // 3 % 3], ["8", "7", "10"]),
    )
    return dataclasses.replace(surveyed, _nodes=nodes, _relations={"w": surveyed.relations["w"]})


def checksums(model):
    """For each statistic, a weighted sum of its changes over all dyads."""
    changes = model.change_statistics()
    return (np.sin(np.arange(len(changes))) @ changes).to_dict()
