"""Relaxations of size: a smaller request, and a higher ceiling."""

import math
from collections.abc import Sequence

from fleetplan.explainer.amend import as_written
from fleetplan.explainer.feasibility import is_large
from fleetplan.explainer.relaxations import POLICY, STRIDES, WHOLE_KEYS, Change, Relaxation, Target, with_amount
from fleetplan.problem.primitives import Ceiling, Devices, Resource
from fleetplan.problem.problem import Problem
from fleetplan.solve.clock import Clock
from fleetplan.solve.portfolio.search import search
from fleetplan_models.quantities import WHOLE_GPU, show_amount

_SHARE_FOR_CEILING = 1 / 3
_MOST_SECONDS_IF_LARGE = 3.0
# A budget is rounded up to millionths.
_BUDGET_PARTS = 10**6


def smaller_request(problem: Problem, rule: Resource | Devices, present: Sequence[int]) -> Relaxation:
    """Lower the request of whichever of the `present` workloads asks for most of a resource."""
    resource, demand = (rule.name, rule.demand) if isinstance(rule, Resource) else ("gpu", rule.need)
    largest = max(present, key=lambda workload: demand[workload])
    spec, amount = problem.workloads[largest].spec, int(demand[largest])
    key = WHOLE_KEYS.get(resource, resource)
    several_devices = resource == "gpu" and amount > WHOLE_GPU
    stride = WHOLE_GPU if several_devices else STRIDES.get(resource, 1)
    steps = (amount - 1) // stride

    def change(step: int) -> Change:
        lower = (steps - step + 1) * stride
        fields = {"requests": with_amount(spec.requests, resource, lower)}
        if getattr(spec.required, key, None) is not None:
            fields["required"] = {other: value for other, value in as_written(spec.required).items() if other != key}
        amounts = f"from {show_amount(resource, amount)} to {show_amount(resource, lower)}"
        return Change(f"lower the request of {spec.name} {amounts}", fields)

    return Target("workloads", spec.name).in_steps("lower_request", change, steps)


def higher_ceiling(problem: Problem, rule: Ceiling, clock: Clock, seed: int) -> Relaxation:
    """Raise a ceiling of the policy to the least that a solve without it finds, or lift it if that finds nothing."""
    seconds = clock.left * _SHARE_FOR_CEILING
    if is_large(problem):
        seconds = min(seconds, _MOST_SECONDS_IF_LARGE)
    without = problem.derive(drop=lambda other: other is rule, goals=[rule.goal])
    found = search(without, clock.part(seconds), seed=seed).solution
    key = rule.source.key
    what, unit = ("the budget", " an hour") if rule.goal == "cost" else (key, "")
    if found is None:
        return POLICY.at_once(key, f"lift {what}", {key: None})
    least = found.goals[rule.goal]
    value = int(least) if least.denominator == 1 else math.ceil(least * _BUDGET_PARTS) / _BUDGET_PARTS
    message = f"raise {what} from {float(rule.most):.10g} to {value:.10g}{unit}"
    return POLICY.at_once(key, message, {key: value})._replace(start=(found.layout,))
