"""Tuning of the local search. Prices are in penalties: one typical violation costs 1."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class PriceParams:
    """What one misplaced replica costs in the objectives that a level does not lower.

    Attributes:
        held: In an objective that has a ceiling.
        later: In the first of the later ranks. Where the level's own objective is priced, it is a share of that.
        later_decay: What that is multiplied by for each further rank.
    """

    held: float = 0.3
    later: float = 0.02
    later_decay: float = 0.25


@dataclass(frozen=True)
class RepairParams:
    """How long a search for a feasible state goes on, and how it adds machines.

    Attributes:
        insertion_tries: How many machines greedy insertion looks at for each replica.
        stall_seconds: How long the search may go without progress, at a patience of 1.
        stall_seconds_per_replica: What each replica adds to that.
        checks_per_stall: How often progress is checked in that time.
        longest_step_seconds: The most time between two checks.
        progress: The share of its lowest value that the infeasibility must fall below.
        round_share: The most of the level's time that a round takes before machines are added. On a large fleet the
            last few violations fade slowly, and a few machines more cost little.
        first_room_share: The share of the missing room that the first round opens machines for.
        room_growth: What that is multiplied by in each further round.
        sampled_replicas: The most replicas for which a round picks machines.
        price_noise: Machines' prices are raised at random by up to this share, so that rounds differ.
        ejection_noise: Counts of evictions are raised at random by up to one of these, for the same reason.
    """

    insertion_tries: int = 24
    stall_seconds: float = 0.03
    stall_seconds_per_replica: float = 6e-6
    checks_per_stall: int = 4
    longest_step_seconds: float = 0.1
    progress: float = 0.93
    round_share: float = 0.25
    first_room_share: float = 0.7
    room_growth: float = 1.4
    sampled_replicas: int = 40
    price_noise: float = 0.1
    ejection_noise: tuple[float, ...] = (0.9, 2.0)


@dataclass(frozen=True)
class ExchangeParams:
    """How exchanges of a few machines for cheaper ones are drawn and ranked.

    Attributes:
        samples: How many sets of machines to close are drawn.
        close_chances: The chance that such a set has a first, a second and a third machine.
        open_two_chance: The chance that an exchange opens a second machine.
        most_options: The most classes that are tried as the machine to open.
        most_cuts: How many of the tightest cuts rank the exchanges.
        least_slack: Added to each cut's share of slack, so that using it all up has a finite toll.
        most_looked_at: How many of the best exchanges are checked.
        failure_handicap: How many places an exchange falls back each time that its repair fails.
        most_tidying: The most exchanges that are applied to a rounded solution of the covering LP.
    """

    samples: int = 24
    close_chances: tuple[float, ...] = (1.0, 0.5, 0.15)
    open_two_chance: float = 0.35
    most_options: int = 150
    most_cuts: int = 48
    least_slack: float = 0.003
    most_looked_at: int = 200
    failure_handicap: int = 12
    most_tidying: int = 12


@dataclass(frozen=True)
class DescentParams:
    """The descent over sets of machines. Slack is the share of room that a restart leaves to spare.

    Attributes:
        first_slack: That of the first LP-guided restart.
        slack_shrinkage: What it is multiplied by after each.
        least_slack: Below this, exchanges take over.
        most_misses: They also do once so many restarts have failed.
        restart_chance: From then on, the chance of another restart is this over `most_misses` plus the failures.
        slack_decades: Its slack lies up to this many powers of ten below `first_slack`.
        restart_rounds: How many times the repair of a restart may add machines.
        pattern_patience: The least patience for a restart from a rounded pattern solution.
        patience_growth: What patience is multiplied by when one exchange fails, and divided by when any succeed.
        most_stride: The most exchanges that are repaired together.
        stride_shrinkage: What their number is divided by when that fails. It doubles when it succeeds.
        seeking_slack: With no incumbent, the slack of the first restart on an empty fleet.
        most_seeking_slack: With no incumbent, the most slack of a random restart.
        seeking_patience: With no incumbent, the patience of the first repair with every machine open.
        seeking_rounds: How many times that repair may add machines.
    """

    first_slack: float = 0.04
    slack_shrinkage: float = 0.4
    least_slack: float = 4e-4
    most_misses: int = 2
    restart_chance: float = 0.5
    slack_decades: float = 2.5
    restart_rounds: int = 12
    pattern_patience: float = 2.0
    patience_growth: float = 1.3
    most_stride: int = 64
    stride_shrinkage: int = 3
    seeking_slack: float = 0.1
    most_seeking_slack: float = 0.3
    seeking_patience: float = 4.0
    seeking_rounds: int = 30


@dataclass(frozen=True)
class AnnealingParams:
    """The rounds of simulated annealing.

    Attributes:
        first_seconds: The length of the first round.
        first_seconds_per_replica: What each replica adds to that.
        growth: How many times longer each round is than the last.
        most_share: The most that a round may take of the time left.
        least_seconds: What it may take however little is left.
        steps: In how many steps a round cools, and in how many at most it then mends violations.
        first_price: What one misplaced replica costs in the first round.
        price_spread: The standard deviation, in doublings, by which a round varies the last good price.
        price_shrinkage: What the price is multiplied by when a round ends with violations.
        temperature: The mean first temperature of a round, as a share of its price.
        cold_rounds: How many of the first rounds have no temperature.
        cooling_focus: The share of steps that start from a violation while a round cools.
        mending_focus: The same, after it.
        machine_period: One round in so many tries other machines.
        ejection_period: One round in so many starts from ejections, where some replica fits nowhere.
        slack_exponents: The powers of ten between which the slack of other machines lies.
        room_margin: Machines are opened for this many times the demand of the replicas that want them.
        sample_stride: If no replica wants another machine, they are opened for one in so many.
        thrift: Under a ceiling on machines, the share of those replicas is a random number to this power.
        pattern_price: What one misplaced replica costs when a rounded pattern solution is filled in.
        pattern_length: That takes at least this many times `first_seconds`, and a round's time over this.
        first_reach: A cap on room first asks for this share of the way to the lower bound.
        reach_shrinkage: What that is multiplied by when it is not met.
        least_reach: Below this, the search starts over with twice the patience.
        later_reach: The share that it then asks for.
    """

    first_seconds: float = 0.02
    first_seconds_per_replica: float = 4e-6
    growth: float = 1.5
    most_share: float = 0.3
    least_seconds: float = 0.01
    steps: int = 16
    first_price: float = 0.3
    price_spread: float = 0.7
    price_shrinkage: float = 1 / 3
    temperature: float = 0.15
    cold_rounds: int = 2
    cooling_focus: float = 0.5
    mending_focus: float = 0.9
    machine_period: int = 2
    ejection_period: int = 3
    slack_exponents: tuple[float, float] = (-3.5, -1.5)
    room_margin: float = 1.2
    sample_stride: int = 8
    thrift: float = 4.0
    pattern_price: float = 0.05
    pattern_length: float = 4.0
    first_reach: Fraction = Fraction(1, 2)
    reach_shrinkage: Fraction = Fraction(1, 3)
    least_reach: Fraction = Fraction(1, 500)
    later_reach: Fraction = Fraction(1, 8)


@dataclass(frozen=True)
class LocalSearchParams:
    """One group for each part of the local search."""

    prices: PriceParams = PriceParams()
    repair: RepairParams = RepairParams()
    exchanges: ExchangeParams = ExchangeParams()
    descent: DescentParams = DescentParams()
    annealing: AnnealingParams = AnnealingParams()
