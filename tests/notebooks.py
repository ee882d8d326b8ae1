"""Running a notebook's code without Jupyter."""

import json
from pathlib import Path


def run_notebook(name):
    """The variables that its cells leave behind."""
    notebook, found = json.loads((Path(__file__).parents[1] / "notebooks" / f"{name}.ipynb").read_text()), {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), found)
    return found
