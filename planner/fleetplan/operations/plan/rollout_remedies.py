"""Changes that would let a blocked rollout through. Each is checked by ordering the same end state again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from fleetplan.explainer.amend import amended, as_written
from fleetplan.fleet.resolve.fleet import ResolvedFleet, resolve_fleet
from fleetplan.operations.plan.run import PlanRun
from fleetplan.problem.audit import audit
from fleetplan.problem.naming import end_state, layout_of
from fleetplan.problem.problem import Problem
from fleetplan.rollout.blockage import Hold
from fleetplan.rollout.obstacles import waiting
from fleetplan.rollout.order import Route
from fleetplan.rollout.state import RolloutState
from fleetplan_models.conflict import Amendment, Remedy
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan

_MOST_OF_A_KIND = 3
_MOST_NAMED = 6
_MOST_AT_ONCE = 200
_PACE_ALLOWS = {"max_unavailable": "unavailable", "max_surge": "extra"}
# Leaves room for a suffix within the longest legal name.
_LONGEST_STEM = 100


class _Trial(NamedTuple):
    """A remedy that is yet to be checked, and a way to make the fleet that follows it."""

    remedy: Remedy
    changed_fleet: Callable[[], Fleet]


def _trial(blocked: RolloutState, kind: str, message: str, amendments: Sequence[Amendment]) -> _Trial:
    remedy = Remedy(kind=kind, message=message, amendments=tuple(amendments))
    return _Trial(remedy, lambda: amended(blocked.problem.fleet.spec, amendments))


def _with_pace(blocked: RolloutState, workloads: Sequence[int], key: str) -> _Trial:
    """Raise one key of these workloads' `rollout` by one."""
    amendments, changes = [], []
    for index in workloads:
        workload = blocked.problem.workloads[index]
        raised = getattr(workload, key) + 1
        pace = as_written(workload.spec.rollout) | {key: raised}
        amendments.append(Amendment(section="workloads", name=workload.name, fields={"rollout": pace}))
        changes.append(f"{workload.name} to {raised}")
    message = f"allow one more {_PACE_ALLOWS[key]} replica: raise rollout.{key} of {', '.join(changes[:_MOST_NAMED])}"
    if len(changes) > _MOST_NAMED:
        message += f", and by one for {len(changes) - _MOST_NAMED} more workloads"
    return _trial(blocked, key, message, amendments)


def _with_budget(fleet: Fleet, number: int) -> _Trial:
    budgets = list(fleet.disruption_budgets)
    budget = budgets[number]
    if budget.min_available is None:
        budgets[number] = budget.replace(max_unavailable=(budget.max_unavailable or 0) + 1)
        change = f"raise the disruption budget of {budget.title} to {budgets[number].max_unavailable}"
    else:
        budgets[number] = budget.replace(min_available=max(0, budget.min_available - 1))
        change = f"lower min_available in the disruption budget of {budget.title} to {budgets[number].min_available}"
    message = f"allow one more unavailable replica: {change}"
    remedy = Remedy(kind="disruption_budgets", message=message)
    return _Trial(remedy, lambda: fleet.replace(disruption_budgets=tuple(budgets)))


def _spare_name(fleet: ResolvedFleet, like: str) -> str:
    number = 1
    while (name := f"{like[:_LONGEST_STEM]}-spare-{number}") in fleet.machine_index:
        number += 1
    return name


def _with_machine(blocked: RolloutState, machine: int) -> _Trial:
    fleet = blocked.problem.fleet
    model = fleet.machines[machine]
    name = _spare_name(fleet, model.name)
    entry = next(entry for entry in fleet.spec.machines if entry.name == model.entry)
    fields = as_written(entry)
    fields.pop("name")
    fields.pop("count", None)
    message = f"add one machine like {model.name}, as spare room for the rollout"
    return _trial(blocked, "add_machine", message, [Amendment(section="machines", name=name, fields=fields)])


def _workload_groups(blocked: RolloutState, held: Sequence[int]) -> list[list[int]]:
    """Return a few workloads singly, and then all that have a replica to stop."""
    groups = [[workload] for workload in held[:_MOST_OF_A_KIND]]
    everyone = [workload for workload, replicas in blocked.excess.items() if replicas]
    if 1 < len(everyone) <= _MOST_AT_ONCE:
        groups.append(everyone)
    return groups


def _surge_trials(blocked: RolloutState, holds: Sequence[Hold], groups: Sequence[Sequence[int]]) -> list[_Trial]:
    workloads = blocked.problem.workloads
    if not any(hold.source.rule == "max_surge" or not workloads[hold.workload].max_surge for hold in holds):
        return []
    trials = []
    for group in groups:
        may_surge = [each for each in group if workloads[each].spec.archetype != "appliance"]
        if may_surge:
            trials.append(_with_pace(blocked, may_surge, "max_surge"))
    return trials


def _budget_trials(blocked: RolloutState, holds: Sequence[Hold]) -> list[_Trial]:
    budgets = {int(hold.source.key) for hold in holds if hold.source.section == "disruption_budgets"}
    return [_with_budget(blocked.problem.fleet.spec, number) for number in sorted(budgets)]


def _machine_trials(blocked: RolloutState, held: Sequence[int]) -> list[_Trial]:
    leaving = [replica for workload in held for replica in blocked.excess[workload]]
    machines = dict.fromkeys(replica.machine for replica in [*leaving, *waiting(blocked)])
    declared = [machine for machine in machines if machine < blocked.problem.declared]
    return [_with_machine(blocked, machine) for machine in declared[:_MOST_OF_A_KIND]]


def _trials(blocked: RolloutState, holds: Sequence[Hold]) -> Iterator[list[_Trial]]:
    """Yield lists of changes of one kind, the smallest first."""
    held = list(dict.fromkeys(hold.workload for hold in holds))
    groups = _workload_groups(blocked, held)
    yield [_with_pace(blocked, group, "max_unavailable") for group in groups]
    yield _surge_trials(blocked, holds, groups)
    yield _budget_trials(blocked, holds)
    yield _machine_trials(blocked, held)


def _unblocks(trial: _Trial, problem: Problem, end: Plan, run: PlanRun) -> bool:
    """Whether the changed fleet has a rollout to the end state, under the rules that the operation added too."""
    changed = problem.on_fleet(resolve_fleet(trial.changed_fleet()))
    added = tuple(machine.name for machine in changed.fleet.machines[problem.declared :])
    layout = layout_of(changed, end.model_copy(update={"release": end.release + added}))
    return audit(changed, layout).broken is None and isinstance(run.order(changed, layout), Route)


def _only_max_parallel_blocks(blocked: RolloutState, run: PlanRun) -> bool:
    if run.options.max_parallel is None:
        return False
    uncapped = PlanRun(replace(run.options, max_parallel=None), run.clock)
    return isinstance(uncapped.order(blocked.problem, blocked.target), Route)


def rollout_remedies(blocked: RolloutState, holds: Sequence[Hold], run: PlanRun) -> tuple[Remedy, ...]:
    """Return the smallest change of each kind that lets a rollout through.

    Args:
        blocked: Where the rollout stopped.
        holds: What holds it there.
        run: The options, and the time for the trials.
    """
    remedies = []
    if _only_max_parallel_blocks(blocked, run):
        remedies.append(Remedy(kind="max_parallel", message="raise --max-parallel, or leave it out"))
    end = end_state(blocked.problem, blocked.target)
    for trials in _trials(blocked, holds):
        for trial in trials:
            if run.clock.left and _unblocks(trial, blocked.problem, end, run):
                remedies.append(trial.remedy)
                break
    return tuple(remedies)
