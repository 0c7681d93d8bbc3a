"""Tell an edit that touches what is left of a plan from one that does not."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from fleetplan.fleet.state.basis import short_digest
from fleetplan.operations.load import Sources
from fleetplan.verifier.end_state import read_end_state
from fleetplan.verifier.index import index_for
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import Action
from fleetplan_models.state import Deployed, Footprint

_OBSERVED = {"running", "running_devices", "outdated", "unready", "replica_names"}


def _actions(rest: Plan) -> list[Action]:
    return [action for wave in rest.waves or () for action in wave]


def _guarded(sources: Sources, rest: Plan) -> list[str]:
    """Return the workloads that a plan starts, stops or takes down, and those that share a budget with one."""
    actions = _actions(rest)
    paused = {action.machine for action in actions if action.action == "maintain"}
    touched = {action.workload for action in actions if action.workload}
    touched.update(each.name for each in sources.fleet.workloads if not paused.isdisjoint(each.running))
    budgets = [budget for budget in sources.fleet.disruption_budgets if not touched.isdisjoint(budget.workloads)]
    return sorted(touched.union(*(budget.workloads for budget in budgets)))


def _workload_digests(sources: Sources, rest: Plan) -> dict[str, str]:
    declared = {workload.name: workload for workload in sources.declared.workloads}
    budgets = defaultdict(list)
    for budget in sources.declared.disruption_budgets:
        said = short_digest(budget.model_dump(mode="json", exclude={"name"}))
        for name in budget.workloads:
            budgets[name].append(said)

    def digest(name: str) -> str:
        workload = declared.get(name)
        spec = workload and workload.model_dump(mode="json", exclude_defaults=True, exclude=_OBSERVED)
        return short_digest([spec, sorted(budgets[name])])

    return {name: digest(name) for name in _guarded(sources, rest)}


def files_digest(sources: Sources) -> str:
    """Digest what a fleet's files say, which no recorded action changes."""
    return short_digest(sources.declared.model_dump_json(exclude_unset=True))


def footprint_of(sources: Sources, rest: Plan, names: Mapping[str, str]) -> Footprint:
    """Return what a plan's actions rest on, as far as replaying them would not show a change in it.

    Args:
        sources: The fleet as it stands.
        rest: What is left of the plan.
        names: The real names of bought machines, by the plan's.
    """
    planned = {real: name for name, real in names.items()}
    machines = read_end_state(index_for(sources.fleet, rest), rest).machines
    digests = {}
    for name in sorted({action.machine for action in _actions(rest)} & machines.keys()):
        machine = machines[name].resolved
        said = [machine.instance_type, machine.arch, machine.zone, machine.market, str(machine.price), machine.down]
        digests[planned.get(name, name)] = short_digest(said)
    down = tuple(name for name, machine in machines.items() if machine.resolved.down)
    return Footprint(
        files=files_digest(sources), workloads=_workload_digests(sources, rest), machines=digests, down=down
    )


def _misplaced(sources: Sources, rest: Plan) -> set[str]:
    """Return the workloads that the actions left would not lead to the plan's end state."""
    placed = Counter((each.name, machine) for each in sources.fleet.workloads for machine in each.running)
    for action in _actions(rest):
        if action.workload:
            placed[action.workload, action.machine] += 1 if action.action == "start" else -1
    placed.subtract((name, machine) for name, machines in rest.placement.items() for machine in machines)
    daemons = {each.name for each in sources.fleet.workloads if each.declared_replicas == "every"}
    return {name for (name, _), excess in placed.items() if excess} - daemons


def _less_healthy(sources: Sources, newly_down: set[str]) -> Iterator[str]:
    for workload in sources.fleet.workloads:
        recorded = sources.recorded.workloads.get(workload.name, Deployed()) if sources.recorded else Deployed()
        if len(workload.unready) > len(recorded.unready) or not newly_down.isdisjoint(workload.running):
            yield workload.name


def changes_under(sources: Sources, rest: Plan, before: Footprint, names: Mapping[str, str]) -> Iterator[str]:
    """Yield, in words, each change since a plan was begun that touches what is left of it.

    Args:
        sources: The fleet as it stands.
        rest: What is left of the plan.
        before: Its footprint when it was begun.
        names: The real names of bought machines, by the plan's.
    """
    now = footprint_of(sources, rest, names)
    misplaced = _misplaced(sources, rest)
    unwell = set(_less_healthy(sources, set(now.down) - set(before.down)))
    for name, digest in now.workloads.items():
        if digest != before.workloads.get(name):
            yield f"the workload {name}, or a budget of it, was edited"
        elif name in misplaced:
            yield f"{name} does not run where the plan has left it"
        elif name in unwell:
            yield f"{name} has fewer replicas up"
    for name, digest in now.machines.items():
        if digest != before.machines.get(name):
            yield f"the type, zone, price or health of {names.get(name, name)} is not as it was"
