"""The binary terms of R's ergm 4.12 that are not here, each with the nearest that is."""

ABSENT = {
    "tripercent": "triangle or gwesp",
    "Curve": "gwesp, gwdsp or gwdegree without fixed=TRUE",
    "Parametrise": "gwesp, gwdsp or gwdegree without fixed=TRUE",
    "Parametrize": "gwesp, gwdsp or gwdegree without fixed=TRUE",
    "Exp": "the term without Exp",
    "Log": "the term without Log",
    "I": "the terms written out",
    "Offset": "offset(term, which)",
    "Prod": "an interaction, a:b",
    "Project": "b1dsp or b2dsp",
    "Proj1": "b1dsp",
    "Proj2": "b2dsp",
}
