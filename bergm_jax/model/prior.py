"""The prior on the coefficients, written in coordinates z that range over the whole real line."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bergm_jax.errors import InputError, suggest
from bergm_jax.graph.xla import copied, doubled, host
from bergm_jax.model.density import LogValue, Position, Theta, namespace
from bergm_jax.model.factorised import Quadratic
from bergm_jax.model.families import in_words
from bergm_jax.options import by_label

DEFAULT_SD = 10.0
DECAY_PRIOR = np.log(0.5), 0.75  # of its logarithm: 95% lies between 0.11 and 2.2
_BLOCK = 2048


class Prior(eqx.Module):
    """The default part, under which `standardise @ θ` is standard normal, and the user's NumPyro distributions.

    The default needs no NumPyro, which takes longer to import than a small fit takes to run.
    """

    standardise: Float[np.ndarray, "defaults coefficients"]
    log_constant: Float[np.ndarray, ""]
    distributions: tuple[Any, ...] = ()
    places: tuple[tuple[int, ...], ...] = eqx.field(static=True, default=())

    @classmethod
    def flat(cls, size: int) -> "Prior":
        return cls(np.zeros((0, size)), np.zeros(()))

    def evaluate(self, z: Position) -> tuple[Theta, LogValue]:
        """The coefficients at `z`, and the log density of `z`. Leading axes are batch axes."""
        if self.distributions and namespace(z) is np:
            return self._on_host(z)
        theta, log_density = z, self.log_constant
        for distribution, place in zip(self.distributions, self.places, strict=True):
            transform, free = _transform(distribution), z[..., np.array(place)]
            value = transform(free)
            theta = theta.at[..., np.array(place)].set(value)
            for part in (distribution.log_prob(value), transform.log_abs_det_jacobian(free, value)):
                log_density = log_density + part.reshape(*z.shape[:-1], -1).sum(-1)
        return theta, log_density - ((theta @ self.standardise.T) ** 2).sum(-1) / 2

    def _on_host(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In blocks of one size, so that one compiled program serves any number of points."""
        rows = z.reshape(-1, z.shape[-1])
        blocks = np.resize(rows.astype(float), (len(rows) // _BLOCK + 1, _BLOCK, z.shape[-1]))
        with host(), jax.enable_x64(True):
            parts = jax.device_get([_evaluate(doubled(self), block) for block in blocks])
        theta, log_density = (np.concatenate(part)[: len(rows)] for part in zip(*parts, strict=True))
        return theta.reshape(z.shape), log_density.reshape(z.shape[:-1])

    def expand(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, Quadratic]:
        """The coefficients at `z`, their Jacobian, and the log density with its curvature made non-negative."""
        if not self.distributions:
            precision = self.standardise.T @ self.standardise
            return z, np.eye(len(z)), Quadratic(self.evaluate(z)[1], -precision @ z, precision)
        with host(), jax.enable_x64(True):
            return expansion(*jax.device_get(derivatives(*doubled((self, z)))))

    def coordinates(self, theta: np.ndarray) -> np.ndarray:
        """The z of `theta`, with 0 for a coefficient that lies outside its prior's support."""
        z = theta.copy()
        for distribution, place in zip(self.distributions, self.places, strict=True):
            if theta[list(place)].any():
                z[list(place)] = _transform(distribution).inv(theta[list(place)])
        return np.where(np.isfinite(z), z, 0)

    def describe(self) -> list[str]:
        """Each coefficient's marginal prior, in words."""
        default = self.standardise.any(0)
        words = np.empty(len(default), object)
        words[default] = [
            f"Normal(0, {sd:.3g})" for sd in np.linalg.norm(np.linalg.inv(self.standardise[:, default]), axis=1)
        ]
        for distribution, place in zip(self.distributions, self.places, strict=True):
            words[list(place)] = [in_words(distribution, k) for k in range(len(place))]
        return words.tolist()

    def check_proper(self, user: str) -> None:
        for distribution in self.distributions:
            while distribution is not None:
                if type(distribution).__name__ in ("ImproperUniform", "MaskedDistribution"):
                    raise InputError(f"{user} needs a prior that integrates to 1. Replace the improper one.")
                distribution = getattr(distribution, "base_dist", None)

    def sample(self, rng: np.random.Generator, draws: int) -> Float[np.ndarray, "draws coefficients"]:
        self.check_proper("Drawing from the prior")
        theta = np.zeros((draws, self.standardise.shape[1]))
        for distribution, place in zip(self.distributions, self.places, strict=True):
            theta[:, place] = distribution.sample(jax.random.key(rng.integers(2**31)), (draws,))
        default = self.standardise.any(0)
        noise = rng.standard_normal((len(self.standardise), draws))
        theta[:, default] = np.linalg.solve(self.standardise[:, default], noise).T
        return theta


def _transform(distribution: Any) -> Any:
    from numpyro.distributions import biject_to

    return biject_to(distribution.support)


@eqx.filter_jit
def _evaluate(prior: Prior, z: Array) -> tuple[Array, Array]:
    return prior.evaluate(jnp.asarray(z))


@eqx.filter_jit
def derivatives(prior: Any, z: Position) -> tuple:
    """What `prior.evaluate` gives at `z`, its Jacobians, and the log density's Hessian."""
    return prior.evaluate(z), jax.jacfwd(prior.evaluate)(z), jax.hessian(lambda z: prior.evaluate(z)[1])(z)


def expansion(values: tuple, slopes: tuple, hessian: np.ndarray) -> tuple[np.ndarray, np.ndarray, Quadratic]:
    """`Prior.expand`, from `derivatives`."""
    (theta, value), (jacobian, gradient), (curvatures, axes) = values, slopes, np.linalg.eigh(-hessian)
    # A prior with a flat or convex stretch, such as Laplace's, still has to make a step finite.
    curvatures = np.maximum(curvatures, 0) + 1e-4 * (curvatures <= 0)
    return theta, jacobian, Quadratic(value, gradient, (axes * curvatures) @ axes.T)


def frozen(given: Any) -> Any:
    """A copy of a user's prior that later changes to its dict, or to its parameters' arrays, leave alone."""
    if (labelled := by_label(given)) is not None:
        return {name: frozen(each) for name, each in labelled.items()}
    return copied(given)


def is_by_place(given: Any) -> bool:
    """Whether a user's prior tells the coefficients apart by their order."""
    return given is not None and not isinstance(given, Mapping) and bool(np.prod(_shape(given)) > 1)


def build_prior(
    given: Any, names: list[str], centres: np.ndarray, units: np.ndarray, decays: Sequence[str] = ()
) -> Prior:
    """The user's distributions, and the default for the other coefficients.

    The default is Normal(0, 10²) for the effect of one of a covariate's `units`, and for `edges` with the covariates
    at their `centres`. So neither a covariate's unit nor its origin changes the answer.
    """
    places: tuple[tuple[int, ...], ...]
    given = {} if given is None else given
    if isinstance(given, Mapping):
        for name in given:
            if name not in names:
                raise InputError(f"The prior names {name!r}, which is not a coefficient. {suggest(name, names)}")
        places = tuple((names.index(name),) for name in given)
        distributions = tuple(_checked(distribution, 1) for distribution in given.values())
    else:
        # One distribution for all is not meant for a decay, which cannot be negative.
        covered = [k for k, name in enumerate(names) if name not in decays or np.prod(_shape(given)) == len(names)]
        places, distributions = (tuple(covered),), (_checked(given, len(covered)),)
    for k in (names.index(name) for name in decays):
        if not any(k in place for place in places):
            from numpyro.distributions import LogNormal

            places, distributions = (*places, (k,)), (*distributions, _checked(LogNormal(*DECAY_PRIOR), 1))
    default = np.setdiff1d(np.arange(len(names)), [k for place in places for k in place])
    standardise = np.diag(units)
    if "edges" in names:
        standardise[names.index("edges"), default] += centres[default]
    log_constant = np.log(units[default] / (DEFAULT_SD * np.sqrt(2 * np.pi))).sum()
    return Prior(standardise[default] / DEFAULT_SD, np.asarray(log_constant), distributions, places)


def _shape(distribution: Any) -> tuple[int, ...]:
    from numpyro.distributions import Distribution

    if not isinstance(distribution, Distribution) or distribution.is_discrete:
        raise InputError(
            "A prior is a continuous NumPyro distribution, such as numpyro.distributions.Normal(0, 5),"
            f" or a dict of them by coefficient name; not {distribution!r}."
        )
    return distribution.shape()


def _checked(distribution: Any, size: int) -> Any:
    if _shape(distribution) not in ((), (1,), (size,)) or distribution.event_shape not in ((), (size,)):
        raise InputError(f"The prior has shape {distribution.shape()}, but it is for {size} coefficient(s).")
    distribution = distribution if distribution.event_shape else distribution.expand((size,))
    transform = _transform(distribution)
    if (
        transform.inverse_shape((size,)) != (size,)
        or not jnp.isfinite(distribution.log_prob(transform(jnp.zeros(size)))).all()
    ):
        raise InputError(f"The {type(distribution).__name__} prior has no finite density. Check its parameters.")
    # As arrays its parameters are arguments of the compiled programs, so other values need no new compilation.
    return jax.tree.map(lambda leaf: np.asarray(leaf, float) if isinstance(leaf, Real) else leaf, distribution)
