"""The `bergm-jax` command. Each subcommand imports the library only when it runs, so that --help is quick."""

import os
import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError

from bergm_jax.cli import batch, fit, networks, saved, terms
from bergm_jax.errors import BergmError

app = App(
    name="bergm-jax",
    help="Bayesian exponential random graph models.",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for _place, _command in enumerate(
    [
        networks.describe,
        fit.fit,
        networks.simulate,
        saved.gof,
        saved.compare,
        saved.report,
        batch.multilevel,
        terms.terms,
    ]
):
    app.command(_command, sort_key=_place)  # type: ignore[call-overload]


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status, which is 2 for a refusal."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
        try:
            app(arguments, exit_on_error=False)
        except CycloptsError:
            return 2
        except BergmError as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
    return 0


def run() -> None:
    os.environ["MPLBACKEND"] = "agg"
    # Redirected output on Windows has no Greek letters, and a node's name may have any.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        print("\nStopped. With --out, the same command resumes a fit.", file=sys.stderr, flush=True)
        # An orderly exit would wait for the threads that are inside compiled code.
        os._exit(130)
