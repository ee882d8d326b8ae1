"""The `bergm-jax` command. Each subcommand imports the library only when it runs, so that --help is quick."""

import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError

from bergm_jax.cli.fit import fit
from bergm_jax.errors import BergmError

app = App(name="bergm-jax", help="Bayesian exponential random graph models.", result_action="return_value")
app.command(fit)


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for a refusal, 130 after Ctrl-C."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
        try:
            app(arguments, exit_on_error=False)
        except CycloptsError:
            return 2
        except BergmError as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            return 130
    return 0
