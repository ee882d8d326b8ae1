"""Real data and reference values, which are too large or too restricted to commit. Tests skip without them."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("BERGM_JAX_DATA", Path(__file__).parents[2] / "shared"))
needs_shared = pytest.mark.skipif(not ROOT.is_dir(), reason="the reference data are not present")


def reference(name):
    path = ROOT / "reference" / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else []
