import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import bergm_jax as bj
from bergm_jax.runtime import checkpoint
from bergm_jax.simulate.simulator import Simulator
from tests.disk import file_size_limit, kept
from tests.interrupting import interrupted
from tests.posteriors import InUmbrellaWindows, exact_model

# A test run in the background would pass on an ignored Ctrl-C.
_COMMAND = "import signal, bergm_jax.cli as c; signal.signal(signal.SIGINT, signal.default_int_handler); c.run()"


@pytest.mark.parametrize(
    "route",
    [
        "simulated",
        "exchange",
        *(pytest.param(x, marks=pytest.mark.slow) for x in ("adjusted", "langevin")),
        "umbrella",
        "nuts",
    ],
)
def test_resumed_fit_has_the_draws_of_an_unbroken_one(route, tmp_path, monkeypatch):
    names = {"exchange": "missing_dyads", "langevin": "missing_dyads", "adjusted": "bipartite_b1star2"}
    model = exact_model(names.get(route, "triangle_clustered_r2"))
    model = bj.Model("edges", bj.datasets.load("flomarriage")) if route == "nuts" else model
    options = {"ess": 200, "method": "auto" if route == "umbrella" else route, "progress": False}
    monkeypatch.setattr(checkpoint, "_WORTH_KEEPING", 0)
    if route == "umbrella":
        model = exact_model("triangle_clustered_r2", InUmbrellaWindows)

    with interrupted():
        model.fit(checkpoint=tmp_path / "run", **options)
    resumed = model.fit(checkpoint=tmp_path / "run", **options)
    unbroken = model.fit(int(resumed.idata["posterior"].attrs["seed"]), **options)
    np.testing.assert_array_equal(resumed.idata["posterior"]["theta"], unbroken.idata["posterior"]["theta"])

    monkeypatch.setattr(Simulator, "_run", lambda *_: pytest.fail("simulated again"))
    assert model.fit(checkpoint=tmp_path / "run", **options).summary().equals(unbroken.summary())


def test_checkpoint_of_another_fit_and_other_files_are_left_alone(tmp_path):
    model = exact_model("triangle_clustered_r2")
    model.fit(1, ess=100, progress=False, checkpoint=tmp_path / "run")
    with pytest.raises(bj.InputError, match="another model"):
        model.fit(2, ess=100, checkpoint=tmp_path / "run")
    (tmp_path / "notes").write_text("my notes " * 100)
    with pytest.raises(bj.InputError, match="cannot serve as a checkpoint"):
        model.fit(1, checkpoint=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "my notes " * 100


def test_refused_fit_leaves_no_checkpoint_in_the_way_of_the_remedy(tmp_path):
    network, path = bj.datasets.load("kapferer"), tmp_path / "run"
    with pytest.raises(bj.DegeneracyError):
        bj.Model("edges + triangle", network).fit(1, progress=False, checkpoint=path)
    assert not path.exists()


def test_checkpoint_that_another_run_holds_is_refused(tmp_path):
    with (
        checkpoint.checkpointing(tmp_path / "run", "another", 1),
        pytest.raises(bj.InputError, match="Another run is using"),
    ):
        exact_model("triangle_clustered_r2").fit(1, checkpoint=tmp_path / "run")


def test_fit_outlives_a_checkpoint_that_cannot_grow(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_WORTH_KEEPING", 0)
    model = exact_model("triangle_clustered_r2")
    with file_size_limit(20_000), pytest.warns(UserWarning, match="checkpoint cannot grow"):
        fit = model.fit(1, ess=100, progress=False, checkpoint=tmp_path / "run")
    assert fit.summary().equals(model.fit(1, ess=100, progress=False).summary())


@pytest.mark.slow
def test_command_resumes_after_a_kill_and_after_ctrl_c(tmp_path):
    formula, out = "edges + gwesp(0.5, fixed=TRUE)", tmp_path / "fit.nc"
    command = [sys.executable, "-c", _COMMAND, "fit", "flomarriage", formula, "--seed", "3", "--ess", "4000"]
    command += ["--method", "exchange", "--out", out]
    path = tmp_path / "fit.nc.checkpoint"
    for stop, status in ((signal.SIGKILL, -9), (signal.SIGINT, 130)):
        before = kept(path)
        run = subprocess.Popen(command)
        while kept(path) <= before and run.poll() is None:
            time.sleep(0.02)
        time.sleep(0.1)
        run.send_signal(stop)
        assert run.wait() == status
        assert not out.exists()
    subprocess.run(command, check=True)
    unbroken = bj.Model(formula, bj.datasets.load("flomarriage")).fit(3, ess=4000, method="exchange", progress=False)
    np.testing.assert_array_equal(bj.load(out).idata["posterior"]["theta"], unbroken.idata["posterior"]["theta"])
    assert not path.exists()
