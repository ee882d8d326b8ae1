"""Opening a saved fit, as the kind of fit that it was."""

from importlib import import_module
from typing import Any, NoReturn, cast

import numpy as np

from bergm_jax.api.fit import Fit
from bergm_jax.api.fitting import Fittable
from bergm_jax.api.model import Model
from bergm_jax.errors import BergmError, InputError
from bergm_jax.files import PathLike
from bergm_jax.results.storage import Stored, read_fit

# Of a statistic's size, or of 1. Sums in double precision differ by less between machines.
_TOLERANCE = 1e-8
# The only classes that a file can name, and where they are.
_KINDS = {"Model": "api", "Game": "games", "MultilevelModel": "multilevel", "NodeEffectsModel": "multilevel"}


def load(path: PathLike) -> Any:
    """The fit that `save` wrote, with its networks and model. Register any terms of your own first."""
    stored = read_fit(path)
    try:
        fit = _source(stored).fit_of(stored.draws)
        if fit.parameters != stored.names:
            raise _renamed(stored.names, fit.parameters)
    except (BergmError, AttributeError, KeyError, TypeError, ValueError) as error:
        networks = "fit.model.network" + "s" * (stored.kind == "MultilevelModel")
        refusal = (
            f"The model in {path} cannot be built as it was fitted, so only its draws and summary can be used."
            f" {str(error).rstrip('.')}. Register any terms of your own before loading it; or use the software that"
            f" saved it ({stored.draws.settings.get('software', 'unknown')}); or fit {networks} again."
        )
        draws = stored.draws._replace(notes=(*stored.draws.notes, refusal))
        fit = Fit(cast(Model, _Unbuilt(stored, refusal)), draws)
    fit.idata = stored.idata
    return fit


def _renamed(earlier: list[str], now: list[str]) -> InputError:
    return InputError(f"Its formula gave {', '.join(earlier)}, and now gives {', '.join(now)}.")


def _source(stored: Stored) -> Fittable:
    """What was fitted, if each of its networks still has the saved statistics."""
    source = getattr(import_module(f"bergm_jax.{_KINDS[stored.kind]}"), stored.kind).from_arguments(stored.arguments())
    for model, (saved, centre, dropped) in zip(source.parts(), stored.models, strict=True):
        now = model.restore(centre, dropped).observed
        if list(now.index) != list(saved.index):
            raise _renamed(list(saved.index), list(now.index))
        for name in saved.index[(now - saved).abs() > _TOLERANCE * np.maximum(saved.abs(), 1)]:
            raise InputError(f"The statistic {name} was {saved[name]:.10g}, and is now {now[name]:.10g}.")
    return source


class _Unbuilt:
    """Stands for a model that no longer has its saved statistics. It serves a summary, and refuses all else."""

    def __init__(self, stored: Stored, refusal: str) -> None:
        vars(self).update(stored.data)
        self.names = stored.names[: len(stored.names) - ("r" in stored.draws.variables)]
        self.fitted, self.dropped, self._refusal = self, (), refusal

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith(("__", "_repr", "_ipython")):
            raise AttributeError(name)
        raise InputError(self._refusal)

    def __repr__(self) -> str:
        return self._refusal
