"""Opening a saved fit."""

from bergm_jax.api.fit import Fit
from bergm_jax.api.model import Model
from bergm_jax.files import PathLike
from bergm_jax.results.storage import read_fit


def load(path: PathLike) -> Fit:
    """The fit that `Fit.save` wrote, with its network and model. Register any terms of your own first."""
    arguments, centre, draws, idata = read_fit(path)
    model = Model(**arguments)
    model.__dict__["_specification"] = model._given.with_mapping(model._given.mapping.centred(centre))
    fit = Fit(model, draws)
    fit._idata = idata
    return fit
