"""Plan a drain or a migration, and list what was broken before it and still is."""

from collections.abc import Sequence

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.plan.answer import unchecked_plan
from fleetplan.operations.plan.notes.annotate import with_notes
from fleetplan.operations.plan.plan import checked_plan
from fleetplan.operations.plan.ranks import led_by
from fleetplan.operations.plan.run import PlanRun
from fleetplan.operations.plan.scores import plain, scores
from fleetplan.problem.naming import layout_of
from fleetplan.problem.primitives import Filter
from fleetplan.problem.problem import Problem, compile_fleet
from fleetplan.solve.incumbent import Incumbent, Solution
from fleetplan.solve.survive.standing import without_standing_losses
from fleetplan.verifier import measure_goals, standing_faults
from fleetplan_models.fleet import Fleet
from fleetplan_models.goals import Ranks
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import Migration


def moves_first(fleet: Fleet) -> Ranks | None:
    """Return the goals of `fleet` with `moves` ahead of all but `risk`, or None if it is there already."""
    ranks = led_by(fleet.policy, ["moves"])
    return None if ranks == fleet.policy.ranks else ranks


def _may_score_otherwise(fleet: Fleet) -> bool:
    """A job's search takes a replica that is down, outdated or above its workload's maximum for an ordinary one."""
    resolved = resolve_fleet(fleet)
    has_odd_replicas = any(len(each.spec.running) > each.high or each.spec.outdated for each in resolved.workloads)
    return has_odd_replicas or any(machine.down for machine in resolved.machines)


def _rescored(fleet: Fleet, problem: Problem, answer: Plan, run: PlanRun) -> Plan:
    """Give a plan its true goals. If they are not those that the search saw, its bounds say nothing of them."""
    goals = measure_goals(fleet, answer)
    if plain({goal: goals[goal] for goal in answer.goals}) == answer.goals:
        return answer
    unproved = Incumbent(problem, run.clock)
    found = Solution(layout_of(problem, answer), goals, tuple(each.value(goals) for each in unproved.objectives))
    return answer.model_copy(update=scores(unproved, found))


def plan_job(
    fleet: Fleet,
    problem: Problem,
    run: PlanRun,
    *,
    made_for: Fleet,
    filters: Sequence[Filter] = (),
    migration: Migration | None = None,
) -> Plan:
    """Return the verified plan of a job, or the reason why it has none.

    Args:
        fleet: The fleet under the options that were given.
        problem: What `job_problem` made of it.
        run: The options, and the time.
        made_for: The user's own fleet.
        filters: What the job asks besides.
        migration: What `migrate` was asked, if it is one.
    """
    problem, lost = without_standing_losses(problem, run.clock.share(run.params.schedule.standing_losses_share))
    answer = unchecked_plan(problem.derive(add=filters) if filters else problem, run)
    answer = answer.model_copy(update={"job": problem.fleet.job, "migration": migration})
    if answer.waves is not None:
        answer = answer.model_copy(update={"standing": (*standing_faults(fleet, answer), *lost)})
        if _may_score_otherwise(fleet):
            answer = _rescored(fleet, problem, answer, run)
    found = checked_plan(fleet, answer, run.options, made_for)
    return with_notes(found, compile_fleet(fleet), run, savings=False) if found.release else found
