"""The master problem: which commitments to make and when, and which known fleet serves each period."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ortools.linear_solver import pywraplp

from fleetplan.problem.cost_model import MachinesOn, Term, model_cost
from fleetplan.solve.commitments.data import Horizon, Load, Start

# Of two choices with the same total, the one that commits to less wins by this share of its cost.
_RELUCTANCE = 1e-6
_RELATIVE_GAP = 1e-8
_NEGLIGIBLE = 1e-7


class Choice(NamedTuple):
    """Units by start, the total that they are judged by, and the part of that which falls within the horizon."""

    amounts: dict[Start, float]
    judged: float
    within_horizon: float


class Master:
    """A mixed-integer program, or with `relaxed` its linear relaxation, whose dual prices value each period's cover.

    Past its horizon a future may top its commitments up month by month, as renewals would in a steady state. So a term
    that outlasts the horizon pays for what it would waste there, and earns nothing by starting late.
    """

    def __init__(self, horizon: Horizon, loads: Sequence[Load], *, relaxed: bool) -> None:
        self._horizon, self._loads, self._relaxed = horizon, loads, relaxed
        self._solver = pywraplp.Solver.CreateSolver("GLOP" if relaxed else "SCIP")
        self._made = {start: self._amount(start.option, start.month) for start in horizon.starts()}
        self._held: dict[tuple[int, int, int], Term] = {}
        self._costs: list[Term] = []
        self._costs_beyond: list[Term] = []
        self._reluctance: list[Term] = []
        # By load and option: the row that keeps what the period uses within what is held.
        self._links: list[list[Any]] = [self._add(load, self._machines(number)) for number, load in enumerate(loads)]
        self._solver.Minimize(self._solver.Sum([*self._costs, *self._costs_beyond, *self._reluctance]))

    def _amount(self, option: int, month: int) -> Term:
        terms = self._horizon.options[option]
        return self._solver.Var(0, terms.room[month], terms.whole and not self._relaxed, "")

    def _pay(self, future: int, month: int, cost: Term) -> None:
        (self._costs if month <= self._horizon.last_months[future] else self._costs_beyond).append(cost)

    def _holding(self, option: int, future: int, month: int) -> Term:
        """Return the units of an option that are held in a month, and pay for them the first time."""
        if (option, future, month) not in self._held:
            horizon, terms = self._horizon, self._horizon.options[option]
            made = self._solver.Sum([self._made[start] for start in horizon.running(option, future, month)])
            held = made if month <= horizon.last_months[future] else made + self._amount(option, month)
            self._solver.Add(held <= terms.room[month])
            self._pay(future, month, horizon.month_hours[future] * terms.rate * held)
            if not self._relaxed:
                self._reluctance.append(_RELUCTANCE * horizon.month_hours[future] * terms.rate * made)
            self._held[option, future, month] = held
        return self._held[option, future, month]

    def _machines(self, number: int) -> dict[int, MachinesOn]:
        """Return the machines that serve a period: one of its known fleets."""
        load = self._loads[number]
        if len(load.usages) == 1:
            return {tariff: MachinesOn(count, count) for tariff, count in load.usages[0].items()}
        picks = [self._solver.Var(0, 1, not self._relaxed, "") for _ in load.usages]
        self._solver.Add(self._solver.Sum(picks) == 1)
        machines = {}
        for tariff in sorted({tariff for usage in load.usages for tariff in usage}):
            counts = [usage.get(tariff, 0) for usage in load.usages]
            on = self._solver.Sum([count * pick for count, pick in zip(counts, picks, strict=True)])
            machines[tariff] = MachinesOn(on, max(counts))
        return machines

    def _add(self, load: Load, machines: dict[int, MachinesOn]) -> list[Any]:
        solver = self._solver
        bill = model_cost(load.pricing, machines, float, lambda *span: solver.NumVar(*span, ""), solver.Add)
        hourly = solver.Sum([float(charge.rate) * charge.quantity for charge in bill.charges]) + bill.fixed
        links, paid = [], []
        for number, option in enumerate(self._horizon.options):
            used = bill.commit[option.position] if option.whole else bill.extra_cover.get(option.position, 0)
            held = self._holding(number, load.future, load.month)
            links.append(solver.Add(used - held <= 0))
            # The bill charges for what is used, and what is held is paid for instead.
            hourly -= option.rate * used
            paid.append(option.rate * held)
        self._pay(load.future, load.month, load.hours * hourly)
        if load.budget is not None:
            solver.Add(hourly + solver.Sum(paid) <= float(load.budget))
        return links

    def _solve(self, seconds: float) -> bool:
        self._solver.SetTimeLimit(max(1, round(seconds * 1000)))
        parameters = pywraplp.MPSolverParameters()
        if not self._relaxed:
            parameters.SetDoubleParam(parameters.RELATIVE_MIP_GAP, _RELATIVE_GAP)
        solved = (pywraplp.Solver.OPTIMAL,) if self._relaxed else (pywraplp.Solver.OPTIMAL, pywraplp.Solver.FEASIBLE)
        return self._solver.Solve(parameters) in solved

    def choose(self, seconds: float) -> Choice | None:
        """Return the best commitments that are found in time, or None if none keeps every budget."""
        if not self._solve(seconds):
            return None
        amounts = {start: variable.solution_value() for start, variable in self._made.items()}
        within, beyond = (self._solver.Sum(costs).solution_value() for costs in (self._costs, self._costs_beyond))
        made = {start: amount for start, amount in amounts.items() if amount > _NEGLIGIBLE}
        return Choice(made, within + beyond, within)

    def dual_prices(self, seconds: float) -> list[list[float]]:
        """Return, by load and option, what one more unit is worth an hour. With no solution, nothing."""
        solved = self._solve(seconds)
        return [
            [max(0.0, -link.dual_value() / load.hours) if solved and load.hours else 0.0 for link in links]
            for load, links in zip(self._loads, self._links, strict=True)
        ]
