"""What a failure does to a set, from what it does to the members."""

from collections.abc import Sequence

from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import ReplicaSet
from fleetplan_models.drill import Effect, Fate


def effect_on_set(ledger: Ledger, group: ReplicaSet, of_members: Sequence[Effect]) -> Effect:
    """Return one effect in place of those on some members of a set. The worst hit gives the cause.

    Args:
        ledger: The placement, once the replacements run.
        group: The set.
        of_members: The effect on each member that the failure touched.
    """
    after = sum(ledger.totals[member] for member in group.members)
    harmed = sorted((each for each in of_members if each.fate != "replaced"), key=lambda each: not each.essential)
    fate: Fate = "degraded" if after else "lost"
    return Effect(
        workload=group.name,
        service=of_members[0].service,
        essential=any(each.essential for each in of_members),
        fate=fate if harmed else "replaced",
        before=after + sum(each.before - each.after for each in of_members),
        failed=sum(each.failed for each in of_members),
        after=after,
        machines=tuple(machine for each in of_members for machine in each.machines),
        rule=harmed[0].rule if harmed else None,
        cause=f"{harmed[0].workload}: {harmed[0].cause}" if harmed else None,
        members=tuple(each.workload for each in of_members),
    )
