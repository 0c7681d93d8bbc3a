"""Changes that would let a blocked rollout through. Each is checked by ordering the same end state again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count

from fleetplan.explainer.amend import amended, as_written
from fleetplan.operations.plan.effort import Effort
from fleetplan.problem.audit import audit
from fleetplan.problem.naming import end_state, layout_of
from fleetplan.problem.problem import compile_fleet
from fleetplan.rollout.blockage import Hold
from fleetplan.rollout.obstacles import waiting
from fleetplan.rollout.order import Route
from fleetplan.rollout.state import RolloutState
from fleetplan_models.conflict import Amendment, Remedy
from fleetplan_models.fleet import Fleet

_MOST_OF_A_KIND = 3
_MOST_NAMED = 6
_MOST_AT_ONCE = 200
Trial = tuple[Remedy, Callable[[], Fleet]]


def _trial(stuck: RolloutState, kind: str, message: str, amendments: Sequence[Amendment]) -> Trial:
    remedy = Remedy(kind=kind, message=message, amendments=tuple(amendments))
    return remedy, lambda: amended(stuck.problem.fleet.spec, amendments)


def _with_pace(stuck: RolloutState, workloads: Sequence[int], key: str) -> Trial:
    raised = [(each, getattr(each, key) + 1) for each in map(stuck.problem.workloads.__getitem__, workloads)]
    names = ", ".join(f"{each.name} to {value}" for each, value in raised[:_MOST_NAMED])
    rest = f", and by one for {len(raised) - _MOST_NAMED} more workloads" if len(raised) > _MOST_NAMED else ""
    what = "unavailable" if key == "max_unavailable" else "extra"
    amendments = [
        Amendment(section="workloads", name=each.name, fields={"rollout": as_written(each.spec.rollout) | {key: value}})
        for each, value in raised
    ]
    return _trial(stuck, key, f"allow one more {what} replica: raise rollout.{key} of {names}{rest}", amendments)


def _with_budget(fleet: Fleet, number: int) -> Trial:
    budgets = list(fleet.disruption_budgets)
    budgets[number] = budget = budgets[number].replace(max_unavailable=budgets[number].max_unavailable + 1)
    title = budget.name or ", ".join(budget.workloads)
    message = f"allow one more unavailable replica: raise the disruption budget of {title} to {budget.max_unavailable}"
    remedy = Remedy(kind="disruption_budgets", message=message)
    return remedy, lambda: fleet.replace(disruption_budgets=tuple(budgets))


def _with_machine(stuck: RolloutState, machine: int) -> Trial:
    fleet = stuck.problem.fleet
    model = fleet.machines[machine]
    name = next(
        name for number in count(1) if (name := f"{model.name[:100]}-spare-{number}") not in fleet.machine_index
    )
    entry = next(entry for entry in fleet.spec.machines if entry.name == model.entry)
    fields = {key: value for key, value in as_written(entry).items() if key not in ("name", "count")}
    message = f"add one machine like {model.name}, as spare room for the rollout"
    return _trial(stuck, "add_machine", message, [Amendment(section="machines", name=name, fields=fields)])


def _trials(stuck: RolloutState, holds: Sequence[Hold]) -> Iterator[list[Trial]]:
    """Yield lists of changes of one kind, the smallest first."""
    problem = stuck.problem
    named = list(dict.fromkeys(hold.workload for hold in holds))
    everyone = [at for at, mine in stuck.excess.items() if mine]
    groups = [[at] for at in named[:_MOST_OF_A_KIND]] + [everyone] * (1 < len(everyone) <= _MOST_AT_ONCE)
    yield [_with_pace(stuck, group, "max_unavailable") for group in groups]
    if any(hold.source.rule == "max_surge" or not problem.workloads[hold.workload].max_surge for hold in holds):
        may_surge = ([at for at in group if problem.workloads[at].spec.archetype != "appliance"] for group in groups)
        yield [_with_pace(stuck, group, "max_surge") for group in may_surge if group]
    budgets = {int(hold.source.key) for hold in holds if hold.source.section == "disruption_budgets"}
    yield [_with_budget(problem.fleet.spec, number) for number in sorted(budgets)]
    machines = [piece.machine for at in named for piece in stuck.excess[at]] + [
        piece.machine for piece in waiting(stuck)
    ]
    declared = [machine for machine in dict.fromkeys(machines) if machine < problem.declared]
    yield [_with_machine(stuck, machine) for machine in declared[:_MOST_OF_A_KIND]]


def rollout_remedies(stuck: RolloutState, holds: Sequence[Hold], effort: Effort) -> tuple[Remedy, ...]:
    problem, found = stuck.problem, []
    end = end_state(problem, stuck.target)

    def works(fleet: Fleet) -> bool:
        changed = compile_fleet(fleet)
        added = tuple(machine.name for machine in changed.fleet.machines[problem.declared :])
        layout = layout_of(changed, end.model_copy(update={"release": end.release + added}))
        return audit(changed, layout).broken is None and isinstance(effort.order(changed, layout), Route)

    if effort.max_parallel and isinstance(replace(effort, max_parallel=None).order(problem, stuck.target), Route):
        found.append(Remedy(kind="max_parallel", message="raise --max-parallel, or leave it out"))
    for trials in _trials(stuck, holds):
        found += next(([remedy] for remedy, fleet in trials if effort.clock.left and works(fleet())), [])
    return tuple(found)
