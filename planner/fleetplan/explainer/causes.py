"""Rules in words, each with the file and field where it was written."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from fleetplan.explainer.conflict import Conflict, kind_of
from fleetplan.explainer.statements import state
from fleetplan.problem.primitives import (
    Filter,
    Limit,
    Minimum,
    Pin,
    PoolLimit,
    PoolMinimum,
    Primitive,
    Source,
    WrittenRule,
    written_rule,
)
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.constraints import Compatible
from fleetplan.problem.subsets import in_force
from fleetplan.solve.bounds.infeasibility.shortage import Shortage
from fleetplan_models.conflict import Cause
from fleetplan_models.fleet import Fleet, Origin
from fleetplan_models.words import listed

# More workloads than this under one rule are given as one cause.
_MOST_APART = 8
_MOST_NAMED = 3
_LAYERS_FROM_OUTSIDE_IN = ("defaults", "services", "workloads", "command line")


def _origin(fleet: Fleet, section: str, key: str, field: str) -> Origin:
    if section in Fleet.model_fields:
        return fleet.locate(section, key, field)
    return Origin(None, ".".join(filter(None, (section, key, field))))


def located(fleet: Fleet, source: Source, message: str) -> Cause:
    """Return a rule as a cause. One that comes from a plug-in or from a command has no file."""
    origin = _origin(fleet, source.section, source.key, source.field)
    return Cause(rule=source.rule, workload=source.workload, message=message, file=origin.file, field=origin.field)


def _innermost_layer(problem: Problem, rule: Filter) -> Origin:
    """Return the field to edit: that of the innermost layer that set one of a workload's constraints."""
    paths = (layer.partition(".") for layer in problem.workloads[rule.workload].layers.set_by.values())
    key_in_section = {section: key for section, _, key in paths}
    section = max(key_in_section, key=_LAYERS_FROM_OUTSIDE_IN.index)
    return _origin(problem.fleet.spec, section, key_in_section[section], rule.source.field)


def cause_of(problem: Problem, rule: Primitive, present: Sequence[int], message: str | None = None) -> Cause:
    """Return a rule as a cause.

    Args:
        problem: The problem that has the rule.
        rule: The rule.
        present: The workloads whose figures are told.
        message: What to say, if not what the rule demands.
    """
    cause = located(problem.fleet.spec, rule.source, message or state(problem, rule, present))
    if isinstance(rule, Filter) and isinstance(rule.test, Compatible):
        origin = _innermost_layer(problem, rule)
        return cause.replace(file=origin.file, field=origin.field)
    return cause


def _folded(problem: Problem, rules: Sequence[Primitive], present: Sequence[int]) -> Cause:
    """Return one cause for the same rule on many workloads."""
    first = rules[0]
    names = tuple(dict.fromkeys(str(rule.source.workload) for rule in rules))
    subject = f"{len(names):,} workloads ({listed(names, _MOST_NAMED)})"
    if isinstance(first, Minimum):
        message = f"{subject} need {sum(rule.replicas for rule in rules if isinstance(rule, Minimum)):,} replicas"
    else:
        message = f"{subject} have this rule; for one, {state(problem, first, present)}"
    return cause_of(problem, first, present, message).replace(workload=None, workloads=names)


def _running_out(problem: Problem, rule: Primitive, present: Sequence[int], shortage: Shortage) -> Cause:
    if isinstance(rule, Pin) and (why := problem.workloads[rule.workload].spec.pinned_by):
        return cause_of(problem, rule, present, f"{shortage.message} ({why})")
    lead = f"{state(problem, rule, present)}: " if isinstance(rule, Limit | PoolLimit | PoolMinimum) else ""
    return cause_of(problem, rule, present, lead + shortage.message)


def _by_kind(primitives: Iterable[Primitive]) -> Iterable[list[Primitive]]:
    """Choose one primitive to speak for each written rule, and group those."""
    speaker: dict[WrittenRule, Primitive] = {}
    # A spread or a relation also makes a filter, for machines that lack its key. The rule itself says more.
    for rule in sorted(primitives, key=lambda rule: isinstance(rule, Filter)):
        speaker.setdefault(written_rule(rule), rule)
    kinds: dict[tuple[Hashable, type], list[Primitive]] = defaultdict(list)
    for rule in speaker.values():
        kinds[kind_of(rule), type(rule)].append(rule)
    return kinds.values()


def causes_of(problem: Problem, conflict: Conflict) -> tuple[Cause, ...]:
    """Return a conflict's rules in words: first the one that runs out, if any does, and the replica counts last."""
    shortage = conflict.shortage
    present = in_force(problem, conflict.rules).workloads
    first: list[Cause] = []
    middle: list[Cause] = []
    last: list[Cause] = []
    for rules in _by_kind(conflict.rules):
        causes = last if isinstance(rules[0], Minimum) else middle
        if len(rules) > _MOST_APART and not conflict.minimal and rules[0].source.workload:
            causes.append(_folded(problem, rules, present))
            continue
        for rule in rules:
            if shortage and rule.source == shortage.source:
                first.append(_running_out(problem, rule, present, shortage))
            else:
                causes.append(cause_of(problem, rule, present))
    return *first, *middle, *last


def released_by_state(fleet: Fleet) -> tuple[Cause, ...]:
    """Name the machines that the files declare and an applied plan released, since no plan can count on them."""
    if not (released := fleet.history.released):
        return ()
    message = (
        f"the state records the release of {listed(released)}, which the fleet still declares; "
        "if one is in service, take its name out of `released` in the state file"
    )
    return (Cause(rule="released", message=message, field="state.released"),)
