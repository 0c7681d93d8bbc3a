"""Say what a rollout is stuck on."""

from collections.abc import Iterator
from typing import NamedTuple

from fleetplan.problem.layout import name_machines
from fleetplan.problem.primitives import Filter, Resource, Source
from fleetplan.problem.tallies import LimitRow
from fleetplan.problem.verdicts import limit_terms
from fleetplan.rollout.obstacles import in_the_way, waiting
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica
from fleetplan.rollout.state import RolloutState

_MOST_LINKS = 12


class Hold(NamedTuple):
    source: Source
    workload: int
    message: str


class _Reading:
    def __init__(self, stage: RolloutState) -> None:
        self.stage, self.workloads = stage, stage.problem.workloads
        self.names, _ = name_machines(stage.problem, stage.target.candidates.tolist())

    def title(self, piece: RolloutReplica) -> str:
        return f"{'' if piece.old == CURRENT else 'the old '}{self.workloads[piece.workload].name}"

    def start(self, piece: RolloutReplica) -> tuple[Hold, list[RolloutReplica]]:
        """Return why a replica cannot start, and the leavers that it waits for."""
        stage, workload = self.stage, self.workloads[piece.workload]
        cannot = f"{workload.name} cannot start on {self.names[piece.machine]}"
        if obstacle := stage.occupancy.obstacle(piece):
            leavers = in_the_way(stage, piece, obstacle)
            who = ", ".join(dict.fromkeys(f"{self.title(p)} leaves {self.names[p.machine]}" for p in leavers[:3]))
            if isinstance(obstacle, LimitRow) and (guard := obstacle.rule.guard) is not None:
                source, rule = obstacle.rule.source, obstacle.rule
                why = f"a {rule.over} with {self.workloads[guard].name} may hold {limit_terms(rule)}"
            elif isinstance(obstacle, LimitRow):
                source, why = obstacle.rule.source, f"there is no room for another {obstacle.rule.what}"
                why += "" if obstacle.rule.over in (None, "machine") else f" in its {obstacle.rule.over}"
            elif isinstance(obstacle, Filter):
                source, why = obstacle.source, "the machine takes no new replica of it"
            else:
                source = obstacle.source
                why = f"too little {obstacle.name if isinstance(obstacle, Resource) else 'GPU'} is free"
            return Hold(source, piece.workload, f"{cannot}{f' until {who}' if who else ''}: {why}"), leavers
        own = [each for each, count in stage.excess[piece.workload].items() if count > 0]
        needs = stage.occupancy.rows[piece.workload].affinities
        if stage.pace.may_start(piece.workload) and needs:
            need = next((need for need in needs if not stage.occupancy.count(need.partners, piece.machine)), needs[0])
            limit = "" if stage.cap is None else f", in waves of at most {stage.cap} (--max-parallel)"
            message = f"{cannot} without {need.rule.what}, which cannot start there with it{limit}"
            return Hold(need.rule.source, piece.workload, message), []
        message = f"{cannot} until one of its replicas stops: max_surge is {workload.max_surge}"
        return Hold(Source.of("max_surge", workload, "rollout.max_surge"), piece.workload, message), own

    def stop(self, piece: RolloutReplica) -> Hold:
        stage, at, workload = self.stage, piece.workload, self.workloads[piece.workload]
        cannot = f"{self.title(piece)} cannot stop on {self.names[piece.machine]}"
        match stage.pace.stop_barred_by(at):
            case "max_unavailable":
                detour = "no other machine has room for it meanwhile" if workload.movable else "it is not movable"
                detour = detour if workload.max_surge else "max_surge is 0"
                message = f"{cannot} first: max_unavailable is {workload.max_unavailable}, and {detour}"
                return Hold(Source.of("max_unavailable", workload, "rollout.max_unavailable"), at, message)
            case "quorum":
                return Hold(Source.of("quorum", workload), at, f"{cannot} first: the rest would be no majority")
            case "disruption_budgets":
                number = stage.pace.spent_budget(at) or 0
                budget = stage.pace.budgets[number]
                title = budget.name or ", ".join(budget.workloads)
                message = f"{cannot} first: the budget of {title} allows {budget.max_unavailable} unavailable"
                return Hold(
                    Source("disruption_budgets", "disruption_budgets", str(number), "max_unavailable"), at, message
                )
        need = stage.needed_by[at][0]
        other = self.workloads[need.rule.workload].name
        return Hold(need.rule.source, at, f"{cannot} while {other} needs it, and the two cannot leave together")

    def holds(self) -> Iterator[Hold]:
        """Follow who waits for whom until the chain closes or ends."""
        stage = self.stage
        starts = sorted(waiting(stage), key=lambda piece: stage.occupancy.obstacle(piece) is None)
        leavers = [piece for mine in stage.excess.values() for piece, count in mine.items() if count > 0]
        queue, seen, stops = starts[:1], set[RolloutReplica](), [] if starts else leavers[:_MOST_LINKS]
        while queue and len(seen) < _MOST_LINKS:
            if (piece := queue.pop(0)) in seen:
                continue
            seen.add(piece)
            hold, awaited = self.start(piece)
            yield hold
            stops += awaited[:3]
            partners = {p for need in stage.occupancy.rows[piece.workload].affinities for p in need.rule.partners}
            for workload in dict.fromkeys([*(each.workload for each in awaited[:3]), *sorted(partners)]):
                queue += [each for each in starts if each.workload == workload][:1]
        for piece in {piece.workload: piece for piece in stops}.values():
            if stage.pace.stop_barred_by(piece.workload) or piece.workload in stage.needed_by:
                yield self.stop(piece)


def holds_of(stage: RolloutState) -> list[Hold]:
    return list(_Reading(stage).holds())
