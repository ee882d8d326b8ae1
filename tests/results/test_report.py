import os
import shutil
import subprocess

import pytest

import bergm_jax as bj

MARKUP = "<script>document.title='ran'</script><img src=x>$^$"
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
# It looks at the page from a frame, since the page itself allows no script.
INSPECTOR = """<body><iframe src="report.html" width="1100" height="800" onload="
    const page = this.contentDocument;
    document.body.textContent = JSON.stringify({
        drawn: [...page.images].map(image => image.naturalWidth > 500),
        scripts: page.scripts.length,
        ran: page.title == 'ran',
        shown: page.body.innerText.includes('document.title'),
        fits: page.documentElement.scrollWidth <= 1100,
        fetched: this.contentWindow.performance.getEntriesByType('resource').length,
    })"></iframe>"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    network = bj.datasets.load("flomarriage")
    nodes = network.nodes.assign(side=["$a$", f"b{MARKUP}"] * 8).rename(index={"Medici": MARKUP}).reset_index()
    network = bj.Network.from_edges(network.to_edges().replace("Medici", MARKUP), nodes, directed=False)
    fit = bj.Model("edges + nodefactor('side') + triangle", network, taper=bj.Taper()).fit(5, ess=200, progress=False)
    fit.report(path := tmp_path_factory.mktemp("report") / "report.html", seed=1)
    return path


def test_report_has_every_part_and_keeps_names_as_text(page):
    text = page.read_text()
    for part in ("Network", "Coefficients", "Posteriors and chains", "Goodness of fit", "Taper", "Methods"):
        assert f"<h2>{part}</h2>" in text
    for fact in ("16 nodes and 20 ties", "r = 2", "with seed 5", "bergm-jax 0.", "Normal(0, 10)", "&lt;script&gt;"):
        assert fact in text
    assert "<script" not in text


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium")
def test_report_renders_in_a_browser_and_runs_nothing(page):
    (inspector := page.with_name("inspector.html")).write_text(INSPECTOR)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={page.parent / 'profile'}"]
    seen = subprocess.run([*command, inspector.as_uri()], capture_output=True, text=True, timeout=120).stdout
    assert '{"drawn":[true,true,true],"scripts":0,"ran":false,"shown":true,"fits":true,"fetched":0}' in seen
