"""Notes on the spare room that a plan gives up with the machines that it releases."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from fleetplan.operations.plan.run import PlanRun
from fleetplan.problem.counts import sum_by
from fleetplan.problem.layout import Layout, running_layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.solve.survive.standing import shortfalls
from fleetplan_models.plan import Note
from fleetplan_models.words import listed

_MOST_NAMED = 4
# In a repeatable run, each look at the clock stands for this much work.
_SECONDS_PER_LOOK = 1e-4


def _without_room(problem: Problem, layout: Layout, workloads: Collection[int], *, exact: bool) -> list[int]:
    """Return those of some workloads of which no machine could take one more replica."""
    if not workloads:
        return []
    machines = np.flatnonzero(layout.on)
    load = sum_by(layout.machine, problem.demand[layout.workload], len(layout.candidates))
    free = (problem.capacity[layout.candidates] - load)[machines]
    ledger = Ledger(problem, layout, end_state=False) if exact else None
    roomy_by_shape: dict[tuple[int, bytes], Ints] = {}

    def has_room(workload: int) -> bool:
        profile, demand = int(problem.profile[workload]), problem.demand[workload]
        if (shape := (profile, demand.tobytes())) not in roomy_by_shape:
            is_open = problem.access[profile, layout.candidates[machines]] == OPEN
            roomy_by_shape[shape] = machines[is_open & (free >= demand).all(axis=1)]
        roomy = roomy_by_shape[shape]
        return any(ledger.fits(workload, int(machine)) for machine in roomy) if ledger else len(roomy) > 0

    return [workload for workload in workloads if not has_room(workload)]


def _newly_without_room(problem: Problem, before: Layout, after: Layout, run: PlanRun) -> list[int]:
    exact = len(after.workload) <= run.params.notes.exact_replicas
    runs = (problem.totals(after.workload) > 0) & (problem.keepable > 0)
    cramped = _without_room(problem, after, np.flatnonzero(runs).tolist(), exact=exact)
    return sorted(set(cramped).difference(_without_room(problem, before, cramped, exact=exact)))


def _newly_exposed(problem: Problem, before: Layout, after: Layout, run: PlanRun) -> list[int] | None:
    """Return the workloads that survive any machine's loss before a plan and not after, or None for lack of time."""
    clock = run.clock.part(run.params.notes.survey_seconds)

    def keep_going() -> bool:
        clock.charge(_SECONDS_PER_LOOK)
        return clock.left > 0

    def exposed(layout: Layout) -> set[int] | None:
        found = shortfalls(problem, layout, "machine", keep_going) if clock.left else None
        return None if found is None else {workload for each in found for workload in each.workloads}

    if len(after.workload) > run.params.notes.exact_replicas or (afterwards := exposed(after)) is None:
        return None
    already = exposed(before) if afterwards else set()
    return None if already is None else sorted(each for each in afterwards - already if problem.keepable[each])


def _must_be_replaced(problem: Problem, layout: Layout, workloads: Iterable[int]) -> list[int]:
    at_minimum = problem.totals(layout.workload) <= problem.low
    specs = ((workload, problem.workloads[workload].spec) for workload in workloads if at_minimum[workload])
    return [workload for workload, spec in specs if spec.essential and spec.on_failure == "replace"]


def _names(problem: Problem, workloads: Iterable[int]) -> str:
    return listed((problem.workloads[workload].name for workload in workloads), _MOST_NAMED)


def room_notes(problem: Problem, layout: Layout, run: PlanRun) -> Iterator[Note]:
    """Yield a note if a workload loses the room for its next surge, and one if it loses that for a machine's loss.

    Args:
        problem: The fleet's own rules.
        layout: The end state of a plan that releases machines.
        run: The time for the notes.
    """
    before = running_layout(problem)
    cramped = _newly_without_room(problem, before, layout, run)
    if surging := [workload for workload in cramped if problem.workloads[workload].max_surge]:
        message = f"The machines that are left have no room for a surge of {_names(problem, surging)}"
        remedy = "Keep a machine, set headroom, or allow rollout.max_unavailable."
        yield Note(kind="surge", message=f"{message}, so the next update cannot start first. {remedy}")
    if "machine" in problem.fleet.spec.policy.survive_keys:
        return
    exposed = _newly_exposed(problem, before, layout, run)
    if exposed := _must_be_replaced(problem, layout, cramped) if exposed is None else exposed:
        message = f"After this plan, {_names(problem, exposed)} would not survive the loss of a machine"
        remedy = 'To keep that room, set survive = "machine" in [policy].'
        yield Note(kind="machine_loss", message=f"{message}, for which there is room today. {remedy}")
