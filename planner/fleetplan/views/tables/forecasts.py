"""A forecast's months, commitments, orders and futures."""

from decimal import Decimal

from fleetplan.views.tables.costs import priced
from fleetplan_models.forecast import Commit, Forecast, Order
from fleetplan_models.tabular.columns import columns
from fleetplan_models.tabular.table import Table
from fleetplan_models.text import amount_of_money, percent, with_currency
from fleetplan_models.words import counted

SENSITIVITY_TITLE = "Total against the size of a commitment"


def _float(amount: Decimal | None) -> float | None:
    return None if amount is None else float(amount)


def _future(forecast: Forecast, name: str) -> str | None:
    """A forecast with one future does not name it."""
    return name if len(forecast.futures) > 1 else None


def orders_ahead(forecast: Forecast) -> list[Order]:
    """Return the orders of every future that have a lead time."""
    return [order for future in forecast.futures for order in future.orders if order.order_by < order.month]


def verdict(forecast: Forecast) -> str:
    """Return what a forecast comes to, in a sentence or two."""
    span = counted(len(forecast.months), "month")
    if first := forecast.shortfall:
        where = f" in the future {first.future}" if len(forecast.futures) > 1 else ""
        when = f"month {first.month} ({first.period}){where}"
        return f"Capacity runs out in {when}, so there is no total for {span}."
    if forecast.total is None:
        return f"Time ran out before all of {span} had a plan. Run it again to go on, or give it a longer time limit."
    total = with_currency(amount_of_money(forecast.total), forecast.currency)
    said = f"The total for {span} is {total}" + (", as a mean over the futures" if len(forecast.futures) > 1 else "")
    if forecast.uncommitted_total and forecast.uncommitted_total != forecast.total:
        said += f", against {amount_of_money(forecast.uncommitted_total)} with no new commitment"
    if forecast.gap is None:
        return f"{said}. No bound was proved."
    if forecast.status == "optimal":
        given = ", given the machines that are ordered ahead" if orders_ahead(forecast) else ""
        return f"{said}. That is proved the least{given}."
    return f"{said}. The gap to a proved bound is {percent(forecast.gap)}."


def months(forecast: Forecast) -> Table:
    """One row for each month."""
    heads = columns(
        month="count",
        status="state",
        cost="money",
        on_demand="money",
        covered="money",
        machines="count",
        replicas="count",
    )
    rows = (
        (
            row.month,
            row.status,
            _float(row.cost),
            _float(row.on_demand),
            _float(row.covered),
            row.machines,
            row.replicas,
        )
        for row in forecast.months
    )
    return Table(priced("Months", forecast.currency), heads, rows)


def periods(forecast: Forecast) -> Table:
    """One row for each profile and event of each month."""
    heads = columns(
        future="text", month="count", period="text", hours="number", status="state", hourly="number", machines="count"
    )
    rows = (
        (_future(forecast, future.name), month.month, row.name, row.hours, row.status, _float(row.hourly), row.machines)
        for future in forecast.futures
        for month in future.months
        for row in month.periods
    )
    return Table(priced("Periods", forecast.currency), heads, rows)


def commit(forecast: Forecast) -> Table:
    """One row for each commitment to make: those of month 1, and then each future's later ones."""
    heads = columns(
        month="count",
        future="text",
        commitment="text",
        amount="number",
        term_months="count",
        total="money",
        upfront="money",
    )
    steps: list[tuple[str | None, Commit]] = [(None, step) for step in forecast.commit if step.month == 1]
    for future in forecast.futures:
        steps += [(_future(forecast, future.name), step) for step in future.commit if step.month > 1]
    rows = (
        (step.month, name, step.name, step.added, step.term_months, float(step.total), float(step.upfront) or None)
        for name, step in steps
        if step.added
    )
    return Table(priced("Commitments to make", forecast.currency), heads, rows)


def outcomes(forecast: Forecast) -> Table:
    """One row for each commitment that is held at some time."""
    heads = columns(commitment="text", paid="money", saved="money", coverage="share", use="share", break_even="share")
    rows = (
        (row.name, float(row.paid), float(row.saved), row.coverage, row.use, row.break_even)
        for row in forecast.outcomes
        if row.paid
    )
    return Table(priced("How the commitments do", forecast.currency), heads, rows)


def orders(forecast: Forecast) -> Table:
    """One row for each kind of machine that joins the fleet in a month, the most urgent first."""
    heads = columns(
        order_by="count",
        month="count",
        future="text",
        count="count",
        type="text",
        zone="text",
        market="text",
        pool="text",
    )
    rows = [
        (
            row.order_by,
            row.month,
            _future(forecast, future.name),
            row.count,
            row.instance_type,
            row.zone,
            row.market,
            row.pool,
        )
        for future in forecast.futures
        for row in future.orders
    ]
    return Table("Machines to order", heads, sorted(rows, key=lambda row: row[:2]))


def futures(forecast: Forecast) -> Table:
    """One row for each future, with what the choice costs in it."""
    heads = columns(
        future="text", weight="share", total="money", uncommitted="money", saved="change", first_shortfall="count"
    )
    rows = []
    for row in forecast.futures:
        saved = None if row.total is None or row.uncommitted_total is None else row.uncommitted_total - row.total
        rows.append(
            (row.name, row.weight, _float(row.total), _float(row.uncommitted_total), _float(saved), row.first_shortfall)
        )
    return Table(priced("Futures", forecast.currency), heads, rows)


def shortfall(forecast: Forecast) -> Table:
    """One row for each cause of the first shortfall, and for each remedy."""
    found = forecast.shortfall
    rows = [(cause.rule, cause.message, cause.field) for cause in found.conflict] if found else []
    rows += [("would help", remedy.message, None) for remedy in found.remedies] if found else []
    title = f"Why month {found.month} has no plan" if found else "Shortfall"
    return Table(title, columns(rule="text", message="text", field="text"), rows)


def sensitivity(forecast: Forecast) -> Table:
    """One row for each amount of each commitment in month 1, with the total that it gives."""
    rows = (
        (curve.name, amount, total, amount == curve.chosen)
        for curve in forecast.sensitivities
        for amount, total in zip(curve.amounts, curve.totals, strict=True)
    )
    heads = columns(commitment="text", amount="number", total="money", chosen="flag")
    return Table(priced(SENSITIVITY_TITLE, forecast.currency), heads, rows)
