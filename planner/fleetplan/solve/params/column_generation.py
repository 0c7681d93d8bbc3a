"""How hard column generation prices, and how its dives round."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class MasterParams:
    """The restricted master.

    Attributes:
        most_rows: Past this many rows, column generation is left out.
        most_classes: Likewise for classes of machines.
        first_penalty: The penalty on a row's shortfall at first, as a multiple of its fair share of the objective.
        penalty_growth: How many times higher a penalty that is being paid gets, in a round that adds columns.
        idle_penalty_growth: The same in a round that adds none.
    """

    most_rows: int = 1_500
    most_classes: int = 1_000
    first_penalty: float = 1.2
    penalty_growth: float = 1.15
    idle_penalty_growth: float = 3.0


@dataclass(frozen=True)
class PricingParams:
    """The rounds of pricing.

    Attributes:
        tries: How often one heuristic call ruins and recreates, at an effort of 1.
        effort_growth: How many times higher the effort gets after a stall.
        most_effort: Past this, the master is taken to have converged.
        warm_start_chance: How often a call begins from a column in use.
        columns_per_row: A round adds columns up to this share of the rows. More cost more pivots than they save rounds.
        least_columns: It may add this many in any case.
        dual_discount: What a row's dual price is multiplied by, within a round, once a new column covers it.
        near_par: A class within this share of the round's typical gain is priced again in the next.
        least_rest: Any other sits out this many rounds at least.
        rest_per_gap: It sits out this many more, times the share by which it fell short.
        most_rest: It sits out no more than this many.
        exact_classes: Branch and bound is tried when at most this many classes are being priced.
        exact_seconds: Its time for one class.
        first_exact_pause: The rounds that it sits out after it first runs out of time. That doubles each time.
        longest_exact_pause: The most that it sits out.
        bound_seconds: Its time for one class when it proves a cut.
        bound_share: The share of the time for a cut that it plans to take over all classes.
    """

    tries: int = 60
    effort_growth: int = 4
    most_effort: int = 16
    warm_start_chance: float = 0.7
    columns_per_row: float = 0.25
    least_columns: int = 4
    dual_discount: float = 0.7
    near_par: float = 0.99
    least_rest: int = 2
    rest_per_gap: int = 60
    most_rest: int = 12
    exact_classes: int = 4
    exact_seconds: float = 0.08
    first_exact_pause: int = 2
    longest_exact_pause: int = 24
    bound_seconds: float = 0.1
    bound_share: float = 1 / 3


@dataclass(frozen=True)
class DiveParams:
    """The dives that round the master.

    Attributes:
        least_step: Each step fixes at least this share of the machines left.
        rounds: The rounds of pricing after each step.
        least_noise: How much the order of fixing is shaken in the first dive, and at least in the others.
        most_noise: The most that it is shaken.
        least_free_share: Columns know nothing of where replicas run. So dives are made only if at least this share
            of the replicas that could stay may be displaced.
    """

    least_step: float = 0.06
    rounds: int = 2
    least_noise: float = 0.05
    most_noise: float = 0.6
    least_free_share: float = 0.7


@dataclass(frozen=True)
class ColumnGenerationParams:
    """Column generation, and how it splits its time. Each share is of the time then left.

    Attributes:
        master: The restricted master.
        pricing: The rounds of pricing.
        dive: The dives.
        converge_share: For solving the master, before each dive.
        cut_share: For proving a cut from its dual prices.
        dive_share: For one dive.
        first_patience: The stalled rounds after which pricing tries harder, before the first dive.
        later_patience: The same before each later one.
    """

    master: MasterParams = field(default_factory=MasterParams)
    pricing: PricingParams = field(default_factory=PricingParams)
    dive: DiveParams = field(default_factory=DiveParams)
    converge_share: float = 0.3
    cut_share: float = 0.125
    dive_share: float = 0.6
    first_patience: int = 5
    later_patience: int = 3
