"""`python -m bergm_jax` is the `bergm-jax` command."""

from bergm_jax.cli import run

run()
