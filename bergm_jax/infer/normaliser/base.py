"""The log normaliser of one network, however its parts are known."""

from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.normaliser.phases.weights import Phases
from bergm_jax.model.coefficients import Coefficients
from bergm_jax.model.density import LogValue, Natural, Numbers

type Parameters = Float[Numbers, "*points parameters"]


class Summing(Protocol):
    def __call__(self, x: Parameters, /) -> LogValue: ...


class Link(NamedTuple):
    """From a network's parameters to its natural ones. They are θ, followed by τ unless `tau` is fixed."""

    mapping: Coefficients
    tau: Float[Numbers, " statistics"] | None

    @property
    def width(self) -> int:
        coefficients, statistics = self.mapping.linear.shape[-2:]
        return coefficients + statistics * (self.tau is None)

    def __call__(self, x: Parameters) -> Natural:
        size = self.mapping.linear.shape[-2]
        return self.mapping.natural(x[..., :size], x[..., size : self.width] if self.tau is None else self.tau)

    def jacobian(self, x: Float[np.ndarray, " parameters"]) -> Float[np.ndarray, "parameters natural"]:
        of_theta, centre = self.mapping.jacobian(x[: len(self.mapping.linear)]), self.mapping.centre
        return np.block([[of_theta, 0 * of_theta], [np.diag(2 * centre), np.eye(len(centre))]])[: self.width]


class LogNormaliser[Sum: Summing](NamedTuple):
    """Minus the log-likelihood, up to a constant. A `Sum` gives log Σ exp(natural · features) over some networks.

    It is a `Table`, an MBAR sample's `log_z`, or an annealed estimate. With tables all this can be traced.
    """

    own: Sum  # over the networks that the chains visit, which for an exact sum is all of them
    phases: Phases | None = None  # that the chains do not visit; the heaviest counts
    given: Sum | None = None  # over the completions of the data, if some dyads are unobserved
    link: Link | None = None  # to the parameters of the other three, unless they are the network's own

    def linked(self, x: Parameters) -> Parameters:
        return x if self.link is None else self.link(x)

    def __call__(self, x: Parameters) -> LogValue:
        log_z = self.own(x := self.linked(x))
        if self.phases is not None:
            log_z = self.phases.log_z(x, log_z)
        return log_z - (0 if self.given is None else self.given(x))

    def cut(self, x: Parameters) -> LogValue:
        """What other phases take from the log-likelihood."""
        assert self.phases is not None
        own = self.own(x := self.linked(x))
        return self.phases.log_z(x, own) - own
