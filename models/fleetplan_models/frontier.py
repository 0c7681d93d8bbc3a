"""Cost against moves: what each amount of disturbance buys."""

from fleetplan_models.base import Model
from fleetplan_models.cost import Money
from fleetplan_models.display import Displayed
from fleetplan_models.plan import Plan


class FrontierRow(Model):
    """The cheapest plan found within one number of moves."""

    moves: int
    hourly: Money
    monthly: Money
    # Per month against the frontier's baseline, and as a share of the last row's saving.
    saving: Money
    share: float
    # Whether no plan with at most this many moves can cost less.
    proved: bool
    plan: Plan


class Frontier(Displayed, Model):
    """Each row has more moves and a lower cost than the one before."""

    rows: tuple[FrontierRow, ...] = ()
    # Per month: today's cost, or the first row's where the rules force a dearer fleet than today's.
    baseline: Money | None = None
    # Whether there was time to try every cap, and whether no plan at all can cost less than the last row.
    complete: bool = False
    proved: bool = False
    # With no rows: the answer that says why there is no plan.
    failure: Plan | None = None

    @property
    def currency(self) -> str | None:
        """That of its plans."""
        return self.rows[0].plan.currency if self.rows else None
