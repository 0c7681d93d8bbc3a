"""What a failure does to a set, from what it does to the members."""

from collections.abc import Iterator, Mapping, Sequence

from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import ReplicaSet
from fleetplan_models.drill import Effect, Fate


def _effect_on_set(ledger: Ledger, group: ReplicaSet, of_members: Sequence[Effect]) -> Effect:
    """The member that is worst hit gives the cause."""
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


def with_sets_as_one(
    ledger: Ledger, set_of: Mapping[int, ReplicaSet], effects: Mapping[int, Effect]
) -> Iterator[Effect]:
    """Yield some effects in their order, with one for each set in place of those on its members.

    Args:
        ledger: The placement, once the replacements run.
        set_of: The set of each workload that is in one.
        effects: The effect on each workload that a failure touched.
    """
    told = set()
    for workload, effect in effects.items():
        if (group := set_of.get(workload)) is None:
            yield effect
        elif group not in told:
            told.add(group)
            yield _effect_on_set(ledger, group, [effects[member] for member in group.members if member in effects])
