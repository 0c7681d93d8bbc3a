"""Place one workload by moving as few replicas as it takes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Unpack

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.operations.plan.plan import plan_problem, with_overrides
from fleetplan.operations.room.narrowing import narrow_to, partners_of
from fleetplan.problem.primitives import Filter, Primitive, PurchaseLimit, Source
from fleetplan.problem.problem import compile_fleet
from fleetplan.problem.rules.selection import OneOf
from fleetplan.solve.admission.admit import admit
from fleetplan.solve.admission.compatibility import layered_problem
from fleetplan.solve.options import SearchKeywords, SearchOptions
from fleetplan_models.admission import Admission
from fleetplan_models.fleet import Fleet
from fleetplan_models.goals import Goal
from fleetplan_models.plan import Plan
from fleetplan_models.resolved import ResolvedWorkload

_GOALS: tuple[Goal, ...] = ("moves", "preferences", "cost")
_NO_ROOM = {
    "infeasible": "no moves can make room for {}",
    "blocked": "moves could make room for {}, but no safe order of them was found",
    "unknown": "time ran out before moves that make room for {} were found",
}


def _restrictions(fleet: ResolvedFleet, newcomers: Iterable[int], group: str | None, buy: bool) -> Iterator[Primitive]:
    """Yield what the request forbids. Unlike edits to the fleet, these leave every spread's domains as they are."""
    if group is not None:
        source = Source("group", "--group", "", "")
        yield from (Filter(source, each, OneOf("sovereign_group", (group,)), starts_only=True) for each in newcomers)
    if fleet.offers and not buy:
        yield PurchaseLimit(Source("buy", "--buy", "", ""), tuple(range(len(fleet.machines), len(fleet.candidates))), 0)


def _restated(fleet: ResolvedFleet, found: Plan) -> Plan:
    """Make a plan for the narrowed fleet speak of the whole one, of which it proves nothing but its moves."""
    lacking = {each.name: each.low - len(found.placement[each.name]) for each in fleet.workloads}
    left_out = {name: count for name, count in lacking.items() if count > 0}
    return found.model_copy(
        update={
            "status": "partial" if left_out else "feasible",
            "left_out": left_out,
            "bounds": {goal: bound for goal, bound in found.bounds.items() if goal == "moves"},
            "gaps": {goal: gap for goal, gap in found.gaps.items() if goal == "moves"},
        }
    )


def _new_replicas(fleet: ResolvedFleet, workload: ResolvedWorkload, found: Plan) -> list[int]:
    """Return the positions in the placement of as many arrivals as the workload has gained."""
    live = [name for name in workload.spec.running if not fleet.machines[fleet.machine_index[name]].down]
    placed, staying = found.placement[workload.name], Counter(live)
    arrivals = []
    for position, machine in enumerate(placed):
        staying[machine] -= 1
        if staying[machine] < 0:
            arrivals.append(position)
    return arrivals[: max(0, len(placed) - len(live))]


def _admitted(fleet: ResolvedFleet, newcomers: list[int], found: Plan, first_fit: Admission) -> Admission:
    gained = {fleet.workloads[each].name: _new_replicas(fleet, fleet.workloads[each], found) for each in newcomers}
    machines = {name: tuple(found.placement[name][at] for at in new) for name, new in gained.items() if new}
    devices = {
        name: tuple(found.gpu_devices[name][at] for at in gained[name])
        for name in machines
        if name in found.gpu_devices
    }
    return Admission(
        status="admitted",
        workload=first_fit.workload,
        machines=machines.pop(first_fit.workload, ()),
        companions=machines,
        gpu_devices=devices,
        buy=found.buy,
        summary=first_fit.summary,
        plan=_restated(fleet, found),
    )


def make_room(
    fleet: Fleet,
    workload: str,
    *,
    group: str | None = None,
    buy: bool = False,
    constraints: str | None = None,
    provider_constraints: str | None = None,
    **keywords: Unpack[SearchKeywords],
) -> Admission:
    """Admit a workload with the plan of fewest moves that places it and its partners, and starts nothing else.

    If other workloads lack replicas too, the plan is `partial` and lists them in `left_out`.

    Args:
        fleet: The machines, workloads and rules, with what runs.
        workload: The name of the workload.
        group: A sovereign group that its new replicas must be in.
        buy: Whether machines may be bought.
        constraints: One more, innermost layer of portable constraints.
        provider_constraints: The same, in the provider's language.
        **keywords: The search keywords of `plan`, but for `goals`.
    """
    options = SearchOptions.from_keywords(keywords, SearchKeywords)
    clock = options.start_clock()
    first_fit = admit(
        fleet, workload, group=group, buy=buy, constraints=constraints, provider_constraints=provider_constraints
    )
    whole = layered_problem(fleet, workload, constraints, provider_constraints).fleet
    target = whole.find_workload(workload)
    newcomers = [target, *partners_of(whole, target)]
    narrowed = with_overrides(narrow_to(whole, target), None, options.max_moves)
    own = compile_fleet(narrowed)
    problem = own.derive(add=_restrictions(own.fleet, newcomers, group, buy), goals=_GOALS)
    found = plan_problem(narrowed, problem, clock, options, made_for=fleet)
    if found.succeeded:
        return _admitted(whole, newcomers, found, first_fit)
    return Admission(
        status="refused",
        workload=workload,
        summary=first_fit.summary,
        reason=_NO_ROOM[found.status].format(workload),
        candidates=first_fit.candidates,
        plan=found,
    )
