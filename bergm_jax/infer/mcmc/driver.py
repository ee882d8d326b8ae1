"""The one loop that runs a sampler until its draws are enough, and checks them."""

from itertools import count

import jax
import numpy as np

from bergm_jax.infer.draws import Draws
from bergm_jax.infer.mcmc.base import Run, Sampler, SamplerError
from bergm_jax.infer.mcmc.convergence import MAX_R_HAT, Diagnosis
from bergm_jax.infer.problem import Goal, Problem
from bergm_jax.model.identification import listing
from bergm_jax.runtime import monitor
from bergm_jax.runtime.batching import joined

_MAX_DIVERGING = 0.002  # share of the steps, past which a region may be left out that moves a mean
_SLACK = 20  # effective draws by which a short run may fall behind the least efficiency
_OVERSHOOT, _LEAST_ESS = 20, 400  # chains that still disagree at so many times that ESS, or the wanted one, always will
_MARGIN = 1.03  # on the draws that seem to be needed, since an ESS is itself an estimate
# A round adds between these shares of the draws in hand, or at least the middle one while R-hat is too high.
_GROWTH = 0.08, 0.25, 1.0
_UNRECORDED = "departure", "overflowed", "outgrown", "strain"  # statistics that serve only the checks


def sample(method: str, sampler: Sampler, problem: Problem) -> Draws:
    """Draws that meet the problem's goals. After a fault the sampler is refined, and all its draws are made again."""
    for attempt in count():
        monitor.stage("warming up")
        sampler.warm_up()
        draws, fault = _run_until_enough(method, sampler, problem)
        if fault is None:
            break
        if attempt == sampler.refinements:
            raise SamplerError(f"{fault} {sampler.remedy}")
        monitor.decide(f"refine {method}", fault)
        sampler.refine()
    return draws


def _run_until_enough(method: str, sampler: Sampler, problem: Problem) -> tuple[Draws, str | None]:
    """The draws, and any fault in them."""
    ess, chains, stage = problem.request.ess, problem.request.chains, f"sampling ({method})"
    pieces, more, size = [], sampler.first_draws(ess, chains), 0.0
    monitor.stage(stage, more * chains, f"ESS 0 of {ess:.0f}")
    while True:
        pieces.append(sampler.advance(more))
        run = joined(pieces, 1)
        monitor.keep(draws := _draws(method, sampler, run, chains))
        for number, goal in enumerate(problem.goals(draws)):
            diagnosis = Diagnosis.of(goal.values, goal.shared_ess)
            size = size if number else diagnosis.ess.min()
            if not diagnosis.is_done(goal.ess):
                break
        growth = sampler.shortfall(run) - 1 if diagnosis.is_done(goal.ess) else _growth(diagnosis, goal)
        is_hopeless = not diagnosis.is_done(goal.ess) and _is_hopeless(diagnosis, goal, sampler, problem)
        if fault := _divergences(run) or sampler.fault(run, is_final=growth <= 0 or is_hopeless):
            return draws, fault
        if is_hopeless:
            raise _failure(diagnosis, goal)
        length = run.positions.shape[1]
        more = int(length * np.clip(growth, _GROWTH[0], _GROWTH[-1])) + 1
        monitor.stage(stage, max(growth, 0) * length * chains, f"ESS {size:.0f} of {ess:.0f}")
        if growth <= 0:
            monitor.decide("stop", f"{chains} chains of {length:,} draws have an ESS of {size:,.0f}")
            return draws, None
        sampler.adapt(run, size)


def _draws(method: str, sampler: Sampler, run: Run, chains: int) -> Draws:
    """A sampler that compares chains may run more of them than were asked for."""
    variables = jax.tree.map(lambda rows: rows[-chains:].astype(float, copy=False), run.variables)
    stats = {name: rows[-chains:] for name, rows in run.stats.items() if name not in _UNRECORDED}
    return Draws(method, variables, stats, sampler.settings(), sampler.shared_ess, sampler.site_ess)


def _growth(diagnosis: Diagnosis, goal: Goal) -> float:
    """The draws that are still needed, as a share of those in hand. They do not shrink the error that they share."""
    shared = 0 if goal.shared_ess is None else 1 / goal.shared_ess
    allowed = np.maximum(1 / (_MARGIN * goal.ess) - shared, 0.01 / goal.ess)
    return max(((1 / diagnosis.ess - shared) / allowed).max() - 1, _GROWTH[int(diagnosis.r_hat.max() >= MAX_R_HAT)])


def _is_hopeless(diagnosis: Diagnosis, goal: Goal, sampler: Sampler, problem: Problem) -> bool:
    least = sampler.least_efficiency * goal.values[..., 0].size - _SLACK
    return not least <= diagnosis.ess.min() <= _OVERSHOOT * max(problem.request.ess, _LEAST_ESS)


def _divergences(run: Run) -> str | None:
    share = np.mean(run.stats.get("diverging", 0))
    return f"The trajectories diverged in {share:.1%} of the steps." if share > _MAX_DIVERGING else None


def _failure(diagnosis: Diagnosis, goal: Goal) -> SamplerError:
    slow = [
        name for name, ess, r_hat in zip(goal.names, *diagnosis, strict=True) if ess < goal.ess or r_hat >= MAX_R_HAT
    ]
    return SamplerError(
        f"The posterior of {listing(slow)} did not converge: the ESS is {diagnosis.ess.min():.0f} of {goal.ess:.0f} and"
        f" R-hat is {diagnosis.r_hat.max():.3f}. Give these coefficients a tighter prior, drop terms that nearly repeat"
        " each other, or pass taper=Taper() to Model."
    )
