"""A NumPyro distribution as its family and its constructor's arguments: to print it, and to store it without pickle."""

import inspect
from typing import Any

import numpy as np

from bergm_jax.errors import InputError

# A multivariate normal is given by its Cholesky factor.
_REDUNDANT = "self", "validate_args", "covariance_matrix", "precision_matrix"
_ATTRIBUTES = {"mask": "_mask", "base_distribution": "base_dist"}  # that differ from their arguments' names
_SHAPES = "batch_shape", "event_shape"
_WRAPPERS = {
    "ExpandedDistribution": "base_dist",
    "Independent": "base_dist",
    "_IndependentConstraint": "base_constraint",
}


def _family(name: str) -> type:
    """One of NumPyro's own distributions, constraints or transforms. A file can name nothing else."""
    import numpyro.distributions as public
    from numpyro.distributions import constraints, distribution, transforms

    for module in (public, distribution, constraints, transforms):
        if inspect.isclass(family := getattr(module, name, None)) and issubclass(family, _kinds()):
            return family
    raise InputError(f"{name} is not one of NumPyro's distributions.")


def _kinds() -> tuple[type, ...]:
    from numpyro.distributions import Distribution, constraints, transforms

    return Distribution, constraints.Constraint, transforms.Transform


def _arguments(value: Any) -> dict[str, Any]:
    """Its constructor's arguments, as it keeps them."""
    names = (name for name in inspect.signature(type(value).__init__).parameters if name not in _REDUNDANT)
    kept = {name: getattr(value, _ATTRIBUTES.get(name, name), None) for name in names}
    return {name: each for name, each in kept.items() if each is not None}


def in_words(distribution: Any, place: int | None = None) -> str:
    """Such as "Normal(0, 5)". Of a batch, the member at `place`."""
    while type(distribution).__name__ in _WRAPPERS:
        distribution = getattr(distribution, _WRAPPERS[type(distribution).__name__])
    family = type(distribution).__name__
    is_vector = getattr(distribution, "event_shape", ()) != ()
    place = None if is_vector or family.startswith("Mixture") else place

    def word(value: Any) -> str:
        if isinstance(value, _kinds()):
            return in_words(value, place)
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(word, value))}]"
        if (array := np.asarray(value)).dtype.kind not in "fi":
            return str(value)
        array = array if place is None or array.ndim != 1 else array[place % len(array)]
        return " ".join(np.array2string(array, separator=", ", formatter={"all": "{:.4g}".format}).split())

    shown = [word(value) for name, value in _arguments(distribution).items() if name not in (*_SHAPES, "domain")]
    return f"{family.lstrip('_')}({', '.join(shown)})"


def to_data(distribution: Any) -> Any:
    """The nested dicts from which `from_data` builds it. What would not come back the same is refused."""
    from numpyro.distributions import biject_to

    if distribution is None:
        return None
    try:
        data = _to_data(distribution)
        point = biject_to(distribution.support)(np.full(distribution.shape(), 0.3))
        is_same = np.allclose(from_data(data).log_prob(point), distribution.log_prob(point), rtol=1e-5)
    except (InputError, TypeError, ValueError):
        is_same = False
    if not is_same:
        raise InputError(
            f"A {type(distribution).__name__} prior cannot be stored without pickling it. Use one of NumPyro's named"
            " families, or keep the draws alone with fit.idata.to_netcdf(path)."
        )
    return data


def _to_data(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_to_data, value))
    if not isinstance(value, _kinds()):
        return None if value is None else np.asarray(value).tolist()
    if _family(type(value).__name__) is not type(value):
        raise TypeError("It only has the name of one of NumPyro's.")
    return {"family": type(value).__name__, "arguments": {k: _to_data(v) for k, v in _arguments(value).items()}}


def from_data(data: Any) -> Any:
    if isinstance(data, dict):
        arguments = {name: tuple(x) if name in _SHAPES else from_data(x) for name, x in data["arguments"].items()}
        return _family(data["family"])(**arguments)
    if isinstance(data, list):
        return list(map(from_data, data)) if data and isinstance(data[0], dict) else np.array(data)
    return data
