"""A user's NumPyro model, read as a joint model: its latent sites as one vector, and its ERGM sites apart."""

import hashlib
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpyro import handlers
from numpyro.distributions import Delta, biject_to
from numpyro.infer.initialization import init_to_sample
from numpyro.infer.util import potential_energy
from numpyro.ops.provenance import eval_provenance
from numpyro.primitives import Messenger

from bergm_jax.errors import InputError
from bergm_jax.infer.coordinates.joint import Joint, Point
from bergm_jax.model.specification import Specification
from bergm_jax.network import Network
from bergm_jax.ppl.distribution import ERGM

# NumPyro keeps one stack of handlers for all threads, and the tuning runs a chain in each.
_TRACING = threading.RLock()


class AsMatrices(Messenger):
    """Turns the networks that ERGM sites observe into arrays, which is what ArviZ can store."""

    def process_message(self, msg: dict[str, Any]) -> None:
        if msg["type"] == "sample" and isinstance(msg["fn"], ERGM) and msg["is_observed"]:
            _check_observed(msg["name"], msg["fn"], msg["value"])
            msg["value"] = msg["fn"].observed()


class _SetAside(Messenger):
    """Collects the ERGM sites, and leaves them with no density."""

    def __init__(self) -> None:
        super().__init__()
        self.sites: dict[str, ERGM] = {}

    def __enter__(self) -> Self:  # type: ignore[override]
        super().__enter__()
        return self

    def process_message(self, msg: dict[str, Any]) -> None:
        if msg["type"] != "sample":
            return
        name, inner = msg["name"], msg["fn"]
        while hasattr(inner, "base_dist"):
            inner = inner.base_dist
        if not isinstance(inner, ERGM):
            return
        if not msg["is_observed"]:
            raise InputError(
                f"The ERGM site {name!r} is not observed. Pass obs=model.network, or draw with Predictive."
            )
        if inner is not msg["fn"] or msg["scale"] is not None:
            raise InputError(f"Exchange cannot mask, scale, subsample or reshape the ERGM site {name!r}. Use a plate.")
        self.sites[name] = inner
        msg["fn"], msg["value"] = Delta(jnp.zeros(inner.batch_shape)), jnp.zeros(inner.batch_shape)


def _check_observed(name: str, site: ERGM, value: Any) -> None:
    given = list(value) if isinstance(value, list | tuple) else [value]
    if all(isinstance(each, Network) for each in given):
        same = len(given) == len(site.models) and all(
            each is model.network or each == model.network for each, model in zip(given, site.models, strict=True)
        )
    else:
        # A traced value was checked when it was concrete, at tuning.
        same = isinstance(value, jax.core.Tracer) or np.array_equal(value, site.observed())
    if not same:
        raise InputError(
            f"The site {name!r} observes something other than its Model's network. Pass obs=model.network; for"
            " several networks, make a Model of each and use ERGM(models, theta) with obs=[m.network for m in models]."
        )


class Observed(NamedTuple):
    name: str
    model: Specification
    free_taper: bool


class Program(Joint):
    """Positions hold the latent sites, unconstrained and flattened, in the order of `shapes`."""

    call: Callable[[], Any] = eqx.field(static=True)
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = eqx.field(static=True)

    @classmethod
    def read(cls, call: Callable[[], Any]) -> tuple["Program", list[Observed]]:
        """Also the observed networks, in the order of `evaluate`'s rows."""
        shapes, networks = {}, []

        def look() -> None:
            seeded = handlers.substitute(handlers.seed(call, 0), substitute_fn=init_to_sample)
            with _SetAside() as aside:
                trace = handlers.trace(seeded).get_trace()
            for name, site in trace.items():
                if site["type"] == "plate" and site["args"][1] not in (None, site["args"][0]):
                    raise InputError(f"Exchange cannot subsample the plate {name!r}.")
                if site["type"] == "sample" and not site["is_observed"]:
                    if site["fn"].support.is_discrete:
                        raise InputError(f"Exchange cannot sample the discrete site {name!r}. Sum it out of the model.")
                    shapes[name] = tuple(biject_to(site["fn"].support).inverse_shape(jnp.shape(site["value"])))
            for name, site in aside.sites.items():
                for k, index in enumerate(np.ndindex(site.batch_shape)):
                    model = site.models[k % len(site.models)].specification
                    networks.append(Observed(f"{name}{list(index) or ''}", model, site.tau is not None))

        jax.eval_shape(look)
        if not networks or not shapes:
            raise InputError("Exchange needs a model with an observed ERGM site and at least one latent site.")
        return cls(call, tuple(shapes.items())), networks

    @property
    def size(self) -> int:
        return sum(int(np.prod(shape)) for _, shape in self.shapes)

    def sites(self, z: Any) -> dict[str, Any]:
        ends = np.cumsum([np.prod(shape, dtype=int) for _, shape in self.shapes])
        starts = [0, *ends[:-1]]
        return {name: z[a:b].reshape(shape) for (name, shape), a, b in zip(self.shapes, starts, ends, strict=True)}

    def flatten(self, sites: dict[str, Array]) -> Array:
        return jnp.concatenate([jnp.ravel(sites[name]) for name, _ in self.shapes])

    def _at(self, /, **sites: Array) -> Point:
        with _TRACING, _SetAside() as aside:
            log_density = -potential_energy(self.call, (), {}, sites)
        rows = [site.parameters().reshape(int(np.prod(site.batch_shape)), -1) for site in aside.sites.values()]
        width = max(row.shape[1] for row in rows)
        return Point(jnp.concatenate([jnp.pad(row, ((0, 0), (0, width - row.shape[1]))) for row in rows]), log_density)

    def evaluate(self, z: Array) -> Point:
        return self._at(**self.sites(z))

    def digest(self) -> str:
        """Equal for programs that compute the same, whatever arguments, closures or globals they read."""
        lowered = jax.jit(lambda z: self.evaluate(z)).lower(jax.ShapeDtypeStruct((self.size,), jnp.result_type(float)))
        return hashlib.sha256((repr(self.shapes) + lowered.as_text()).encode()).hexdigest()

    def remaining(self) -> np.ndarray:
        """The coordinates of the sites on which no ERGM's parameters depend."""
        abstract = {name: jax.ShapeDtypeStruct(shape, jnp.result_type(float)) for name, shape in self.shapes}
        feeding = eval_provenance(lambda **sites: self._at(**sites).parameters, **abstract)
        places = self.sites(np.arange(self.size))
        return np.array([k for name, own in places.items() if name not in feeding for k in own.flat], int)
