"""The losses that a fleet does not survive as it stands. A job or an admission need not mend those."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fleetplan.problem.layout import Layout, Replica, running_layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.obligations import Obligations, declared_minimum
from fleetplan.problem.primitives import Loss, Primitive, StandingLosses, Survival, TopologySpread
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.closures import DRAIN
from fleetplan.problem.rules.survival import SOURCE, survival_rule
from fleetplan.solve.clock import Clock
from fleetplan.solve.survive.domains import losses_of
from fleetplan.solve.survive.recovery import Recovery
from fleetplan.solve.survive.replacer import KeepGoing
from fleetplan_models.conflict import Cause
from fleetplan_models.words import listed


class Shortfall(NamedTuple):
    """A loss, and the workloads that do not survive it."""

    loss: Loss
    workloads: tuple[int, ...]


class Survey(NamedTuple):
    """Every loss of one placement, tried in turn.

    Attributes:
        fallbacks: The best replacements that were found for each loss.
        shortfalls: The losses that they do not make good.
        complete: False if time ran out. The losses that were not reached are in neither.
    """

    fallbacks: dict[Loss, list[Replica]]
    shortfalls: list[Shortfall]
    complete: bool


def survey(ledger: Ledger, rule: Survival, keep_going: KeepGoing) -> Survey:
    """Try every loss of a rule on a ledger that is under the rules that hold throughout."""
    recovery = Recovery(ledger, Obligations(ledger.problem, rule), keep_going)
    fallbacks: dict[Loss, list[Replica]] = {}
    found: list[Shortfall] = []
    for loss, machines in losses_of(ledger, rule.keys).items():
        with recovery.after(loss, machines) as response:
            if not keep_going():
                return Survey(fallbacks, found, complete=False)
            fallbacks[loss] = list(response.replacer.placed)
            if failed := response.failed:
                found.append(Shortfall(loss, tuple(failed)))
    return Survey(fallbacks, found, complete=True)


def shortfalls(problem: Problem, layout: Layout, key: str, keep_going: KeepGoing) -> list[Shortfall] | None:
    """Return the losses that a layout's workloads were not found to survive, or None if time ran out.

    Args:
        problem: The rules. Its own `survive`, if any, plays no part.
        layout: Any layout.
        key: What makes a domain.
        keep_going: Turns false when time is up.
    """
    found = survey(Ledger(problem, layout, end_state=False), survival_rule(problem.fleet, [key]), keep_going)
    return found.shortfalls if found.complete else None


def _domains_failed(found: Sequence[Shortfall]) -> dict[tuple[int, str], list[str]]:
    failed = defaultdict(list)
    for loss, workloads in found:
        for workload in workloads:
            failed[workload, loss.key].append(loss.domain)
    return failed


def excusing(rule: Survival, ledger: Ledger, found: Sequence[Shortfall]) -> Survival:
    """Return a rule that asks of a ledger's workloads only what they survive today.

    A workload that fails some loss must still survive the others of those that would strike it now.
    """
    machines = ledger.problem.fleet.machines
    standing = []
    for (workload, key), failed in _domains_failed(found).items():
        runs_in = {machines[machine].domain(key) for machine in ledger.machines_of[workload]}
        standing.append(StandingLosses(workload, key, frozenset(filter(None, runs_in)).difference(failed)))
    return rule._replace(standing=(*rule.standing, *standing), fallen_voters=())


def _short_already(ledger: Ledger) -> Iterator[str]:
    """Yield the essential workloads that no fallback brings to their declared minimum, or that have no majority."""
    for workload, running in zip(ledger.problem.workloads, ledger.totals, strict=True):
        spec = workload.spec
        has_no_majority = spec.quorum and not running and spec.declared_replicas not in (0, "every")
        if spec.essential and (running < declared_minimum(workload) or has_no_majority):
            yield workload.name


def _causes(rule: Survival, ledger: Ledger, failed: Mapping[tuple[int, str], Sequence[str]]) -> Iterator[Cause]:
    problem = ledger.problem
    file, field = problem.fleet.spec.locate(SOURCE.section, SOURCE.key)

    def cause(message: str, names: Sequence[str] = ()) -> Cause:
        workload, workloads = next(iter(names), None), tuple(names) if len(names) > 1 else None
        return Cause(rule=SOURCE.rule, workload=workload, workloads=workloads, message=message, file=file, field=field)

    yield from (cause(str(voters)) for voters in rule.fallen_voters)
    alike = defaultdict(list)
    for (workload, key), domains in failed.items():
        alike[key, tuple(domains)].append(problem.workloads[workload].name)
    for (key, domains), names in alike.items():
        yield cause(f"{listed(names)} would not survive the loss of {key} {listed(domains)}", names)
    if short := list(_short_already(ledger)):
        yield cause(f"{listed(short)} would be short of replicas after any loss, as before it", short)


def without_standing_losses(problem: Problem, clock: Clock) -> tuple[Problem, tuple[Cause, ...]]:
    """Return a problem whose `survive` asks only for what the running fleet survives, and all that it excuses.

    Args:
        problem: The problem of a job, which asks for no more replicas than run.
        clock: The time for trying each loss. One that is not reached is not excused.
    """
    rule = problem.survival
    if rule is None:
        return problem, ()
    # The machines of a drain are still there for today's replacements.
    today = problem.derive(drop=lambda other: other.source == DRAIN) if problem.fleet.drained else problem
    ledger = Ledger(today, running_layout(today), end_state=False)
    found = survey(ledger, rule, lambda: clock.left > 0).shortfalls
    failed = _domains_failed(found)
    causes = tuple(_causes(rule, ledger, failed))
    if not causes:
        return problem, ()

    absent = {workload for workload, running in enumerate(ledger.totals) if not running and not problem.low[workload]}
    eased = excusing(rule, ledger, found)._replace(quorums=tuple(each for each in rule.quorums if each not in absent))

    def asks_too_much(other: Primitive) -> bool:
        if isinstance(other, TopologySpread) and other.quorum:
            return any((member, other.over) in failed or member in absent for member in other.members)
        return other is rule

    return problem.derive(add=[eased], drop=asks_too_much), causes
