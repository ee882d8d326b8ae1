import subprocess
import sys


def test_numpyro_factor_works_when_arviz_was_imported_first():
    script = "import arviz, numpyro.distributions, bergm_jax as bj; bj.Exchange; numpyro.factor('y', 1.0)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
