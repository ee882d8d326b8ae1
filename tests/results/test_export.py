import json

import numpy as np
import pandas as pd
import pytest

import bergm_jax as bj

NAMES = ["=1+1", "a|b<i>*c*", r"50%_\input{x}&$", "007"]
TABLE = pd.DataFrame({"mean": [-1.5, 2, np.inf, np.nan]}, pd.Index(NAMES, name="term"))


def written(tmp_path, suffix):
    bj.export(TABLE, tmp_path / f"table.{suffix}")
    return (tmp_path / f"table.{suffix}").read_text()


def test_csv_keeps_a_name_from_running_as_a_formula_and_leaves_numbers_alone(tmp_path):
    assert written(tmp_path, "csv").splitlines()[:2] == ["term,mean", "'=1+1,-1.5"]


def test_markdown_and_latex_escape_names(tmp_path):
    markdown, latex = written(tmp_path, "md"), written(tmp_path, "tex")
    assert r"a\|b\<i\>\*c\*" in markdown
    assert r"50\%\_\textbackslash{}input\{x\}\&\$" in latex
    assert "007" in markdown
    assert "007" in latex


def test_json_is_strict(tmp_path):
    rows = json.loads(written(tmp_path, "json"), parse_constant=pytest.fail)
    assert rows == [{"term": name, "mean": mean} for name, mean in zip(NAMES, [-1.5, 2, None, None], strict=True)]


def test_unknown_format_is_refused(tmp_path):
    with pytest.raises(bj.InputError, match=r"\.csv, \.md"):
        bj.export(TABLE, tmp_path / "table.doc")
