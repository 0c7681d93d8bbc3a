"""Share a fleet's bill out, as it stands or after a plan."""

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.cost.account import Account
from fleetplan.operations.cost.charges import charges_by, replica_charges
from fleetplan.operations.cost.money import money, money_parts
from fleetplan.problem.layout import running_layout
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import compile_fleet
from fleetplan.verifier import broken_rules
from fleetplan_models.cost import IDLE, UNUSED_COMMITMENTS, Charge, Chargeback
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.machine import HOURS_PER_MONTH
from fleetplan_models.plan import Plan

# Under these rules a plan names something that the fleet does not have, so it cannot be priced.
_NOT_OF_THIS_FLEET = ("placement", "buy", "release", "commit")


def _account(fleet: Fleet, plan: Plan | None) -> Account:
    problem = compile_fleet(fleet)
    if plan is None:
        return Account(problem, running_layout(problem), as_it_stands=True)
    return Account(problem, layout_of(problem, plan), as_it_stands=plan.commit_spend is None)


def _check_priceable(fleet: Fleet, plan: Plan) -> None:
    if not plan.succeeded and plan.status != "partial":
        raise InputError(f"the plan is {plan.status}, so it has no end state to price")
    for violation in broken_rules(fleet, plan.model_copy(update={"waves": None})):
        if violation.rule in _NOT_OF_THIS_FLEET:
            raise InputError(f"the plan does not fit this fleet: {violation.message}")


def cost(fleet: Fleet, plan: Plan | None = None, *, by: str = "service") -> Chargeback:
    """Return the hourly bill, with each replica charged its largest share of its machine.

    Args:
        fleet: The machines, prices and commitments, with what runs.
        plan: If given, its end state is priced instead.
        by: `service`, `workload`, `zone`, `pool`, `market` or `label:NAME`.
    """
    if plan is not None:
        _check_priceable(fleet, plan)
    account = _account(fleet, plan)
    parts = money_parts(charges_by(account, by))
    order = sorted(filter(parts.get, parts), key=lambda name: (name in (IDLE, UNUSED_COMMITMENTS), -parts[name], name))
    return Chargeback(
        by=by,
        hourly=money(account.total),
        monthly=money(account.total * HOURS_PER_MONTH),
        currency=resolve_fleet(fleet).spec.currency,
        rows=tuple(Charge(name=name, hourly=parts[name], monthly=parts[name] * HOURS_PER_MONTH) for name in order),
    )


def charge_of_each(fleet: Fleet, plan: Plan) -> dict[tuple[str, str], float]:
    """Return what one replica of a plan is charged an hour, by workload and machine."""
    account = _account(fleet, plan)
    problem, layout = account.problem, account.layout
    names = [*problem.fleet.machine_index, *(purchase.name for purchase in plan.buy)]
    replicas = zip(layout.workload.tolist(), layout.machine.tolist(), replica_charges(account).tolist(), strict=True)
    return {(problem.workloads[workload].name, names[machine]): charge for workload, machine, charge in replicas}
