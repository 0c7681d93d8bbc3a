"""The search for another end state, when the best one has no safe rollout."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReachabilityParams:
    """How long that search goes on. A share is of the time left.

    Attributes:
        share: For all of it. The rest is for the remedies, should it find nothing.
        restricted_share: For one search under further rules.
        fewest_moves_share: For one search for the fewest moves.
        runner_up_share: For one search for the next best end state.
        search_seconds: One search may take this long.
        search_multiple: Or this many times as long as the first one took, if that is more.
        runners_up_searches: All the runners-up together get the time of this many searches.
        retreats: How often the moves that are blocked are given up, and the rest ordered again.
        pins: How many searches pin workloads that are stuck.
        bans: How many searches forbid blocked starts.
        runners_up: How many end states are tried in order of merit, once the optimum is proved.
        few_replicas: Up to this many replicas, `runners_up_of_few` are tried.
        runners_up_of_few: See `few_replicas`.
        few_blocked_starts: With more starts blocked than this, the runners-up are blocked too, and none is tried.
        spare_offers: How many of the cheapest offers are tried as room for detours.
        bisections: How many caps on moves are tried between an end state that can be reached and the best.
        tie_seconds: The most that is spent on end states that are as good, for a shorter rollout.
        tied_runners_up: How many of those are tried in turn, while the rollout takes a detour.
        tied_replicas: Past this many replicas, none is tried merely for fewer waves.
    """

    share: float = 0.85
    restricted_share: float = 0.4
    fewest_moves_share: float = 0.2
    runner_up_share: float = 0.5
    search_seconds: float = 5.0
    search_multiple: float = 3.0
    runners_up_searches: float = 2.0
    retreats: int = 3
    pins: int = 12
    bans: int = 12
    runners_up: int = 16
    few_replicas: int = 10
    runners_up_of_few: int = 400
    few_blocked_starts: int = 10
    spare_offers: int = 4
    bisections: int = 3
    tie_seconds: float = 2.0
    tied_runners_up: int = 12
    tied_replicas: int = 300
