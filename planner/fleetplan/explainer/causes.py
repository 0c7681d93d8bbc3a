"""Rules in words, each with the file and field where it was written."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from fleetplan.explainer.conflict import Conflict, Unit, unit_of
from fleetplan.explainer.statements import state
from fleetplan.problem.primitives import Filter, Limit, Minimum, Primitive, Source
from fleetplan.problem.problem import Problem
from fleetplan.problem.subsets import in_force
from fleetplan_models.conflict import Cause
from fleetplan_models.fleet import Fleet, Origin
from fleetplan_models.words import listed

# More workloads than this under one rule are given as one cause.
_MOST_APART = 8


def located(fleet: Fleet, source: Source, message: str) -> Cause:
    """Return a rule as a cause. One that comes from a plug-in or from a command has no file."""
    written = source.section in Fleet.model_fields
    origin = fleet.locate(*source[1:]) if written else Origin(None, ".".join(filter(None, source[1:])))
    return Cause(rule=source.rule, workload=source.workload, message=message, file=origin.file, field=origin.field)


def cause_of(problem: Problem, rule: Primitive, present: Sequence[int], message: str | None = None) -> Cause:
    """Return a rule as a cause, told with the figures of the `present` workloads."""
    fleet, source = problem.fleet.spec, rule.source
    cause = located(fleet, source, message or state(problem, rule, present))
    if isinstance(rule, Filter) and source.rule == "constraints":
        # The field to edit is in the innermost layer that set a key.
        layers = set(problem.workloads[rule.workload].layers.set_by.values())
        section, _, key = max(layers, key=lambda layer: "dswc".index(layer[0])).partition(".")
        origin = located(fleet, Source(source.rule, section, key, source.field), "")
        return cause.replace(file=origin.file, field=origin.field)
    return cause


def _folded(problem: Problem, rules: Sequence[Primitive], present: Sequence[int]) -> Cause:
    first, names = rules[0], tuple(dict.fromkeys(str(rule.source.workload) for rule in rules))
    subject = f"{len(names):,} workloads ({listed(names, 3)})"
    if isinstance(first, Minimum):
        message = f"{subject} need {sum(rule.replicas for rule in rules if isinstance(rule, Minimum)):,} replicas"
    else:
        message = f"{subject} have this rule; for one, {state(problem, first, present)}"
    return cause_of(problem, first, present, message).replace(workload=None, workloads=names)


def causes_of(problem: Problem, conflict: Conflict) -> tuple[Cause, ...]:
    """Return a conflict's rules in words: first the one that runs out, if any does, and the replica counts last."""
    shortage, present = conflict.shortage, in_force(problem, conflict.rules)[1]
    units: dict[Unit, Primitive] = {}
    # A spread or a relation also makes a filter, for machines that lack its key. The rule itself says more.
    for rule in sorted(conflict.rules, key=lambda rule: isinstance(rule, Filter)):
        units.setdefault(unit_of(rule), rule)
    kinds: dict[Hashable, list[Primitive]] = defaultdict(list)
    for rule in units.values():
        kinds[rule.source.rule, type(rule).__name__, rule.source.workload is None and rule.source].append(rule)
    ranked: list[tuple[int, Cause]] = []
    for rules in kinds.values():
        rank = 2 if isinstance(rules[0], Minimum) else 1
        if len(rules) > _MOST_APART and not conflict.minimal and rules[0].source.workload:
            ranked.append((rank, _folded(problem, rules, present)))
            continue
        for rule in rules:
            if shortage and rule.source == shortage.source:
                lead = f"{state(problem, rule, present)}: " if isinstance(rule, Limit) else ""
                ranked.append((0, cause_of(problem, rule, present, lead + shortage.message)))
            else:
                ranked.append((rank, cause_of(problem, rule, present)))
    return tuple(cause for _, cause in sorted(ranked, key=lambda each: each[0]))
