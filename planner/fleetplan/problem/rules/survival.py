"""`survive`."""

from collections.abc import Iterator

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Source, Survival, TopologySpread


def compile_survival(fleet: ResolvedFleet) -> Iterator[Survival | TopologySpread]:
    """Yield the rule itself, and the spread that each essential quorum then needs."""
    key = fleet.spec.policy.survive
    if key is None:
        return
    essential = {index: each for index, each in enumerate(fleet.workloads) if each.spec.essential and each.high}
    replaced = tuple(index for index, each in essential.items() if each.spec.on_failure == "replace")
    quorums = tuple(index for index, each in essential.items() if each.spec.quorum)
    yield Survival(Source("survive", "policy", "survive", ""), key, replaced, quorums)
    # A majority outlives any one domain only if none holds half. Said as a spread, every engine heeds it.
    for index in quorums:
        yield TopologySpread(
            Source.of("survive", essential[index], "quorum"),
            index,
            members=(index,),
            over=key,
            eligible=(),
            max_skew=None,
            max_per_domain=(essential[index].high - 1) // 2,
            min_domains=0,
            weight=None,
            quorum=True,
        )
