"""Tuning of the local search. Prices are in penalties: one typical violation costs 1."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class PriceParams:
    """What one misplaced replica costs in the objectives that a level does not lower.

    Attributes:
        held: In an objective that has a ceiling.
        later: In the first of the later ranks, as a share of what a small one costs in the level's own.
        later_decay: What that is multiplied by for each further rank.
    """

    held: float = 0.3
    later: float = 0.02
    later_decay: float = 0.25


@dataclass(frozen=True)
class RepairParams:
    """How long a search for a feasible state goes on, and how it adds machines.

    Attributes:
        price: What one misplaced replica costs in the level's own objective.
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
        least_misplaced: From this many misplaced replicas for each other one, room grows in that proportion.
        most_misplaced: The most that it grows by so.
        sampled_replicas: The most replicas for which a round picks machines.
        price_noise: Machines' prices are raised at random by up to this share, so that rounds differ.
        ejection_noise: Counts of evictions are raised at random by up to one of these, for the same reason.
    """

    price: float = 1.0
    insertion_tries: int = 24
    stall_seconds: float = 0.03
    stall_seconds_per_replica: float = 6e-6
    checks_per_stall: int = 4
    longest_step_seconds: float = 0.1
    progress: float = 0.93
    round_share: float = 0.25
    first_room_share: float = 0.7
    room_growth: float = 1.4
    least_misplaced: float = 0.05
    most_misplaced: float = 4.0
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
        share_of_mixed_rank: Its share of the time, before annealing, where a rank weighs machines against more.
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
    share_of_mixed_rank: float = 0.3


@dataclass(frozen=True)
class CoolingParams:
    """One round of simulated annealing.

    Attributes:
        first_temperature: The hottest start, as a share of what a large replica has at stake.
        last_temperature: The end, as a share of what a small one has.
        steps: How often temperature and price change in a round.
        least_steps: How often they do in the shortest.
        shortest_step: The least seconds between two changes, in any other.
        longest_step: The most.
        first_price: What one misplaced replica costs at first.
        least_price: The least that it comes to cost.
        most_price: The most.
        price_change: What a step multiplies or divides that by. In a round with fewer steps, it is more.
        first_price_change: What a step multiplies it by, until there have first been too many violations.
        violated_share: The share of the machines that may be violated at the start of the hottest round.
        least_heat: A colder round allows as many violations as one of this heat.
        last_violations: The target at the end.
        held_temperatures: In an objective with a ceiling, a replica costs at least this many times the temperature.
        focus: The share of steps that start from a violation.
        uneven_stakes: If a large replica has more than this many times a small one's stake, steps favour high stakes.
        mending_share: The most time for mending the last violations, as a share of the round's.
        mending_steps: How often the price is halved in that time.
        mending_focus: The share of steps that start from a violation then.
    """

    first_temperature: float = 0.2
    last_temperature: float = 0.03
    steps: int = 200
    least_steps: int = 16
    shortest_step: float = 0.004
    longest_step: float = 0.1
    first_price: float = 0.5
    least_price: float = 0.15
    most_price: float = 1000.0
    price_change: float = 1.15
    first_price_change: float = 2.0
    violated_share: float = 0.4
    least_heat: float = 0.5
    last_violations: float = 0.3
    held_temperatures: float = 3.0
    focus: float = 0.6
    uneven_stakes: float = 10.0
    mending_share: float = 0.15
    mending_steps: int = 16
    mending_focus: float = 0.9


@dataclass(frozen=True)
class LpMachinesParams:
    """How annealing takes its machines from the covering relaxation.

    Attributes:
        slack_range: The least and the most slack that is asked for.
        bisections: How many programs are solved to find the most slack that the ceilings allow.
        first_share: The share of that which is asked for first.
        share_change: What the share is divided by after a feasible round.
        kept_spare: The share that each cut keeps of what the incumbent's machines have to spare in it.
        kept_slack: The share of the slack that rounding must keep.
        most_classes: How many classes a step of path relinking may take machines from, and how many give them to.
        most_copies: The most machines that it closes, and the most that it opens.
        most_cuts: How many of the tightest cuts it keeps.
    """

    slack_range: tuple[float, float] = (1e-5, 0.03)
    bisections: int = 6
    first_share: float = 0.9
    share_change: float = 1.5
    kept_spare: float = 0.3
    kept_slack: float = 0.8
    most_classes: int = 16
    most_copies: int = 4
    most_cuts: int = 16


@dataclass(frozen=True)
class AnnealingParams:
    """The sequence of rounds.

    Attributes:
        first_seconds: The length of the first round.
        first_seconds_per_replica: What each replica adds to that.
        growth: How many times longer each round is than the last.
        last_round_stretch: A round is the last long one if less than this many times its length is left.
        most_share: What that one takes of the time left.
        least_seconds: What a round takes however little is left.
        cold_rounds: How many of the first rounds have no heat.
        heat: The range that a later round's heat is drawn from. Above 1 counts as 1.
        ejection_period: One round in so many starts from home, where some replica fits nowhere.
        needless_share: If more than this share of the replicas that could stay are away, rounds start from home.
        trial_share: A round that takes more than this share of the time left counts as the last.
        room_margin: Machines are opened for this many times the demand of the replicas that want them.
        sample_stride: If no replica wants another machine, they are opened for one in so many.
        thrift: Under a ceiling on machines, the share of those replicas is a random number to this power.
        pattern_seconds: The length of a round that fills in a rounded pattern solution.
        first_reach: A cap on room first asks for this share of the way to the lower bound.
        reach_shrinkage: What that is multiplied by when it is not met.
        least_reach: Below this, the search starts over with twice the patience.
        later_reach: The share that it then asks for.
    """

    first_seconds: float = 0.02
    first_seconds_per_replica: float = 1e-5
    growth: float = 1.8
    last_round_stretch: float = 7.0
    most_share: float = 0.8
    least_seconds: float = 0.01
    cold_rounds: int = 2
    heat: tuple[float, float] = (0.6, 1.4)
    ejection_period: int = 3
    needless_share: float = 0.05
    trial_share: float = 0.5
    room_margin: float = 1.2
    sample_stride: int = 8
    thrift: float = 4.0
    pattern_seconds: float = 0.5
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
    cooling: CoolingParams = CoolingParams()
    lp: LpMachinesParams = LpMachinesParams()
    annealing: AnnealingParams = AnnealingParams()
