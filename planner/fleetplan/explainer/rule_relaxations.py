"""The relaxations of each rule of a conflict. None is checked yet."""

from collections.abc import Iterator, Sequence
from typing import Any

from fleetplan.explainer.amend import as_written
from fleetplan.explainer.fleet_relaxations import fleet_relaxations
from fleetplan.explainer.relaxations import Change, Relaxation, Target
from fleetplan.problem.primitives import (
    Affinity,
    Filter,
    Limit,
    Minimum,
    Primitive,
    Source,
    TopologySpread,
)
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.constraints import Compatible
from fleetplan.problem.rules.taints import Untainted
from fleetplan_models.ports import Port, parse_port
from fleetplan_models.resolved import ResolvedWorkload
from fleetplan_models.workload import Range


def _editing(workload: ResolvedWorkload) -> Target:
    return Target("workloads", workload.name)


def _required(workload: ResolvedWorkload, **fields: Any) -> dict[str, Any]:
    """Return the fields that change some of a workload's `required`. None takes a key out."""
    merged = as_written(workload.spec.required) | fields
    return {"required": {key: value for key, value in merged.items() if value is not None}}


def _count(workload: ResolvedWorkload, low: int, high: int) -> dict[str, Any]:
    """Return the fields that set a workload's count, in the form in which it is written."""
    count = {"min": low, "max": high} if isinstance(workload.spec.declared_replicas, Range) else low
    return {"replicas": count} if workload.spec.required.replicas is None else _required(workload, replicas=count)


def _entry(workload: ResolvedWorkload, source: Source, **values: Any) -> dict[str, Any]:
    """Return the fields that change one entry of a workload's list, or take it out if no value is given."""
    assert source.position is not None
    entries = list(getattr(workload.spec, source.rule))
    if values:
        entries[source.position] = entries[source.position].replace(**values)
    else:
        del entries[source.position]
    return {source.rule: list(map(as_written, entries))}


def _each_then_all(items: Sequence[str]) -> Iterator[Sequence[str]]:
    yield from ([item] for item in items)
    if len(items) > 1:
        yield items


def _tolerations(workload: ResolvedWorkload, test: Untainted) -> Iterator[Relaxation]:
    for taints in _each_then_all(sorted(test.repelling)):
        fields = _required(workload, tolerates=[*workload.spec.required.tolerates, *taints])
        message = f"let {workload.name} tolerate the taint {', '.join(taints)}"
        yield _editing(workload).at_once("tolerate", message, fields)


def _cleared_constraints(workload: ResolvedWorkload, field: str) -> Iterator[Relaxation]:
    pairs = workload.layers.constraints
    for keys in _each_then_all(list(pairs)):
        text = " ".join(f"{key}={'' if key in keys else value}" for key, value in pairs.items())
        fields = {"constraints": None, "provider_constraints": None, field: text}
        cleared = " ".join(f"{key}={pairs[key]}" for key in keys)
        yield _editing(workload).at_once("widen", f"clear the constraint {cleared} for {workload.name}", fields)


def _wider_filters(workload: ResolvedWorkload, rule: Filter) -> Iterator[Relaxation]:
    field = rule.source.field
    table, _, key = field.partition(".")
    if isinstance(rule.test, Untainted):
        yield from _tolerations(workload, rule.test)
    elif isinstance(rule.test, Compatible):
        yield from _cleared_constraints(workload, field)
    elif table == "required":
        message = f"drop {field} from {workload.name}"
        yield _editing(workload).at_once("widen", message, _required(workload, **{key: None}))


def _looser_spreads(workload: ResolvedWorkload, rule: TopologySpread) -> Iterator[Relaxation]:
    def through(verb: str, key: str, values: range) -> Relaxation:
        def change(step: int) -> Change:
            message = f"{verb} {key} of {workload.name} over {rule.over} from {values.start} to {values[step]}"
            return Change(message, _entry(workload, rule.source, **{key: values[step]}))

        return _editing(workload).in_steps("spread", change, last=len(values) - 1)

    for key, most in (("max_skew", rule.max_skew), ("max_per_domain", rule.max_per_domain)):
        if most is not None:
            yield through("raise", key, range(most, most + workload.high + 1))
    if rule.min_domains > 1:
        yield through("lower", "min_domains", range(rule.min_domains, 0, -1))


def _fewer_replicas(workload: ResolvedWorkload) -> Iterator[Relaxation]:
    name, low, high = workload.name, workload.low, workload.high

    def change(step: int) -> Change:
        return Change(f"lower the replicas of {name} from {low} to {low - step}", _count(workload, low - step, high))

    yield _editing(workload).in_steps("lower_count", change, last=low - 1)
    yield _editing(workload).at_once("leave_out", f"run no replica of {name}", _count(workload, 0, high))


def _more_per_machine(workload: ResolvedWorkload, most: int) -> Relaxation:
    def change(step: int) -> Change:
        message = f"raise max_per_machine of {workload.name} from {most} to {most + step}"
        return Change(message, {"max_per_machine": most + step})

    return _editing(workload).in_steps("max_per_machine", change, last=workload.high - most)


def _waivers(workload: ResolvedWorkload, source: Source) -> Iterator[Relaxation]:
    """Yield the edit that does away with a workload's rule, whichever of its primitives is in the conflict."""
    name, edit = workload.name, _editing(workload).at_once
    match source.rule:
        case "movable":
            despite = f" (held by: {workload.spec.pinned_by})" if workload.spec.pinned_by else ""
            yield edit("movable", f"let {name} move{despite}", {"movable": True})
        case "arch":
            yield edit(
                "multi_arch", f"let {name} run on any architecture, if it is built for them", {"multi_arch": True}
            )
        case "spot":
            yield edit("spot", f"let every replica of {name} run on spot machines", {"spot": True})
        case "spread":
            yield edit("spread", f"make {source.field} of {name} soft", _entry(workload, source, soft=True))
        case "colocate_with" | "separate_from":
            yield edit("relation", f"drop {source.field} from {name}", _entry(workload, source))


def _of_own_workload(workload: ResolvedWorkload, rule: Primitive) -> Iterator[Relaxation]:
    match rule:
        case Filter():
            yield from _wider_filters(workload, rule)
        case TopologySpread(quorum=False):
            yield from _looser_spreads(workload, rule)
        case Minimum():
            yield from _fewer_replicas(workload)
        case Limit(source=Source(rule="max_per_machine")):
            yield _more_per_machine(workload, rule.ceiling)
    yield from _waivers(workload, rule.source)


def _more_partners(partner: ResolvedWorkload, most: int) -> Relaxation:
    def change(step: int) -> Change:
        count = partner.high + step
        low = partner.low if isinstance(partner.spec.declared_replicas, Range) else count
        message = f"raise the replicas of {partner.name} from {partner.high} to {count}"
        return Change(message, _count(partner, low, count))

    return _editing(partner).in_steps("raise_count", change, last=most - partner.high)


def _without_port(workload: ResolvedWorkload, port: Port) -> Relaxation:
    on_any_address = port._replace(address=None)
    kept = [text for text in workload.spec.host_ports if parse_port(text)._replace(address=None) != on_any_address]
    message = f"take the host port {port.protocol}/{port.number} from {workload.name}"
    return _editing(workload).at_once("port", message, {"host_ports": kept})


def _of_other_workloads(problem: Problem, rule: Primitive, present: Sequence[int]) -> Iterator[Relaxation]:
    if isinstance(rule, Affinity):
        for partner in rule.partners:
            if not problem.is_daemon[partner]:
                yield _more_partners(problem.workloads[partner], int(problem.high[rule.workload]))
    elif isinstance(rule, Limit) and rule.port:
        for binder in reversed(present):
            if binder in rule.members:
                yield _without_port(problem.workloads[binder], rule.port)


def rule_relaxations(problem: Problem, rule: Primitive, present: Sequence[int]) -> Iterator[Relaxation]:
    """Yield the ways to loosen one rule.

    Args:
        problem: The problem that has the rule.
        rule: One rule of a conflict.
        present: The workloads of that conflict.
    """
    if name := rule.source.workload:
        yield from _of_own_workload(problem.workloads[problem.fleet.workload_index[name]], rule)
    yield from _of_other_workloads(problem, rule, present)
    yield from fleet_relaxations(problem, rule)
