import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import bergm_jax as bj

ROOT = Path(__file__).parents[1]


def test_api_reference_is_current_and_has_every_public_name():
    page = runpy.run_path(ROOT / "docs" / "write_api.py")["page"]()
    assert page == (ROOT / "docs" / "api.md").read_text("utf-8"), "Run python docs/write_api.py > docs/api.md."
    assert all(f"### `{name}`" in page or f"`bergm_jax.{name}`" in page for name in bj.__all__)


def test_links_between_pages_lead_to_files_and_headings():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, heading in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if heading else [""]
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], page.name


@pytest.mark.slow
def test_tutorial_runs_and_says_what_it_finds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(
        "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL)), names
    )
    assert np.exp(names["fit"].summary().loc["nodematch.group", "mean"]) == pytest.approx(8, abs=1)
    assert np.prod(names["closure"].summary().iloc[-1][["2.5%", "97.5%"]]) < 0
    assert (tmp_path / "monks.html").exists()
