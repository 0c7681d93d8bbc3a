"""Resources and GPU devices, machine by machine."""

import math
from collections.abc import Sequence

from ortools.sat.python.cp_model import CpModel

from fleetplan.solve.cpsat.occupancy import Amount, new_amount, total, weighted
from fleetplan_models.quantities import WHOLE_GPU


def fit_within(model: CpModel, demands: Sequence[tuple[int, Amount]], room: int, in_use: Amount) -> None:
    """Keep weighted amounts within `room`, and at 0 unless `in_use`."""
    demands = [(size, amount) for size, amount in demands if size and amount.most]
    if room < 0:
        model.add(in_use.term == 0)
    elif sum(size * amount.most for size, amount in demands) > room:
        # Large coefficients can mislead presolve, so each row is divided by its common factor.
        factor = math.gcd(*(size for size, _ in demands))
        load = weighted((size // factor, amount) for size, amount in demands)
        model.add(load.term <= room // factor * in_use.term)


def split_over_devices(model: CpModel, need: int, replicas: Amount, loads: Sequence[int]) -> list[Amount]:
    """Return how many of the replicas use each device."""
    share = min(need, WHOLE_GPU)
    uses = [new_amount(model, min(replicas.most, max(0, WHOLE_GPU - load) // share)) for load in loads]
    model.add(total(uses).term == -(-need // WHOLE_GPU) * replicas.term)
    return uses


def fit_devices(
    model: CpModel, uses: Sequence[tuple[int, Sequence[Amount]]], loads: Sequence[int], in_use: Amount
) -> None:
    """Keep each device within its size, given each need with its uses of each device."""
    for device, load in enumerate(loads):
        fit_within(model, [(min(need, WHOLE_GPU), each[device]) for need, each in uses], WHOLE_GPU - load, in_use)
