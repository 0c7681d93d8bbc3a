"""The edits that would loosen each rule of a conflict. None is checked yet."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from fleetplan.explainer.amend import as_written
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import (
    Affinity,
    Filter,
    Limit,
    Minimum,
    Pin,
    Primitive,
    PurchaseLimit,
    Reserve,
    ShareLimit,
    TopologySpread,
)
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.taints import Untainted
from fleetplan.problem.subsets import is_quorum
from fleetplan_models.conflict import Amendment, Remedy
from fleetplan_models.ports import parse_port
from fleetplan_models.resolved import ResolvedWorkload
from fleetplan_models.workload import Range

# A remedy in words, and the fields that it sets.
Change = tuple[str, dict[str, Any]]


class Relaxation(NamedTuple):
    """A remedy that comes in steps from `first` to `last`, each looser than the one before."""

    kind: str
    turn: Callable[[int], Remedy]
    last: int = 1
    first: int = 1
    # Layouts that are likely to be valid once it is turned.
    start: tuple[Layout, ...] = ()


def knob(
    kind: str, section: Any, name: str | None, change: Change | Callable[[int], Change], last: int = 1
) -> Relaxation:
    def turn(step: int) -> Remedy:
        message, fields = change(step) if callable(change) else change
        return Remedy(kind=kind, message=message, amendments=(Amendment(section=section, name=name, fields=fields),))

    return Relaxation(kind, turn, last)


def _required(workload: ResolvedWorkload, **fields: Any) -> dict[str, Any]:
    merged = as_written(workload.spec.required) | fields
    return {"required": {key: value for key, value in merged.items() if value is not None}}


def _count(workload: ResolvedWorkload, low: int, high: int) -> dict[str, Any]:
    count = {"min": low, "max": high} if isinstance(workload.spec.declared_replicas, Range) else low
    return {"replicas": count} if workload.spec.required.replicas is None else _required(workload, replicas=count)


def _entry(workload: ResolvedWorkload, field: str, **values: Any) -> dict[str, Any]:
    """Change the entry of a list that `field` names, as in `spread[0]`, or take it out if no value is given."""
    key, _, position = field.rstrip("]").partition("[")
    entries = list(getattr(workload.spec, key))
    at = int(position)
    entries[at : at + 1] = [entries[at].replace(**values)] if values else []
    return {key: [as_written(each) for each in entries]}


def _filter_knobs(rule: Filter, workload: ResolvedWorkload) -> Iterator[Relaxation]:
    name, field = workload.name, rule.source.field
    if isinstance(rule.test, Untainted):
        each_alone = [[taint] for taint in sorted(rule.test.repelling)]
        for taints in [*each_alone, *([sorted(rule.test.repelling)] if len(each_alone) > 1 else [])]:
            fields = _required(workload, tolerates=[*workload.spec.required.tolerates, *taints])
            yield knob("tolerate", "workloads", name, (f"let {name} tolerate the taint {', '.join(taints)}", fields))
    elif field.startswith("required."):
        fields = _required(workload, **{field.removeprefix("required."): None})
        yield knob("widen", "workloads", name, (f"drop {field} from {name}", fields))
    elif rule.source.rule == "constraints":
        pairs = workload.layers.constraints
        for keys in [*([key] for key in pairs), *([list(pairs)] if len(pairs) > 1 else [])]:
            text = " ".join(f"{key}={'' if key in keys else value}" for key, value in pairs.items())
            fields = {"constraints": None, "provider_constraints": None, field: text}
            cleared = " ".join(f"{key}={pairs[key]}" for key in keys)
            yield knob("widen", "workloads", name, (f"clear the constraint {cleared} for {name}", fields))


def _spread_knobs(rule: TopologySpread, workload: ResolvedWorkload) -> Iterator[Relaxation]:
    def loosen(key: str, value: int, sign: int) -> Relaxation:
        def change(step: int) -> Change:
            new, verb = value + sign * step, "raise" if sign > 0 else "lower"
            message = f"{verb} {key} of {workload.name} over {rule.over} from {value} to {new}"
            return message, _entry(workload, rule.source.field, **{key: new})

        return knob("spread", "workloads", workload.name, change, workload.high if sign > 0 else value - 1)

    terms = (("max_skew", rule.max_skew, 1), ("max_per_domain", rule.max_per_domain, 1))
    yield from (loosen(key, value, sign) for key, value, sign in terms if value is not None)
    if rule.min_domains > 1:
        yield loosen("min_domains", rule.min_domains, -1)


def _workload_knobs(rule: Primitive, workload: ResolvedWorkload) -> Iterator[Relaxation]:
    name, field, low, high = workload.name, rule.source.field, workload.low, workload.high

    def own(kind: str, change: Change | Callable[[int], Change], last: int = 1) -> Relaxation:
        return knob(kind, "workloads", name, change, last)

    if isinstance(rule, Filter):
        yield from _filter_knobs(rule, workload)
    if isinstance(rule, TopologySpread) and not is_quorum(rule):
        yield from _spread_knobs(rule, workload)
    if isinstance(rule, Minimum):
        lower = f"lower the replicas of {name} from {low} to"
        yield own("lower_count", lambda step: (f"{lower} {low - step}", _count(workload, low - step, high)), low - 1)
        yield own("leave_out", (f"run no replica of {name}", _count(workload, 0, high)))
    elif isinstance(rule, Pin):
        yield own("movable", (f"let {name} move", {"movable": True}))
    elif isinstance(rule, ShareLimit) or rule.source.rule == "spot":
        yield own("spot", (f"let every replica of {name} run on spot machines", {"spot": True}))
    elif rule.source.rule == "spread":
        yield own("spread", (f"make {field} of {name} soft", _entry(workload, field, soft=True)))
    elif rule.source.rule in ("colocate_with", "separate_from"):
        yield own("relation", (f"drop {field} from {name}", _entry(workload, field)))
    elif isinstance(rule, Limit) and rule.source.rule == "max_per_machine":
        more, most = f"raise max_per_machine of {name} from {rule.ceiling} to", rule.ceiling
        yield own(
            "max_per_machine", lambda step: (f"{more} {most + step}", {"max_per_machine": most + step}), high - most
        )


def _more_partners(partner: ResolvedWorkload, most: int) -> Relaxation:
    def change(step: int) -> Change:
        count = partner.high + step
        low = partner.low if isinstance(partner.spec.declared_replicas, Range) else count
        return f"raise the replicas of {partner.name} from {partner.high} to {count}", _count(partner, low, count)

    return knob("raise_count", "workloads", partner.name, change, most - partner.high)


def _other_port(workload: ResolvedWorkload, socket: str) -> Relaxation:
    protocol, number = socket.partition("/")[0], int(socket.replace("/", ":").rpartition(":")[2])
    ports = workload.spec.host_ports
    kept = [each for each in ports if (parse_port(each).protocol, parse_port(each).number) != (protocol, number)]
    message = f"take the candidate port {protocol}/{number} from {workload.name}"
    return knob("port", "workloads", workload.name, (message, {"host_ports": kept}))


def rule_relaxations(problem: Problem, rule: Primitive, present: list[int]) -> Iterator[Relaxation]:
    """Yield the ways to loosen one rule of a conflict among the `present` workloads."""
    source, policy, replicas = rule.source, problem.fleet.spec.policy, int(problem.low.sum())
    if source.workload:
        yield from _workload_knobs(rule, problem.workloads[problem.fleet.workload_index[source.workload]])
    if isinstance(rule, Affinity):
        partners = (problem.workloads[each] for each in rule.partners if not problem.is_daemon[each])
        yield from (_more_partners(each, int(problem.high[rule.workload])) for each in partners)
    elif isinstance(rule, Limit) and source.rule == "host_ports":
        binders = (problem.workloads[each] for each in reversed(present) if each in rule.members)
        yield from (_other_port(each, rule.what.rpartition(" ")[2]) for each in binders)
    elif isinstance(rule, Limit) and source[1:3] == ("policy", "caps"):
        at = int(source.field)

        def raised(step: int) -> Change:
            caps = [as_written(cap) | {"max": cap.max + step * (n == at)} for n, cap in enumerate(policy.caps)]
            cap = policy.caps[at]
            return f"raise the cap on {cap.category} from {cap.max} to {cap.max + step}", {"caps": caps}

        yield knob("cap", "policy", None, raised, int(problem.high[list(rule.members)].sum()))
    elif isinstance(rule, PurchaseLimit) and source.section == "instance_types":
        more, most = f"raise max_count of {source.key} from {rule.ceiling} to", rule.ceiling
        yield knob(
            "max_count",
            "instance_types",
            source.key,
            lambda step: (f"{more} {most + step}", {"max_count": most + step}),
            2 * replicas,
        )
    elif isinstance(rule, Reserve):
        share = policy.headroom[source.field]

        def lowered(step: int) -> Change:
            new = float(share * (10 - step) / 10)
            fields = {"headroom": as_written(policy)["headroom"] | {source.field: new}}
            return f"lower the headroom of {source.field} from {float(share):g} to {new:g}", fields

        yield knob("headroom", "policy", None, lowered, 10)
    elif source.rule == "survive":
        yield knob("survive", "policy", None, (f"give up surviving the loss of a {policy.survive}", {"survive": None}))
