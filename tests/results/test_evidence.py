from functools import cache

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import integrate, stats
from scipy.special import logsumexp

import bergm_jax as bj
from bergm_jax.infer.draws import Draws
from bergm_jax.infer.estimate.evidence import by_simulation, suited_proposal
from bergm_jax.infer.problem import Request
from tests.data import real_network, small_network
from tests.games.enumeration import Enumeration
from tests.shared import needs_shared, reference

TIES = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3), (3, 4), (4, 5), (5, 6), (0, 6)]
NETWORK = small_network(7, TIES, group=list("aaaabbb"))
EXACT = [case for case in reference("exact_posteriors") if case["log_evidence"] and case["edges"]]


@cache
def fitted(formula):
    return bj.Model(formula, NETWORK, prior=dist.Normal(0, 5)).fit(1, ess=300, progress=False)


def unsampled(formula, network=NETWORK, **options):
    """A fit that only a refusal can be asked of."""
    return bj.Fit(bj.Model(formula, network, **options), Draws("given", {}, {}, {}))


def edges_evidence(density, low=-30.0):
    return np.log(integrate.quad(lambda x: density(x) * np.exp(10 * x - 21 * np.logaddexp(0, x) + 15), low, 30)[0]) - 15


@pytest.mark.parametrize(
    ("prior", "density", "low"),
    [(None, stats.norm(0, 10).pdf, -30), (dist.Gamma(2.0, 3.0), stats.gamma(2, scale=1 / 3).pdf, 0)],
)
def test_evidence_of_an_exact_likelihood_equals_quadrature(prior, density, low):
    evidence = bj.Model("edges", NETWORK, prior=prior).fit(1, ess=200, progress=False).evidence(1, se=0.005)
    assert evidence.se <= 0.005
    assert evidence.log_evidence == pytest.approx(edges_evidence(density, low), abs=0.02)


def test_evidence_of_a_triangle_model_equals_enumeration():
    evidence = fitted("edges + triangle").evidence(1)
    assert evidence.log_evidence == pytest.approx(-19.00137, abs=0.1)
    assert 0.005 < evidence.se < 0.04
    assert evidence.log_evidence == fitted("edges + triangle").evidence(1).log_evidence


def test_evidence_under_a_fixed_taper_equals_enumeration():
    statistics, counts = np.unique(Enumeration(5, False, ["edges", "triangle"]).statistics, axis=0, return_counts=True)
    excess, axis = statistics - [4, 1], np.linspace(-10, 10, 201)
    grid = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    log_z = logsumexp(grid @ excess.T - 0.25 * excess[:, 1] ** 2, axis=1, b=counts)
    exact = logsumexp(stats.norm(0, 2).logpdf(grid).sum(1) - log_z) + 2 * np.log(0.1)
    network = small_network(5, [(0, 1), (0, 2), (1, 2), (2, 3)])
    fit = bj.Model("edges + triangle", network, prior=dist.Normal(0, 2), taper=bj.Taper()).fit(
        1, ess=300, progress=False
    )
    evidence = fit.evidence(1)
    assert evidence.log_evidence == pytest.approx(exact, abs=0.1)
    assert "uses the data twice" in repr(evidence)


def test_evidence_sums_over_unobserved_dyads_by_reweighting_and_by_annealing():
    ties = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (3, 4), (4, 5), (4, 6), (5, 6)]
    network = small_network(7, ties, missing=[(2, 3), (3, 5), (0, 6), (1, 4)])
    model = bj.Model("edges + triangle", network, prior=dist.Normal(0, 5))
    fit, pilot = model.fit(1, ess=300, progress=False), model.problem(Request(np.random.default_rng(1))).pilot
    annealed = by_simulation(pilot, suited_proposal(model.specification, fit.draws), 0.028, reweights=False)
    assert [fit.evidence(1).log_evidence, annealed.value] == pytest.approx([-15.82951] * 2, abs=0.1)


@pytest.mark.slow
def test_evidence_through_umbrella_windows_equals_enumeration():
    fit = fitted("edges + triangle")
    pilot = fit.model.problem(Request(np.random.default_rng(1))).pilot._replace(search=None)
    proposal = suited_proposal(fit.specification, fit.draws)
    assert by_simulation(pilot, proposal, 0.028, True).value == pytest.approx(-19.00137, abs=0.1)


def test_fits_are_ranked_by_bayes_factors():
    table = bj.compare({"triangle": fitted("edges + triangle"), "edges": fitted("edges").evidence(1)}, seed=1)
    log_factor = -19.00137 - edges_evidence(stats.norm(0, 5).pdf)
    assert table.index.tolist() == ["edges", "triangle"]
    assert table["log_bayes_factor"].tolist() == pytest.approx([0, log_factor], abs=0.1)
    assert table["log_bayes_factor_se"].tolist() == [0, np.hypot(*table["se"])]
    assert table["probability"].tolist() == pytest.approx([1, np.exp(log_factor)] / (1 + np.exp(log_factor)), abs=0.02)


def test_estimates_are_ranked_by_aic():
    table = bj.compare(
        {formula: bj.Model(formula, NETWORK).mle() for formula in ("edges", "edges + nodematch('group')")}
    )
    # 8 of the 9 pairs within a group are tied, and 2 of the other 12.
    deviances = [
        2 * sum(n * stats.bernoulli(k / n).entropy() for k, n in cells) for cells in ([(8, 9), (2, 12)], [(10, 21)])
    ]
    assert table["deviance"].tolist() == pytest.approx(deviances)
    assert table["aic"].tolist() == pytest.approx(np.add(deviances, [4, 2]))
    assert table["delta_bic"].tolist() == pytest.approx([0, deviances[1] - deviances[0] - np.log(21)])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: unsampled("edges", small_network(7, TIES[1:])), "different networks"),
        (lambda: unsampled("edges", small_network(8, TIES)), "different networks"),
        (lambda: unsampled("edges", small_network(7, TIES, directed=True)), "different networks"),
        (lambda: unsampled("edges + triangle", taper=bj.Taper()), "different tapers"),
        (lambda: unsampled("edges", constraints="bd(maxout=4)"), "different constraints"),
        (lambda: unsampled("edges", small_network(7, TIES, missing=[(1, 6)])), "different networks"),
        (lambda: bj.Model("edges", NETWORK).mple(), "only fits, or only estimates"),
        (lambda: bj.Model("edges", NETWORK), "is a Model"),
    ],
)
def test_comparisons_that_mean_nothing_are_refused(other, message):
    with pytest.raises(bj.InputError, match=message):
        bj.compare({"first": unsampled("edges"), "second": other()})


def test_tapers_must_be_the_same_term():
    with pytest.raises(bj.InputError, match="different tapers"):
        bj.compare({r: unsampled("edges + triangle", taper=bj.Taper(r)) for r in (1, 2)})
    with pytest.raises(bj.InputError, match="different tapers"):
        bj.compare({term: unsampled(f"edges + {term}", taper=bj.Taper(tau=0.1)) for term in ("triangle", "kstar(2)")})
    taper = bj.Taper(terms=["edges"])
    models = {formula: bj.Model(formula, NETWORK, taper=taper) for formula in ("edges", "nodematch('group') + edges")}
    assert bj.compare({name: model.mle(1) for name, model in models.items()}).index[-1] == "edges"


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: unsampled("edges + triangle", taper=bj.Taper("estimate")).evidence(), "estimated taper"),
        (lambda: unsampled("edges", prior=dist.ImproperUniform(dist.constraints.real, (), ())).evidence(), "improper"),
        (lambda: unsampled("edges").evidence(se=0), "se, the standard error"),
        (lambda: bj.compare({"pseudo": bj.Model("edges + triangle", NETWORK).mple()}), "pseudo-likelihood"),
        (lambda: bj.compare([unsampled("edges")]), "takes a dict"),
    ],
)
def test_evidence_that_does_not_exist_is_refused(ask, message):
    with pytest.raises(bj.InputError, match=message):
        ask()


def exact_fit(case):
    keys = "nodes", "edges", "directed", "bipartite", "missing"
    network, prior = (
        small_network(*map(case.get, keys), **case["attributes"]),
        dict.fromkeys(case["names"], dist.Normal(0, 5)),
    )
    if decay := case["prior"].get("decay"):
        prior["gwesp.decay"] = dist.LogNormal(decay["meanlog"], decay["sdlog"])
    options = {"constraints": case["constraints"]} if case["constraints"] else {}
    return bj.Model(case["formula"], network, prior=prior, **options).fit(1, progress=False)


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("case", EXACT, ids=lambda case: case["id"])
def test_evidence_is_within_a_tenth_of_enumeration(case):
    assert exact_fit(case).evidence(1).log_evidence == pytest.approx(case["log_evidence"], abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("formula", ["edges + nodematch('group')", "edges + triangle"])
def test_the_standard_error_is_the_spread_over_seeds(formula):
    values, errors = np.array([(x.log_evidence, x.se) for x in map(fitted(formula).evidence, range(20))]).T
    low, high = np.sqrt(stats.chi2(19).ppf([0.005, 0.995]) / 19)
    assert low < values.std(ddof=1) / np.sqrt(np.mean(errors**2)) < high


@needs_shared
@pytest.mark.slow
def test_evidence_on_faux_mesa_agrees_with_laplace_at_the_estimate_of_r():
    case = next(case for case in reference("fits") if case["id"] == "mcmle_mesa")
    fit = bj.Model(case["formula"], real_network("faux_mesa")).fit(1, progress=False)
    covariance = np.cov(fit.idata["posterior"]["theta"].to_numpy().reshape(-1, 5).T)
    laplace = (
        case["loglik"] + stats.norm(0, 10).logpdf(case["coef"]).sum() + np.linalg.slogdet(2 * np.pi * covariance)[1] / 2
    )
    evidence = fit.evidence(1)
    assert evidence.se < 0.2
    assert evidence.log_evidence == pytest.approx(laplace, abs=3 * np.hypot(evidence.se, case["loglik_mcmc_se"]))
