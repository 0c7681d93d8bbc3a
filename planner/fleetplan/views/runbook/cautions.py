"""What an operator should know before the first wave."""

from collections import defaultdict
from collections.abc import Iterator

from fleetplan.views.runbook.markup import code, foldable
from fleetplan_models.plan import Plan
from fleetplan_models.words import counted


def _outages(plan: Plan) -> Iterator[str]:
    for outage in plan.downtime:
        span = f"from wave {outage.stops_in_wave} until it is ready in wave {outage.starts_in_wave}"
        if outage.stops_in_wave == outage.starts_in_wave:
            span = f"during wave {outage.stops_in_wave}"
        yield f"- **Downtime:** {code(outage.workload)} is down {span}."


def _left_out(plan: Plan) -> Iterator[str]:
    for name, count in plan.left_out.items():
        yield f"- **Left out:** {counted(count, 'replica')} of {code(name)}."
    if not plan.left_out:
        yield from (f"- **Left out:** {code(cause.message)}" for cause in plan.conflict)


def _detours(plan: Plan) -> Iterator[str]:
    stays = defaultdict(list)
    for detour in plan.detours:
        stays[detour.workload].append(code(detour.machine))
    yield from (f"- Detour: {code(name)} passes through {', '.join(found)}." for name, found in stays.items())


def cautions(plan: Plan) -> Iterator[str]:
    """Yield the section, if there is anything to say. A long list of one kind is folded away, and hides no other."""
    kinds = {
        "downtime": list(_outages(plan)),
        "omission": list(_left_out(plan)),
        "risk": [f"- **Risk:** {code(message)}" for message in dict.fromkeys(risk.message for risk in plan.risks)],
        "warning": [f"- **Warning:** {code(warning)}" for warning in plan.warnings],
        "standing fault": [f"- Broken before, and not mended: {code(cause.message)}" for cause in plan.standing],
        "note": [f"- Note: {code(note.message)}" for note in plan.notes],
        "detour": list(_detours(plan)),
    }
    if any(kinds.values()):
        yield "## Before you begin"
        yield from (foldable(lines, counted(len(lines), kind)) for kind, lines in kinds.items())
