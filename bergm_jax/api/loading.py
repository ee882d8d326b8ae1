"""Opening a saved fit."""

from typing import NoReturn, cast

import numpy as np

from bergm_jax.api.fit import Fit
from bergm_jax.api.model import Model
from bergm_jax.errors import BergmError, InputError
from bergm_jax.files import PathLike
from bergm_jax.results.storage import Stored, read_fit

# Of a statistic's size, or of 1. Sums in double precision differ by less between machines.
_TOLERANCE = 1e-8


def load(path: PathLike) -> Fit:
    """The fit that `Fit.save` wrote, with its network and model. Register any terms of your own first."""
    stored = read_fit(path)
    try:
        fit = Fit(_model(stored), stored.draws)
    except (BergmError, AttributeError, KeyError, TypeError, ValueError) as error:
        refusal = (
            f"The model in {path} cannot be built as it was fitted, so only its draws and summary can be used."
            f" {str(error).rstrip('.')}. Register any terms of your own before loading it; or use the software that"
            f" saved it ({stored.draws.settings.get('software', 'unknown')}); or fit fit.model.network again."
        )
        draws = stored.draws._replace(notes=(*stored.draws.notes, refusal))
        fit = Fit(cast(Model, _Unbuilt(stored, refusal)), draws)
    fit._idata = stored.idata
    return fit


def _model(stored: Stored) -> Model:
    model = Model(**stored.arguments())
    given, saved, now = model._given, stored.observed, model.observed
    dropped = given.constant if len(stored.names) < len(given.names) else ()
    for own, earlier in ((given.without(dropped).names, stored.names), (list(now.index), list(saved.index))):
        if own != earlier:
            raise InputError(f"Its formula gave {', '.join(earlier)}, and now gives {', '.join(own)}.")
    for name in saved.index[(now - saved).abs() > _TOLERANCE * np.maximum(saved.abs(), 1)]:
        raise InputError(f"The statistic {name} was {saved[name]:.10g}, and is now {now[name]:.10g}.")
    model.__dict__["_specification"] = given.with_mapping(given.mapping.centred(stored.centre))
    model.__dict__["_fitted"] = model._specification.without(dropped)
    return model


class _Unbuilt:
    """Stands for a model that no longer has its saved statistics. It serves a summary, and refuses all else."""

    def __init__(self, stored: Stored, refusal: str) -> None:
        self.formula, self.network, self.names = stored.formula, stored.network, stored.names
        self._fitted, self.dropped, self._refusal = self, (), refusal

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith(("__", "_repr", "_ipython")):
            raise AttributeError(name)
        raise InputError(self._refusal)

    def __repr__(self) -> str:
        return self._refusal
