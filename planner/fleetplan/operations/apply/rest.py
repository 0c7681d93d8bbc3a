"""What is left of a plan that was begun, and whether that holds for the fleet as it stands."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from fleetplan.verifier import broken_rules
from fleetplan.verifier.end_state import read_end_state
from fleetplan.verifier.index import index_for
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import Action, Job
from fleetplan_models.verdicts import Violation

# These count from the plan's beginning. They were checked then, and its footprint holds all that they read.
_JUDGED_AT_THE_BEGINNING = {"max_surge", "max_unavailable", "quorum", "disruption_budgets", "max_moves", "arch"}
_CHECKED_FIELDS = (
    *("status", "placement", "gpu_devices", "buy", "release", "waves"),
    *("fallbacks", "fallback_devices", "migration", "standing", "left_out"),
)


class Step(NamedTuple):
    """One action of a plan: its wave, from 1, its position in that wave, and the action with real names."""

    wave: int
    position: int
    action: Action


def _renamed(placement: Mapping[str, Sequence[str]], names: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    return {workload: tuple(names.get(each, each) for each in machines) for workload, machines in placement.items()}


def _renamed_loss(loss: str, names: Mapping[str, str]) -> str:
    key, sign, domain = loss.partition("=")
    return names.get(loss) or (f"{key}{sign}{names.get(domain, domain)}" if key == "machine" else loss)


def _renamed_fallbacks(plan: Plan, names: Mapping[str, str]) -> dict[str, object]:
    if plan.fallbacks is None:
        return {}
    devices = {_renamed_loss(loss, names): lists for loss, lists in (plan.fallback_devices or {}).items()}
    return {
        "fallbacks": {_renamed_loss(loss, names): _renamed(found, names) for loss, found in plan.fallbacks.items()},
        "fallback_devices": devices or None,
    }


def _machines_of(steps: Iterable[Step], kind: str) -> set[str]:
    return {step.action.machine for step in steps if step.action.action == kind}


def rest_of(plan: Plan, left: Sequence[Step], names: Mapping[str, str]) -> Plan:
    """Return a plan with only the steps that are left. Waves that are done are empty, so the others keep their numbers.

    Args:
        plan: The whole plan, whose commitments are made by now.
        left: Its steps that are not done.
        names: The real names of bought machines, by the plan's.
    """
    waves: list[list[Action]] = [[] for _ in plan.waves or ()]
    for step in left:
        waves[step.wave - 1].append(step.action)
    to_buy, to_release = _machines_of(left, "buy"), _machines_of(left, "release")
    return plan.model_copy(
        update={
            "placement": _renamed(plan.placement, names),
            "buy": tuple(order for order in plan.buy if order.name in to_buy),
            "release": tuple(name for name in plan.release if name in to_release),
            "waves": tuple(map(tuple, waves)),
            "commit": None,
            "commit_spend": None,
            "new_commitments": (),
            **_renamed_fallbacks(plan, names),
        }
    )


def _job_left(fleet: Fleet, rest: Plan) -> Job:
    """What is left is judged as a job: it need not mend what an edit has broken elsewhere."""
    actions = [action for wave in rest.waves or () for action in wave]
    if rest.job and rest.job.kind == "drain":
        present = {name for entry in fleet.machines for name in entry.names}
        return rest.job.replace(machines=tuple(name for name in rest.job.machines if name in present))
    machines = tuple(action.machine for action in actions if action.action in ("maintain", "release"))
    return Job(kind="maintain", machines=machines)


def fitted(fleet: Fleet, rest: Plan) -> Plan:
    """Return the rest of a plan with an end state in which all that it does not touch stays as the fleet has it."""
    touched = {action.workload for wave in rest.waves or () for action in wave}
    end = read_end_state(index_for(fleet, rest), rest)
    homes = {workload.name: list(workload.spec.running) for workload in end.index.workloads}
    for machine in end.on:
        for daemon in end.index.daemons_on(machine):
            homes[end.index.workloads[daemon].name].append(machine.name)
    placement, devices = {}, {}
    for workload in end.index.workloads:
        name, planned = workload.name, rest.placement.get(workload.name, ())
        if name in touched or sorted(planned) == sorted(homes[name]):
            placement[name], devices[name] = planned, rest.gpu_devices.get(name)
        else:
            placement[name], devices[name] = tuple(homes[name]), workload.spec.running_devices
    gpu_devices = {name: lists for name, lists in devices.items() if lists}
    return rest.model_copy(update={"placement": placement, "gpu_devices": gpu_devices})


def violations_of_rest(fleet: Fleet, rest: Plan) -> list[Violation]:
    """Return the rules that the rest of a plan, as `fitted` gives it, breaks from where a fleet stands."""
    checked = Plan(job=_job_left(fleet, rest), **{field: getattr(rest, field) for field in _CHECKED_FIELDS})
    # Halfway through a move, a fault that a job leaves may look smaller than it was and will be.
    standing = {(cause.rule, cause.message) for cause in rest.standing}
    found = (each for each in broken_rules(fleet, checked) if each.rule not in _JUDGED_AT_THE_BEGINNING)
    return [each for each in found if (each.rule, each.message) not in standing]
