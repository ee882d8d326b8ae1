import os
import subprocess
import sys

import pytest

from bergm_jax.cli import main


def test_fits_a_bundled_network(capsys):
    assert main(["fit", "flomarriage", "edges + triangle", "--taper", "2", "--seed", "1"]) == 0
    printed = capsys.readouterr()
    assert "triangle" in printed.out
    assert "kurtosis" in printed.out
    assert "ESS" in printed.err


def test_fits_the_users_files(tmp_path, capsys):
    (tmp_path / "edges.csv").write_text("from;to\na;b\nb;c\nc;d\n")
    (tmp_path / "nodes.csv").write_text("id,team\na,x\nb,x\nc,y\nd,y\ne,y\n")
    files = [str(tmp_path / "edges.csv"), "edges + nodematch('team')", "--nodes", str(tmp_path / "nodes.csv")]
    assert main(["fit", *files, "--undirected", "--no-progress", "--ess", "200"]) == 0
    assert "nodematch.team" in capsys.readouterr().out
    assert main(["fit", *files]) == 2
    assert "--undirected" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["flomariage", "edges"], "Did you mean 'flomarriage'"),
        (["absent.csv", "edges"], "absent.csv"),
        (["flomarriage", "edges + triangel"], "Did you mean 'triangle'"),
        (["flomarriage", "edges", "--directed"], "is bundled"),
        (["flomarriage", "triangle", "--taper", "strong"], "estimate"),
        (["flomarriage", "edges + offset(triangle)", "--offset", "-inf"], "impossible"),
        (["flomarriage", "edges", "--constraints", "bd(maxout=2)"], "has degree"),
    ],
)
def test_refusal_is_one_message_and_status_2(arguments, message, capsys):
    assert main(["fit", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_help_does_not_load_the_library():
    script = (
        "import sys; from bergm_jax.cli import main; main(['fit', '--help']); print({'jax', 'pandas'} & {*sys.modules})"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "--taper" in printed
    assert printed.strip().endswith("set()")


def test_output_that_cannot_encode_a_name_still_gets_the_table(tmp_path):
    (tmp_path / "edges.csv").write_text("from,to\na,b\nb,c\n")
    (tmp_path / "nodes.csv").write_text("id,λ\na,1\nb,2\nc,4\n", encoding="utf-8")
    command = [sys.executable, "-m", "bergm_jax", "describe", "edges.csv", "--nodes", "nodes.csv", "--undirected"]
    run = subprocess.run(
        [*command, "--table", "t.csv"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert run.returncode == 0
    assert b"\\u03bb" in run.stdout
    assert "λ" in (tmp_path / "t.csv").read_text("utf-8")
