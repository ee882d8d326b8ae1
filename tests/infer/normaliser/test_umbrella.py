"""A model with two kinds of network, through each public way to its umbrella windows."""

import numpy as np
import numpyro
import pytest

import bergm_jax as bj
from bergm_jax.infer.predict.networks import from_umbrella, suited_simulator
from tests import brute, rows, two_kinds
from tests.data import small_network
from tests.hierarchy import assert_draws_match
from tests.posteriors import assert_matches
from tests.ppl.running import run
from tests.two_kinds import MODEL

slow = pytest.mark.slow


def test_both_kinds_are_simulated_in_their_exact_shares():
    """The draws and the windows each add the error of a hundred networks."""
    (mean, sd), found = two_kinds.triangles(), MODEL.simulate(two_kinds.THETA, 100, 1).statistics["triangle"]
    assert 10 < mean < 25
    assert found.mean() == pytest.approx(mean, abs=3 * sd * (2 / 100) ** 0.5)


@slow
@pytest.mark.parametrize(
    ("ties", "tau", "centre", "theta"),
    [(21, 0.025, 10, [-4, 2.8]), (21, 0.005, 10, [-4.8, 3]), (17, 0.005, 20, [-4.1, 2.45])],
)
def test_windows_that_slip_off_the_barrier_are_stiffened(ties, tau, centre, theta):
    taper, (table, counts) = bj.Taper(tau=tau, centre={"triangle": centre}), brute.seven_node_table()
    model = bj.Model("edges + triangle", small_network(7, brute.dyads(7, False)[:ties]), taper=taper).specification
    mean, sd = rows.moments(table[:, 1], table @ theta - tau * (table[:, 1] - centre) ** 2 + np.log(counts))
    natural = model.natural(np.array(theta))
    excess, networks = from_umbrella(
        suited_simulator(model, natural, np.random.default_rng(0)), np.tile(natural, (100, 1))
    )
    assert list(map(len, networks)) == (excess[:, 0] + ties).tolist()
    assert model.observed[1] + excess[:, 1].mean() == pytest.approx(mean, abs=3 * sd * (2 / 100) ** 0.5)


def test_the_posterior_and_the_evidence_equal_enumeration():
    fit, (mean, sd, log_evidence) = MODEL.fit(1, ess=200, progress=False), two_kinds.posterior()
    assert fit.log["decision"][0] == "use umbrella windows"
    assert_matches(fit.summary(), mean, sd)
    evidence = fit.evidence(1, se=0.1)
    assert evidence.se < 0.15
    assert evidence.log_evidence == pytest.approx(log_evidence, abs=3 * evidence.se)


@slow
def test_numpyro_samples_it_on_a_simulated_likelihood_and_refuses_auxiliary_networks():
    def program():
        numpyro.sample("y", bj.ERGM(MODEL, numpyro.sample("theta", two_kinds.PRIOR)), obs=MODEL.network)

    mcmc = run(bj.Exchange(program, method="simulated", ess=200), draws=500)
    assert_draws_match(mcmc.get_samples(True)["theta"], *two_kinds.posterior()[:2])
    with pytest.raises(bj.ConvergenceError, match='Use method="simulated"'):
        run(bj.Exchange(program))
