"""Which engines run on a lexicographic level, and how they share its time."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Share:
    """An engine's claim on the threads. The engine with the least time spent for its weight steps next.

    Attributes:
        weight: Its time, relative to that of the first local search.
        handicap_seconds: Time that it counts as having spent already, so that it starts later.
    """

    weight: float
    handicap_seconds: float = 0.0


@dataclass(frozen=True)
class PortfolioParams:
    """The engines' shares, and the sizes of problem that each is given.

    Attributes:
        local_search: The first local search.
        further_local_search: Each of the others, one for each further worker.
        further_slack_scale: Their first restart leaves this much of the slack of the first search's, which is the
            surer to succeed. A short time limit may leave room for no second one.
        column_generation: Column generation until its first rounded solution, which is often the best plan by far.
        column_generation_delay_per_replica: More handicap for each running replica. The first restarts of the local
            search take about that long, and gain the most.
        lone_column_generation_delay_share: On one thread, that is at least this share of the level's time, since a
            step of column generation can be long.
        later_column_generation_weight: Its weight from then on.
        large_neighbourhood: Large neighbourhood search.
        later_bounds: Lower bounds on the later levels.
        whole_model: CP-SAT on the whole problem.
        whole_model_seconds: The length of its first run.
        whole_model_growth: How many times longer each run is than the last.
        tiny_pairs: Up to this many pairs of workload and machine, CP-SAT runs before any other engine.
        whole_model_pairs: Past this many, it never gets the whole problem.
        large_neighbourhood_replicas: Past this many replicas, large neighbourhood search is left out, since each of
            its steps reads the whole layout.
        insertion_replicas: From this many replicas on an empty fleet, local search has a layout before first fit.
    """

    local_search: Share = Share(1.0)
    further_local_search: Share = Share(0.5)
    further_slack_scale: float = 0.16
    column_generation: Share = Share(2.0, handicap_seconds=0.2)
    column_generation_delay_per_replica: float = 1.5e-4
    lone_column_generation_delay_share: float = 0.5
    later_column_generation_weight: float = 0.7
    large_neighbourhood: Share = Share(0.08, handicap_seconds=0.05)
    later_bounds: Share = Share(1.0, handicap_seconds=0.3)
    whole_model: Share = Share(0.3, handicap_seconds=0.1)
    whole_model_seconds: float = 1.0
    whole_model_growth: float = 2.5
    tiny_pairs: int = 1_500
    whole_model_pairs: int = 20_000
    large_neighbourhood_replicas: int = 3_000
    insertion_replicas: int = 3_000
