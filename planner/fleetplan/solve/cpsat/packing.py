"""Resources and GPU devices, machine by machine."""

import math
from collections.abc import Sequence

from ortools.sat.python.cp_model import CpModel

from fleetplan.problem.goals.models import Amount
from fleetplan.solve.cpsat.amounts import new_amount, total, weighted
from fleetplan_models.quantities import WHOLE_GPU


def fit_within(model: CpModel, demands: Sequence[tuple[int, Amount]], room: int, in_use: Amount) -> None:
    """Add a knapsack constraint.

    Args:
        model: Takes the constraint.
        demands: Sizes, each with how many there are of it.
        room: The most that they may add up to.
        in_use: Whether the room is to be had. It must be 0 if `room` is negative.
    """
    demands = [(size, amount) for size, amount in demands if size and amount.most]
    if room < 0:
        model.add(in_use.term == 0)
    elif sum(size * amount.most for size, amount in demands) > room:
        # Large coefficients can mislead presolve, so each row is divided by its common factor.
        factor = math.gcd(*(size for size, _ in demands))
        load = weighted((size // factor, amount) for size, amount in demands)
        model.add(load.term <= room // factor * in_use.term)


def devices_for(need: int) -> int:
    """Return how many devices one replica uses, given its thousandths of a GPU."""
    return math.ceil(need / WHOLE_GPU)


def split_over_devices(model: CpModel, need: int, replicas: Amount, loads: Sequence[int]) -> list[Amount]:
    """Return how many of a machine's replicas of one workload use each device.

    Args:
        model: Takes the variables.
        need: The thousandths of a GPU that one replica takes.
        replicas: How many there are.
        loads: What is taken of each device already.
    """
    share = min(need, WHOLE_GPU)
    uses = [new_amount(model, min(replicas.most, max(0, WHOLE_GPU - load) // share)) for load in loads]
    model.add(total(uses).term == devices_for(need) * replicas.term)
    return uses


def fit_devices(
    model: CpModel, uses: Sequence[tuple[int, Sequence[Amount]]], loads: Sequence[int], in_use: Amount
) -> None:
    """Keep each device of a machine within its size.

    Args:
        model: Takes the constraints.
        uses: Each need, with how many of its replicas use each device.
        loads: What is taken of each device already.
        in_use: Whether the devices are to be had.
    """
    for device, load in enumerate(loads):
        shares = [(min(need, WHOLE_GPU), by_device[device]) for need, by_device in uses]
        fit_within(model, shares, WHOLE_GPU - load, in_use)
