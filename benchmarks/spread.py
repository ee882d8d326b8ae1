"""Whether posterior means vary over seeds by the reported `mcse_mean`, as they do if the ESS is honest.

    python benchmarks/spread.py [CASE ...]

With s seeds, one coefficient's ratio has a standard error of 1 / √(2s).
"""

from typing import NamedTuple

import cases
import harness
import numpy as np
from harness import Figures

import bergm_jax as bj


class Case(NamedTuple):
    data: str
    formula: str | None  # None for the benchmark model of those data
    seeds: int
    ess: int = 1000
    taper: bj.Taper | None = None


GOODREAU = (
    "edges + nodefactor('Grade') + nodematch('Grade', diff=TRUE) + nodefactor('Race') + nodematch('Race', diff=TRUE)"
    " + nodefactor('Sex') + nodematch('Sex') + gwesp(0.25, fixed=TRUE)"
)
CASES = {
    "kapferer": Case("kapferer", "edges + gwesp(0.5, fixed=TRUE)", 200),
    "kapferer, tapered": Case("kapferer", "edges + triangle", 100, taper=bj.Taper()),
    "london_gang": Case("london_gang", "edges + gwesp(0.5, fixed=TRUE)", 100),
    "lazega": Case("lazega", None, 100),
    "faux_mesa": Case("faux_mesa", None, 20, 4000),
    "faux_mesa, 24 coefficients": Case("faux_mesa", GOODREAU, 30, 400),
    "faux_magnolia": Case("faux_magnolia", None, 20, 4000),
}


def spread(case: Case) -> Figures:
    model = bj.Model(case.formula or cases.gold(case.data)["formula"], cases.ours(case.data), taper=case.taper)
    tables = [model.fit(seed, ess=case.ess, progress=False).summary() for seed in range(case.seeds)]
    means, errors = (np.array([table[column] for table in tables]) for column in ("mean", "mcse_mean"))
    ratios = means.std(0, ddof=1) / np.sqrt((errors**2).mean(0))
    return {"actual/reported": np.sqrt((ratios**2).mean()), "least": ratios.min(), "most": ratios.max()}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("cases", nargs="*", choices=[*CASES, []], default=[])
    for name in parser.parse_args().cases or CASES:
        harness.show({name: spread(CASES[name])})


if __name__ == "__main__":
    main()
