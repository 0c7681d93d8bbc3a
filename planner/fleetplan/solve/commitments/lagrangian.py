"""A lower bound on the total, by Lagrangian relaxation: each period rents its commitments by the hour.

At any rents, the periods' own bounds add up to a bound, less what could be made by holding commitments and renting them
out. Near the master's dual prices nothing can be, and the bound is tight.
"""

from collections import defaultdict
from collections.abc import Sequence

from ortools.linear_solver import pywraplp

from fleetplan.solve.commitments.data import Horizon, Load
from fleetplan.solve.commitments.master import Master

# Rents become prices in a fleet, so they are short decimals above 0.
RENT_PLACES = 6
_LEAST_RENT = 10.0**-RENT_PLACES
# By option, future and month.
Monthly = dict[tuple[int, int, int], float]


def _profits(horizon: Horizon, loads: Sequence[Load], rents: Sequence[Sequence[float]]) -> Monthly:
    """Return what one unit earns in each month, less what it costs."""
    profits: Monthly = defaultdict(float)
    for load, by_option in zip(loads, rents, strict=True):
        for number, (option, rent) in enumerate(zip(horizon.options, by_option, strict=True)):
            profits[number, load.future, load.month] += load.hours * (rent - option.rate)
    return profits


def _raises(horizon: Horizon, profits: Monthly) -> Monthly:
    """Return how far each month's rents can rise before some term would make a profit.

    An option that no known fleet uses has a dual price of 0, at which every period would use it for nothing.
    """
    starts = horizon.starts()
    months = {start: horizon.months_of(start) for start in starts}
    slack = {start: -sum(profits[start.option, *month] for month in months[start]) for start in starts}
    hours = {start: sum(horizon.month_hours[future] for future, _ in months[start]) for start in starts}
    raises: Monthly = {}
    for option, future, month in sorted(profits, key=lambda key: key[2]):
        running = horizon.running(option, future, month)
        step = raises[option, future, month] = max(0.0, min(slack[start] / hours[start] for start in running))
        for start in running:
            slack[start] -= step * horizon.month_hours[future]
            hours[start] -= horizon.month_hours[future]
    return raises


def hourly_rents(horizon: Horizon, loads: Sequence[Load], seconds: float) -> list[list[float]]:
    """Return, by load and option, the rent of one unit. Every load must lie within the horizon."""
    duals = Master(horizon, loads, relaxed=True).dual_prices(seconds)
    raises = _raises(horizon, _profits(horizon, loads, duals))
    return [
        [
            max(_LEAST_RENT, round(dual + raises[option, load.future, load.month], RENT_PLACES))
            for option, dual in enumerate(by_option)
        ]
        for load, by_option in zip(loads, duals, strict=True)
    ]


def most_profit(horizon: Horizon, loads: Sequence[Load], rents: Sequence[Sequence[float]]) -> float:
    """Return the most that holding commitments could make at these rents."""
    solver = pywraplp.Solver.CreateSolver("GLOP")
    made = {start: solver.NumVar(0, solver.infinity(), "") for start in horizon.starts()}
    earned = []
    for (option, future, month), profit in _profits(horizon, loads, rents).items():
        held = solver.Sum([made[start] for start in horizon.running(option, future, month)])
        solver.Add(held <= horizon.options[option].room[month])
        earned.append(profit * held)
    solver.Maximize(solver.Sum(earned))
    if solver.Solve() != pywraplp.Solver.OPTIMAL:
        return float("inf")
    return float(solver.Objective().Value())
