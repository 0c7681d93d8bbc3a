"""Changes that end a conflict, each checked by solving the whole changed fleet, the least intrusive first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from fleetplan.explainer.conflict import Conflict, attempt, find_conflict, has_time
from fleetplan.explainer.relaxations import Relaxation, rule_relaxations
from fleetplan.explainer.sizing import ceiling_knob, machine_knobs, request_knob
from fleetplan.explainer.trials import Trials
from fleetplan.problem.primitives import Ceiling, Devices, Primitive, Resource
from fleetplan.problem.problem import Problem
from fleetplan.problem.subsets import named_by
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import first_layout
from fleetplan_models.conflict import Remedy

# Permissions come first, then money, then safety margins, and last what takes something from a workload.
KINDS = (
    *("max_moves", "tolerate", "movable", "max_count", "budget", "add_machine", "cap", "raise_count", "spread"),
    *("max_per_machine", "headroom", "spot", "lower_count", "widen", "relation", "port", "lower_request", "survive"),
    *("several", "leave_out"),
)
_MOST_REMEDIES = 4
_MOST_OF_A_KIND = 6
_MOST_FAULTS = 6


def _knobs_of(trials: Trials, rules: Sequence[Primitive]) -> Iterator[Relaxation]:
    problem = trials.problem
    for rule in rules:
        yield from rule_relaxations(problem, rule, trials.present)
        if isinstance(rule, Resource | Devices) and trials.present and trials.core:
            yield request_knob(problem, rule, trials.present)
        elif isinstance(rule, Ceiling) and rule.source.section == "policy":
            yield ceiling_knob(problem, rule, trials.clock, trials.seed)


def _for_few(trials: Trials) -> Iterator[Relaxation]:
    """Loosen any rule of a small conflict. A low priority yields first, and then what lacks most replicas now."""

    def blame(rule: Primitive) -> tuple[int, int]:
        workloads = [trials.problem.workloads[each] for each in named_by(rule)[:1]]
        return min(((each.spec.priority, len(each.spec.running) - each.low) for each in workloads), default=(0, 0))

    yield from machine_knobs(trials.problem, trials.conflict, trials.present, np.zeros_like(trials.problem.low))
    yield from _knobs_of(trials, sorted(trials.conflict.rules, key=blame))


def _for_many(trials: Trials) -> Iterator[Relaxation]:
    """Where a crowd is short of room, a tight fit is too slow to find. Start from what first fit leaves unplaced."""
    problem = trials.problem
    greedy = first_layout(problem, trials.clock)
    unplaced = (problem.low - problem.totals(greedy.workload)).clip(0)
    worst = int(unplaced.argmax())
    yield from machine_knobs(problem, trials.conflict, trials.present, unplaced)
    rules = [rule for rule in trials.conflict.rules if rule.source.workload in (None, problem.workloads[worst].name)]
    for knob in _knobs_of(trials, rules):
        lowers = knob.kind == "lower_count"
        yield knob._replace(first=max(1, int(unplaced[worst])), start=(greedy,)) if lowers else knob


def _by_kind(trials: Trials) -> list[list[Relaxation]]:
    found = defaultdict(list)
    for knob in _for_few(trials) if trials.core else _for_many(trials):
        if knob.first <= knob.last:
            found[knob.kind].append(knob)
    # For a crowd, time may allow only a check or two, so the surest go first.
    order = KINDS if trials.core else dict.fromkeys(("lower_count", "add_machine", *KINDS))
    return [found[kind][:_MOST_OF_A_KIND] for kind in order if found[kind]]


def _stands_alone(later: Remedy, first: Remedy) -> bool:
    """Tell whether a remedy found after another says all that it does, with nothing carried over from that one."""
    touched = {(each.section, each.name, key) for each in first.amendments for key in each.fields}
    if any(each.section == "machines" and f"like {each.name}" in later.message for each in first.amendments):
        return False
    return touched.isdisjoint((each.section, each.name, key) for each in later.amendments for key in each.fields)


def _with_the_rest(trials: Trials, first: Remedy, faults: int) -> Iterator[Remedy]:
    """Where one change ends this conflict but another remains, join it to a remedy of that one."""
    clock, seed = trials.clock, trials.seed
    if faults < 2 or not has_time(clock) or (changed := trials.after(first)) is None:
        return
    proved = attempt(changed, clock.part(clock.left / 5), seed).infeasible
    if conflict := find_conflict(changed, clock.part(clock.left / 3), proved=proved, seed=seed):
        for rest in find_remedies(changed, conflict, clock, seed, faults - 1, 1):
            if _stands_alone(rest, first) and trials.suffices(rest):
                yield rest
                continue
            message = f"{first.message}; {rest.message}"
            yield Remedy(kind="several", message=message, amendments=first.amendments + rest.amendments)


def _first_that_works(trials: Trials, knobs: Sequence[Relaxation], partway: list[Remedy]) -> Iterator[Remedy]:
    """Yield one remedy, if any works. Add to `partway` those that end the conflict but give no layout."""
    for knob in knobs:
        if has_time(trials.clock) and (first := trials.least_for_conflict(knob)):
            if remedy := trials.checked(knob, first):
                yield remedy
                return
            partway.append(knob.turn(first))


def find_remedies(
    problem: Problem,
    conflict: Conflict,
    clock: Clock,
    seed: int,
    faults: int = _MOST_FAULTS,
    most: int = _MOST_REMEDIES,
) -> tuple[Remedy, ...]:
    """Return up to `most` remedies, one of a kind. One may mend up to `faults` separate conflicts."""
    if not has_time(clock):
        return ()
    trials, found, partway = Trials(problem, conflict, clock, seed), list[Remedy](), list[Remedy]()
    kinds = _by_kind(trials)
    last_resorts = kinds.pop() if kinds and kinds[-1][0].kind == "leave_out" else []
    for knobs in kinds:
        found += _first_that_works(trials, knobs, partway) if len(found) < most else ()
    if partway and not found:
        found += _with_the_rest(trials, partway[0], faults)
    if len(found) < min(2, most) and all(each.kind != "lower_count" for each in found):
        found += _first_that_works(trials, last_resorts, partway := [])
        if partway and not found:
            found += _with_the_rest(trials, partway[0], faults)
    return tuple(sorted(found, key=lambda each: KINDS.index(each.kind)))
