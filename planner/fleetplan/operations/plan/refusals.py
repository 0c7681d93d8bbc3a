"""The answers that hold no plan: blocked, infeasible and unknown.

The diagnosis is imported when needed, so a plan that succeeds never loads it.
"""

import logging

from fleetplan.operations.plan.rollout_remedies import rollout_remedies
from fleetplan.operations.plan.run import PlanRun
from fleetplan.operations.plan.scores import scores
from fleetplan.rollout.blockage import holds_of
from fleetplan.rollout.state import RolloutState
from fleetplan.solve.incumbent import Incumbent
from fleetplan_models.plan import Plan

_log = logging.getLogger(__package__)


def _seconds_to_explain(run: PlanRun) -> float:
    return run.clock.left - run.params.schedule.answer_seconds


def blocked_plan(incumbent: Incumbent, blocked: RolloutState, run: PlanRun) -> Plan:
    """Say what blocks the rollout, and what would let it through.

    Args:
        incumbent: The main search's.
        blocked: Where the rollout to its solution stopped.
        run: The options, and the time that is left.
    """
    from fleetplan.explainer.causes import located

    if blocked.out_of_time:
        return Plan(status="unknown", **scores(incumbent, None))
    holds, fleet = holds_of(blocked), incumbent.problem.fleet
    causes = tuple(
        located(fleet.spec, source, message).replace(workload=fleet.workloads[workload].name)
        for source, workload, message in holds
    )
    remedies = rollout_remedies(blocked, holds, run.within(_seconds_to_explain(run)))
    return Plan(status="blocked", conflict=causes, remedies=remedies, **scores(incumbent, None))


def refusal(incumbent: Incumbent, run: PlanRun, share: float = 1.0) -> Plan:
    """Say why no layout is valid, or else that this is not known.

    Args:
        incumbent: The main search's, with no solution.
        run: The options, and the time that is left.
        share: How much of that time the diagnosis may take.
    """
    from fleetplan.explainer.diagnosis import diagnose

    clock = run.clock.part(share * _seconds_to_explain(run))
    diagnosis = None
    if incumbent.infeasible or not clock.interrupted:
        _log.info("no valid layout was found; looking for the conflict")
        diagnosis = diagnose(incumbent.problem, clock, proved=incumbent.infeasible, seed=run.options.seed)
    if diagnosis is None:
        return Plan(status="unknown", **scores(incumbent, None))
    return Plan(
        status="infeasible",
        conflict=diagnosis.conflict,
        conflict_minimal=diagnosis.minimal,
        remedies=diagnosis.remedies,
    )
