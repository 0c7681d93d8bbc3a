"""Changes that end a conflict, each checked by solving the whole changed fleet, the least intrusive first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from fleetplan.explainer.conflict import Conflict, find_conflict
from fleetplan.explainer.feasibility import attempt, has_time
from fleetplan.explainer.fleet_relaxations import wider_pools
from fleetplan.explainer.more_machines import more_machines
from fleetplan.explainer.relaxations import Relaxation
from fleetplan.explainer.rule_relaxations import rule_relaxations
from fleetplan.explainer.sizing import higher_ceiling, smaller_request
from fleetplan.explainer.trials import SHARE_PER_TRIAL, Trials
from fleetplan.problem.primitives import Ceiling, Devices, Primitive, Resource, written_rule
from fleetplan.problem.problem import Problem
from fleetplan.problem.subsets import named_by
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import first_layout
from fleetplan_models.conflict import Remedy

_LAST_RESORT = "leave_out"
# Permissions come first, then money, then safety margins, and last what takes something from a workload.
KINDS = (
    *("repair", "max_moves", "tolerate", "movable", "max_count", "pool_size", "pool_offers", "budget", "add_machine"),
    *("cap", "quota", "raise_count", "spread", "transient"),
    *(
        "max_per_machine",
        "headroom",
        "spot",
        "multi_arch",
        "lower_count",
        "widen",
        "relation",
        "port",
        "lower_request",
        "survive",
    ),
    *("several", _LAST_RESORT),
)
# For many workloads, time may allow only a check or two, so the surest go first.
_SUREST_FIRST = tuple(dict.fromkeys(("lower_count", "add_machine", *KINDS)))
_MOST_REMEDIES = 4
# With fewer, the last resort is offered too.
_ENOUGH_REMEDIES = 2
_MOST_OF_A_KIND = 6
_MOST_CONFLICTS = 6
_SHARE_FOR_NEXT_CONFLICT = 1 / 3


def _relaxations_of(trials: Trials, rules: Iterable[Primitive]) -> Iterator[Relaxation]:
    problem = trials.problem
    yield from wider_pools(problem)
    # One rule of the fleet, such as `down`, may be a primitive for each workload.
    for rule in {(type(rule), written_rule(rule)): rule for rule in rules}.values():
        yield from rule_relaxations(problem, rule, trials.present)
        if isinstance(rule, Resource | Devices) and trials.present and trials.core:
            yield smaller_request(problem, rule, trials.present)
        elif isinstance(rule, Ceiling) and rule.source.section == "policy":
            yield higher_ceiling(problem, rule, trials.clock, trials.seed)


def _for_few(trials: Trials) -> Iterator[Relaxation]:
    """Loosen any rule of a small conflict. A low priority yields first, and then what lacks most replicas now."""
    problem = trials.problem

    def standing(rule: Primitive) -> tuple[int, int]:
        if not (named := named_by(rule)):
            return 0, 0
        workload = problem.workloads[named[0]]
        return workload.spec.priority, len(workload.spec.running) - workload.low

    yield from more_machines(problem, trials.conflict, trials.present, unplaced=np.zeros_like(problem.low))
    yield from _relaxations_of(trials, sorted(trials.conflict.rules, key=standing))


def _for_many(trials: Trials) -> Iterator[Relaxation]:
    """Where many are short of room, a tight fit is too slow to find. Start from what first fit leaves unplaced."""
    problem = trials.problem
    greedy = first_layout(problem, trials.clock)
    unplaced = (problem.low - problem.totals(greedy.workload)).clip(0)
    worst = int(unplaced.argmax())
    yield from more_machines(problem, trials.conflict, trials.present, unplaced)
    rules = [rule for rule in trials.conflict.rules if rule.source.workload in (None, problem.workloads[worst].name)]
    for relaxation in _relaxations_of(trials, rules):
        if relaxation.kind == "lower_count":
            yield relaxation._replace(first=max(1, int(unplaced[worst])), start=(greedy,))
        else:
            yield relaxation


def _by_kind(trials: Trials) -> dict[str, list[Relaxation]]:
    """Return the relaxations to try, in order."""
    relaxations, order = (_for_few(trials), KINDS) if trials.core else (_for_many(trials), _SUREST_FIRST)
    found = defaultdict(list)
    for relaxation in relaxations:
        if relaxation.first <= relaxation.last:
            found[relaxation.kind].append(relaxation)
    return {kind: found[kind][:_MOST_OF_A_KIND] for kind in order if kind in found}


def _touched(remedy: Remedy) -> set[tuple[str, str | None, str]]:
    return {(each.section, each.name, field) for each in remedy.amendments for field in each.fields}


def _stands_alone(later: Remedy, first: Remedy) -> bool:
    """Tell whether a remedy found after another says all that it does, with nothing carried over from that one."""
    # It may copy a machine that only the first remedy adds.
    if first.kind == "add_machine" and any(each.section == "machines" for each in later.amendments):
        return False
    return _touched(first).isdisjoint(_touched(later))


def _with_the_rest(trials: Trials, first: Remedy, conflicts: int) -> Iterator[Remedy]:
    """Where one change ends this conflict but another remains, join it to a remedy of that one."""
    clock, seed = trials.clock, trials.seed
    if conflicts <= 1 or (changed := trials.after(first)) is None:
        return
    proved = attempt(changed, clock.part(clock.left * SHARE_PER_TRIAL), seed).infeasible
    conflict = find_conflict(changed, clock.part(clock.left * _SHARE_FOR_NEXT_CONFLICT), proved=proved, seed=seed)
    if conflict is None:
        return
    for rest in find_remedies(changed, conflict, clock, seed, conflicts - 1, most=1):
        if _stands_alone(rest, first) and trials.suffices(rest):
            yield rest
        else:
            message = f"{first.message}; {rest.message}"
            yield Remedy(kind="several", message=message, amendments=first.amendments + rest.amendments)


def _first_that_works(trials: Trials, relaxations: Sequence[Relaxation], partway: list[Remedy]) -> Remedy | None:
    """Return a remedy, if any works. Add to `partway` those that end the conflict but give no layout."""
    for relaxation in relaxations:
        if has_time(trials.clock) and (step := trials.least_for_conflict(relaxation)):
            if remedy := trials.checked(relaxation, step):
                return remedy
            partway.append(relaxation.at_step(step))
    return None


def _one_of_each_kind(trials: Trials, kinds: Iterable[Sequence[Relaxation]], most: int, conflicts: int) -> list[Remedy]:
    """Return up to `most` remedies. If no single change will do, join those of up to so many `conflicts`."""
    found: list[Remedy] = []
    partway: list[Remedy] = []
    for relaxations in kinds:
        if len(found) < most and (remedy := _first_that_works(trials, relaxations, partway)):
            found.append(remedy)
    if partway and not found:
        return list(_with_the_rest(trials, partway[0], conflicts))
    return found


def find_remedies(
    problem: Problem,
    conflict: Conflict,
    clock: Clock,
    seed: int,
    conflicts: int = _MOST_CONFLICTS,
    most: int = _MOST_REMEDIES,
) -> tuple[Remedy, ...]:
    """Return checked remedies, one of a kind, the least intrusive first.

    Args:
        problem: The infeasible problem.
        conflict: Its conflict.
        clock: When it ends, those found so far are returned.
        seed: The seed of each search.
        conflicts: How many separate conflicts one remedy may mend.
        most: How many remedies to look for.
    """
    if not has_time(clock):
        return ()
    trials = Trials(problem, conflict, clock, seed)
    kinds = _by_kind(trials)
    last_resorts = kinds.pop(_LAST_RESORT, [])
    found = _one_of_each_kind(trials, kinds.values(), most, conflicts)
    if len(found) < min(_ENOUGH_REMEDIES, most) and all(remedy.kind != "lower_count" for remedy in found):
        found += _one_of_each_kind(trials, [last_resorts], most=1, conflicts=1 if found else conflicts)
    return tuple(sorted(found, key=lambda remedy: KINDS.index(remedy.kind)))
