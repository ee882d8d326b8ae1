"""Writes `version_1_formulas.nc`, `version_1_game.nc` and `version_1_formulas.json`. Run it with bergm-jax 0.2.0."""

import json
import runpy
from pathlib import Path

import numpyro.distributions as dist
import xarray as xr

import bergm_jax as bj
from bergm_jax import games

HERE = Path(__file__).parent
shared = runpy.run_path(str(HERE.parents[1] / "terms" / "earlier.py"))


def save(fit, name):
    """With the probabilities of the ties, which depend on every statistic, the offsets and the taper."""
    fit.idata["predictions"] = xr.Dataset({"mean": ("dyad", fit.predict(draws=20)["mean"].to_numpy())})
    fit.save(HERE / name, overwrite=True)


model = bj.Model(
    "edges + nodefactor('edu') + nodematch('place', levels=1:4) + nodefactor(Sex ~ even, levels=LARGEST)"
    " + nodecov(~wealth / 100000) + offset(nodecov(~Grade == '9' | smokes)) + sociality(NULL, 2)",
    shared["network"]("undirected"),
    prior={
        "edges": dist.ImproperUniform(dist.constraints.real, (), ()),
        "nodefactor.edu.low": dist.Normal(1, 0.5),
        "nodefactor.edu.mid": dist.Normal(0, 1).mask(False),
        "nodecov.wealth/100000": dist.StudentT(4, 0, 100),
    },
    offset={'nodecov.Grade=="9"|smokes': 0.3},
    constraints="bd(25) + Dyads(fix=~nodematch('edu', levels=1))",
)
save(model.fit(1, ess=100, chains=2), "version_1_formulas.nc")

game = games.Game("edges + mutual + nodeifactor('edu')", shared["network"]("directed"), control="symphonic")
save(game.fit(1, ess=100, chains=2), "version_1_game.nc")

cases = []
for kind, formulas in shared["FORMULAS"].items():
    for formula in formulas:
        model = bj.Model(formula, shared["network"](kind))
        cases.append([kind, formula, model._given.names, shared["checksums"](model)])
(HERE / "version_1_formulas.json").write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")
