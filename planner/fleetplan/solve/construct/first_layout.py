"""A first layout with no solver: keep what runs where it may, then first fit, the hardest replicas first."""

from collections.abc import Iterable

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.audit import doubtful_workloads
from fleetplan.problem.layout import Layout, running_layout, settle
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.caps import machine_caps
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.placement.net_room import net_room
from fleetplan.problem.primitives import UNLIMITED, Affinity, Floats, Ints
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.problem.staying import anchors
from fleetplan.problem.tallies import AffinityRow
from fleetplan.solve.clock import Clock
from fleetplan.solve.presolve.offers import useful_offers
from fleetplan_models.quantities import WHOLE_GPU

_FEW_REPLICAS = 200


@per_object
def typical_room(problem: Problem) -> Floats:
    """Return the mean size, in each resource, of the candidates that have some."""
    sized = (problem.room > 0) & (problem.room < UNLIMITED // 2)
    mean: Floats = (problem.room * sized).sum(axis=0, dtype=np.float64) / np.maximum(1, sized.sum(axis=0))
    return np.maximum(1.0, mean)


def bulk(problem: Problem) -> Floats:
    """Return each workload's size, as the sum of its shares of a typical candidate."""
    devices = WHOLE_GPU * max(1, int(problem.gpu_count.max(initial=0)))
    sizes: Floats = (problem.demand / typical_room(problem)).sum(axis=1) + problem.gpu_need / devices
    return sizes


def hardest_first(problem: Problem) -> Ints:
    """Order the workloads: those that bring partners along, then those with few candidates, then the largest."""
    choice = np.log2(1 + (problem.access == OPEN).sum(axis=1))[problem.profile].round()
    lonely = ~np.isin(np.arange(len(choice)), [rule.workload for rule in problem.all(Affinity)])
    return np.lexsort((-bulk(problem), choice, lonely))


def _keep_running(problem: Problem) -> Ledger:
    """Keep the replicas that may stay: at once where their workload is beyond doubt, and else one by one."""
    standing = running_layout(problem)

    def layout_with(replicas: Ints) -> Layout:
        rows = np.concatenate([replicas, np.flatnonzero(problem.is_daemon[standing.workload])])
        columns = (each[rows] for each in (standing.workload, standing.machine, standing.devices))
        return settle(problem, standing.candidates, *columns, keep_on=standing.on)

    viable = np.flatnonzero(anchors(problem).viable)
    doubtful = doubtful_workloads(problem, layout_with(viable))[standing.workload[viable]]
    ledger, viable = Ledger(problem, layout_with(viable[~doubtful])), viable[doubtful]
    viable = viable[np.argsort(~problem.pinned[standing.workload[viable]], kind="stable")]
    high = problem.high.tolist()
    for workload, machine, devices in zip(
        *(each[viable].tolist() for each in (standing.workload, standing.machine, standing.devices)), strict=True
    ):
        blockers = ledger.blockers(workload, machine, staying=True)
        if ledger.totals[workload] < high[workload] and all(isinstance(each, AffinityRow) for each in blockers):
            ledger.add(workload, machine, devices)
    return ledger


def _yields(problem: Problem, ledger: Ledger) -> Floats:
    """Return about the share of the missing replicas that one machine of each candidate could hold."""
    missing = (problem.low - ledger.totals).clip(0)
    lacking = missing.astype(np.float64) @ problem.demand
    breadth = (missing / np.maximum(1, machine_caps(problem))).max(initial=1)
    shares: Floats = (net_room(problem)[:, lacking > 0] / lacking[lacking > 0]).min(axis=1, initial=1 / breadth)
    return shares.clip(1e-12)


def first_layout(problem: Problem, clock: Clock) -> Layout:
    """Return a layout that may lack replicas or break a rule, where first fit is not enough or time runs out."""
    ledger = _keep_running(problem)
    # Machines that cost nothing more go first: those in use, then those that stay on anyway, then by price for size.
    size = (np.clip(problem.room, 0, 100 * typical_room(problem)) / typical_room(problem)).sum(axis=1) + 1e-9
    dearness = np.where(problem.releasable, problem.pricing.list_price / size, 0.0) + 1e-9 / size.clip(1e-3)
    effort = dearness[ledger.candidates]
    effort[
        [machine for workload in np.flatnonzero(~problem.is_daemon) for machine in ledger.machines_of[workload]]
    ] = -1

    def arrange(workload: int, machines: Ints) -> Iterable[int]:
        keys = (
            [np.where(machines < len(effort), effort[np.minimum(machines, len(effort) - 1)], -1)]
            if len(effort)
            else [machines]
        )
        if preferences := problem.preferences.get(workload):
            keys.append(
                np.sum(
                    [float(weight) * ~granted[ledger.candidates[machines]] for granted, weight in preferences], axis=0
                )
            )
        return map(int, machines[np.lexsort(keys)])

    worthwhile = np.arange(len(problem.candidates)) < problem.declared
    worthwhile[useful_offers(problem)] = True
    fit = FirstFit(
        ledger, allowed=worthwhile, buy=bool(problem.fleet.offers), arrange=arrange, yields=_yields(problem, ledger)
    )
    few = (problem.low - ledger.totals).clip(0).sum() <= _FEW_REPLICAS
    for workload in hardest_first(problem).tolist():
        # A few replicas take no time worth saving, even where reading the fleet has used it all.
        if ledger.totals[workload] < problem.low[workload] and (few or clock.left):
            first = len(fit.placed)
            fit.fill(workload)
            effort[[machine for _, machine, _ in fit.placed[first:] if machine < len(effort)]] = -1
    clock.charge(1e-5 * len(problem.running_machine) + 1e-4 * len(fit.placed))
    return ledger.to_layout()
