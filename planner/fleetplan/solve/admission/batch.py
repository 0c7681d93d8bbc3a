"""Admit several workloads one after another, each seeing those before it."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from fleetplan.solve.admission.admit import admit_with
from fleetplan.solve.admission.standing import standing_fit
from fleetplan_models.admission import Admission
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet


def admit_batch(
    fleet: Fleet,
    workloads: Sequence[str],
    *,
    order: Literal["given", "priority"] = "given",
    group: str | None = None,
    buy: bool = False,
    constraints: str | None = None,
    provider_constraints: str | None = None,
) -> dict[str, Admission]:
    """Admit each workload as `admit` would, and return the answers by name, in the order of admission.

    A refused workload takes nothing, and the rest go on.

    Args:
        fleet: The machines, workloads and rules, with what runs.
        workloads: Their names.
        order: "given", or "priority" for the highest first, with ties as given.
        group: A sovereign group, to narrow the candidates to.
        buy: Whether a replica that no machine can take goes to the offer that adds least to the bill.
        constraints: One more, innermost layer of portable constraints, on each of them.
        provider_constraints: The same, in the provider's language.
    """
    if isinstance(workloads, str):
        raise InputError(f"workloads should be a list of names, as in [{workloads!r}]")
    if order not in ("given", "priority"):
        raise InputError(f"order should be 'given' or 'priority', not {order!r}")
    if repeated := [name for name, count in Counter(workloads).items() if count > 1]:
        raise InputError(*(f"{name!r} is in the batch twice" for name in repeated))
    with standing_fit(
        fleet, workloads, group=group, buy=buy, constraints=constraints, provider_constraints=provider_constraints
    ) as fit:
        resolved = fit.problem.fleet
        queue = [resolved.find_workload(name) for name in workloads]
        if order == "priority":
            queue.sort(key=lambda each: -resolved.workloads[each].spec.priority)
        return {resolved.workloads[each].name: admit_with(fit, each) for each in queue}
