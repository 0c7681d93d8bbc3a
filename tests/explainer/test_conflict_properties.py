"""Conflicts and remedies of random fleets, judged by exhaustive search over fleets that keep only the named rules."""

from functools import cache

import pytest

from fleetplan.explainer.amend import apply_remedy, as_written
from fleetplan.explainer.diagnosis import diagnose
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.problem.problem import compile_fleet
from fleetplan.problem.subsets import subproblem
from fleetplan.solve.bounds.infeasibility.shortage import find_shortage
from fleetplan.solve.clock import Clock
from fleetplan.solve.cpsat.proof import prove_whole
from fleetplan.solve.incumbent import Incumbent
from fleetplan_models.fleet import Fleet
from fleetplan_models.quantities import resource_of
from support.brute_force import valid_end_states
from support.random_fleets import random_fleet

SEEDS = range(90)
FILTERS = ("required.", "constraints", "provider_constraints", "spot")


def fleet_for(seed):
    return random_fleet(seed, purchases=seed % 4 == 1, survive=seed % 6 == 2, extensions=seed % 2 == 0)


def feasible(fleet):
    return next(valid_end_states(fleet), None) is not None


@cache
def diagnosed():
    fleets = {seed: fleet_for(seed) for seed in SEEDS}
    return [
        (seed, fleet, diagnose(compile_fleet(fleet), Clock(300)))
        for seed, fleet in fleets.items()
        if not feasible(fleet)
    ]


def keeps_resource(causes, key):
    name = resource_of(key)
    return any(cause.field in (f"machines.allocatable.{name}", f"machines.{name}s") for cause in causes)


def workload_under(causes, resolved, workload):
    """Return a workload with only the named rules, and whether it had to keep others for their sake."""
    entry, own = as_written(workload.spec), [cause for cause in causes if cause.workload == workload.name]
    fields = {cause.field.removeprefix(f"workloads.{workload.name}.") for cause in own}
    fields |= {"constraints" for cause in own if cause.rule == "constraints"}
    # Filters also give a spread its domains and a daemon its machines.
    shaping = any(field.startswith("spread") for field in fields) or (workload.daemon and "replicas" in fields)
    kept = {"name", "labels", "category", "running", "running_devices", "essential", "on_failure", "rollout"}
    bare = {key: value for key, value in entry.items() if key in kept or key in fields}
    bare["requests"] = {key: value for key, value in entry.get("requests", {}).items() if keeps_resource(causes, key)}
    if "gpu" not in bare["requests"]:
        bare.pop("running_devices", None)
    required = entry.get("required", {})
    bare["required"] = {key: value for key, value in required.items() if shaping or f"required.{key}" in fields}
    bare["required"]["tolerates"] = sorted(
        workload.tolerates if shaping or "required.tolerates" in fields else resolved.taint_effects
    )
    for key in ("constraints", "provider_constraints"):
        bare.pop(key, None)
    if (shaping or "constraints" in fields) and workload.layers.constraints:
        key = "constraints" if workload.layers.kind == "portable" else "provider_constraints"
        bare[key] = " ".join(f"{name}={value}" for name, value in workload.layers.constraints.items())
    for key in ("spread", "colocate_with", "separate_from"):
        if rules := [rule for at, rule in enumerate(entry.get(key, [])) if f"{key}[{at}]" in fields]:
            bare[key] = rules
    if any(cause.rule == "host_ports" for cause in causes):
        bare["host_ports"] = entry.get("host_ports", [])
    bare["multi_arch"] = entry.get("multi_arch", False) if shaping or "multi_arch" in fields else True
    if workload.daemon and "replicas" in fields:
        return bare | {"replicas": "every"}, shaping
    bare["replicas"] = {"min": workload.low if "replicas" in fields else 0, "max": workload.high}
    bare["max_per_machine"] = workload.per_machine if "max_per_machine" in fields else "any"
    bare["spot"] = entry.get("spot", 0) if "spot" in fields or (shaping and not entry.get("spot")) else 1
    return bare | {"movable": "movable" not in fields}, shaping


def fleet_under(causes, fleet):
    """Return the fleet with only the named rules, and whether those are exactly the rules that it has."""
    resolved, named, document = resolve_fleet(fleet), {cause.field for cause in causes}, as_written(fleet)
    workloads = [workload_under(causes, resolved, each) for each in resolved.workloads]
    policy = document.get("policy", {})
    bare = {key: value for key, value in policy.items() if f"policy.{key}" in named}
    bare["caps"] = [cap for at, cap in enumerate(policy.get("caps", [])) if f"policy.caps.{at}" in named]
    bare["headroom"] = {key: it for key, it in policy.get("headroom", {}).items() if f"policy.headroom.{key}" in named}
    for kind in document.get("instance_types", []):
        if f"instance_types.{kind['name']}.max_count" not in named:
            kind.pop("max_count", None)
    for machine in document["machines"]:
        if committed := machine.get("committed"):
            machine |= {"keep": True, "committed": {k: v for k, v in committed.items() if keeps_resource(causes, k)}}
    document = {key: value for key, value in document.items() if key not in ("defaults", "services")}
    stripped = Fleet.model_validate(document | {"policy": bare, "workloads": [entry for entry, _ in workloads]})
    shaped = any(shaping for _, shaping in workloads)
    rules = [rule for rule in fleet.rules if f"rules.{rule.name}" in named or (shaped and hasattr(rule, "check"))]
    # What a workload requires can switch `arch` off, so neither can be dropped alone.
    exact = not shaped and not any(
        cause.rule in ("host_ports", "arch") or cause.field.endswith("quorum") for cause in causes
    )
    return stripped.with_rules(*rules), exact


def test_each_conflict_is_infeasible_and_needs_every_rule():
    shown_minimal, rules = 0, set()
    for seed, fleet, diagnosis in diagnosed():
        causes = diagnosis.conflict
        assert diagnosis.minimal, seed
        stripped, exact = fleet_under(causes, fleet)
        assert not feasible(stripped), (seed, causes)
        rules |= {cause.rule for cause in causes}
        for dropped in causes if exact else ():
            assert feasible(fleet_under([cause for cause in causes if cause is not dropped], fleet)[0]), (seed, dropped)
        shown_minimal += exact
    assert shown_minimal >= 15
    assert rules >= {"replicas", "taints", "gpu", "spread", "caps", "colocate_with", "separate_from", "survive"}


def test_each_remedy_works():
    kinds = set()
    for seed, fleet, diagnosis in diagnosed():
        assert diagnosis.remedies, seed
        for remedy in diagnosis.remedies:
            assert feasible(apply_remedy(fleet, remedy)), (seed, remedy)
            kinds.add(remedy.kind)
    assert kinds >= {"add_machine", "tolerate", "lower_count", "budget", "several"}


@pytest.mark.parametrize("seed", range(0, 160, 40))
def test_counting_never_refutes_what_the_solver_can_place(seed):
    refuted = 0
    for fleet in map(fleet_for, range(seed, seed + 40)):
        problem = compile_fleet(fleet)
        for rules in (problem.primitives, problem.primitives[::2], problem.primitives[1::2]):
            part = subproblem(problem, rules)
            if find_shortage(part):
                refuted += 1
                assert_exact_model_finds_nothing(part)
    assert refuted


def assert_exact_model_finds_nothing(problem):
    incumbent = Incumbent(problem, clock := Clock(60))
    prove_whole(incumbent, clock, 20_000, 0, 1)
    assert incumbent.solution is None and incumbent.infeasible
