"""A workload's folded constraint layers, and the machines and instance types compatible with them."""

from collections.abc import Sequence
from itertools import compress

from fleetplan.fleet.formats.validation import validate
from fleetplan.fleet.resolve.fleet import ResolvedFleet, resolve_fleet
from fleetplan.fleet.validate import provider_key_faults
from fleetplan.problem.masks import Masks
from fleetplan.problem.problem import Problem, compile_fleet
from fleetplan.problem.rules.constraints import Compatible
from fleetplan_models.constraints import Compatibility, Layer
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Fleet

_COMMAND_LINE = "command line"


def layered_fleet(
    fleet: Fleet, workloads: Sequence[str], constraints: str | None, provider_constraints: str | None
) -> ResolvedFleet:
    """Resolve a fleet with one more, innermost layer on each of these workloads, if one is given."""
    resolved = resolve_fleet(fleet)
    if constraints is None and provider_constraints is None:
        return resolved
    layer = validate(Layer, {"constraints": constraints, "provider_constraints": provider_constraints}, _COMMAND_LINE)
    if faults := provider_key_faults(resolved.spec, provider_constraints or ""):
        raise InputError(
            *(Diagnostic(file=_COMMAND_LINE, field="provider_constraints", message=each) for each in faults)
        )
    for workload in workloads:
        resolved = resolved.with_layer(resolved.find_workload(workload), layer)
    return resolved


def layered_problem(fleet: Fleet, workload: str, constraints: str | None, provider_constraints: str | None) -> Problem:
    """Compile a fleet with one more, innermost layer on a workload, if one is given."""
    resolved = layered_fleet(fleet, [workload], constraints, provider_constraints)
    return compile_fleet(fleet) if resolved is resolve_fleet(fleet) else Problem(resolved)


def resolve(
    fleet: Fleet, workload: str, *, constraints: str | None = None, provider_constraints: str | None = None
) -> Compatibility:
    """Fold a workload's layers, say which one set or dropped each key, and list what is compatible.

    Args:
        fleet: The machines, instance types and workloads.
        workload: The name of the workload.
        constraints: One more, innermost layer of portable constraints.
        provider_constraints: The same, in the provider's language.
    """
    resolved = layered_fleet(fleet, [workload], constraints, provider_constraints)
    layers = resolved.workloads[resolved.find_workload(workload)].layers
    compatible = Masks(resolved.candidates).passing(Compatible.with_layers(layers))
    passing = list(compress(resolved.candidates, compatible))
    return Compatibility(
        **dict(layers),
        workload=workload,
        machines=tuple(candidate.name for candidate in passing if candidate.name),
        instance_types=tuple(
            dict.fromkeys(str(candidate.instance_type) for candidate in passing if not candidate.name)
        ),
    )
