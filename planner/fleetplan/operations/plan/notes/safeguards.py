"""The defaults that keep a plan safe at a price, each with the way to lift it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from fleetplan.operations.plan.notes.outlook import ranks_through_cost
from fleetplan.problem.goals.objective import Objective
from fleetplan.problem.goals.rank import Rank
from fleetplan.problem.goals.registry import GOALS
from fleetplan.problem.primitives import Filter
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules import architecture
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.words import listed

_MOST_NAMED = 3


class Safeguard(NamedTuple):
    """One default that binds a problem.

    Attributes:
        kind: The kind of its note.
        what: What it does, as the subject of a sentence.
        remedy: How to lift it.
        lifted: Makes the problem without it, ranked as far as `cost`.
    """

    kind: str
    what: str
    remedy: str
    lifted: Callable[[], Problem]


def _risk(problem: Problem) -> Iterator[Safeguard]:
    *earlier, last = ranks_through_cost(problem)
    others = [rank for rank in earlier if rank.goals != ("risk",)]
    if len(others) < len(earlier) and GOALS["risk"].can_vary(problem):
        goals = ",".join(str(rank) for rank in (*others, last) if rank not in _idle(problem, others))
        yield Safeguard(
            "risk",
            "Keeping each workload in as many zones and on as many machines, and off those with no size,",
            f"To take that risk, rank it after cost: --goals {goals},risk.",
            lambda: problem.derive(goals=[*others, last]),
        )


def _idle(problem: Problem, ranks: Sequence[Rank]) -> list[Rank]:
    """Return the ranks in which all layouts tie, which a list of goals may as well leave out."""
    return [rank for rank in ranks if not Objective.of(rank).can_vary(problem)]


def _arch(problem: Problem) -> Iterator[Safeguard]:
    bound = [rule.workload for rule in problem.all(Filter) if rule.source.rule == architecture.RULE]

    def lifted() -> Problem:
        spec = problem.fleet.spec
        multi_arch = spec.model_copy(update={"policy": spec.policy.replace(multi_arch=True)})
        return problem.on_fleet(replace(problem.fleet, spec=multi_arch), goals=ranks_through_cost(problem))

    if bound:
        names = listed((problem.workloads[workload].name for workload in bound), _MOST_NAMED)
        remedy = "Set multi_arch = true on a workload that is built for the others too, or in [policy] for all."
        yield Safeguard("arch", f"Keeping {names} to the same arch", remedy, lifted)


def _without_vote(machine: ResolvedMachine) -> ResolvedMachine:
    return replace(machine, sovereign_role="non-voter") if machine.voter else machine


def _voters(problem: Problem) -> Iterator[Safeguard]:
    machines = problem.fleet.machines
    kept = [
        machine.name for machine in machines if machine.voter and machine.price and _without_vote(machine).releasable
    ]

    def lifted() -> Problem:
        fleet = replace(problem.fleet, machines=tuple(map(_without_vote, machines)))
        return problem.on_fleet(fleet, goals=ranks_through_cost(problem))

    if kept:
        remedy = 'To let one go, take it out of its quorum and set sovereign_role = "non-voter".'
        yield Safeguard("voters", f"Never releasing a voter ({listed(kept, _MOST_NAMED)})", remedy, lifted)


def safeguards(problem: Problem) -> list[Safeguard]:
    """Return the safeguards of `problem` that could bear on its bill."""
    if not ranks_through_cost(problem) or not GOALS["cost"].can_vary(problem):
        return []
    return [*_risk(problem), *_arch(problem), *_voters(problem)]
