"""The time schedule. A share is of the time left when its phase begins."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ScheduleParams:
    """How the time limit of one plan is split between its phases.

    Attributes:
        first_fit_share: For the first layout.
        last_first_fit_share: The same, once local search has failed to find one.
        insertion_share: For a first layout by local search, where that is tried before first fit.
        tiny_model_share: For CP-SAT on a tiny problem, before any other engine.
        refutation_share: For proving infeasible the workloads that first fit left short.
        refutation_seconds: The most that such a proof may take.
        level_share: For one lexicographic level, if a later one can vary.
        setup_seconds_per_replica: What a level takes to get going. With less to spare for the next, one gets all.
        level_share_before_tie_break: The same, if all that can vary later is a tie-break.
        safeguard_share: The same for a safeguard, so that one which cannot be proved leaves time for what was asked.
        trade_off_share: Of a level's time, for the bounds that weigh moves against other goals.
        narrowed_share: For the search within narrowed ranges. The rest is for bounds on the whole problem.
        stagnation_gap: Within this share of its bound, a level may end early for the sake of a later one.
        stagnation_share: It does so after this share of its time without a gain, and as long as its gains took.
        survival_share: For the search under `survive`. The rest is for its lower bounds.
        fallback_share: For finding the fallbacks of a plan with fewer spares.
        running_fallback_share: For finding those of what runs, which is then a plan in hand.
        standing_losses_share: For finding the losses that a fleet does not survive before a job.
        diagnosis_share: Kept, while there is no incumbent, for finding out why.
        partial_reserve_share: Kept in its place when a partial plan would do.
        partial_diagnosis_share: For the diagnosis, when a partial plan is still to be found.
        partial_search_share: For finding the most replicas that fit, before their layout is improved.
        answer_seconds: Kept for writing out a refusal.
    """

    first_fit_share: float = 0.4
    last_first_fit_share: float = 0.9
    insertion_share: float = 0.3
    tiny_model_share: float = 0.3
    refutation_share: float = 1 / 8
    refutation_seconds: float = 3.0
    level_share: float = 0.8
    setup_seconds_per_replica: float = 1e-5
    level_share_before_tie_break: float = 0.93
    safeguard_share: float = 0.3
    trade_off_share: float = 0.05
    narrowed_share: float = 0.95
    stagnation_gap: float = 0.001
    stagnation_share: float = 0.2
    survival_share: float = 0.97
    fallback_share: float = 0.1
    running_fallback_share: float = 0.8
    standing_losses_share: float = 0.3
    diagnosis_share: float = 0.15
    partial_reserve_share: float = 2 / 3
    partial_diagnosis_share: float = 1 / 8
    partial_search_share: float = 0.5
    answer_seconds: float = 0.2


@dataclass(frozen=True)
class FrontierParams:
    """How the plans of a frontier share one time limit. The caps between its two ends share the rest equally.

    Attributes:
        fewest_moves_shares: For the plan of fewest moves, and for each retry while it finds none.
        least_cost_share: For the cheapest plan.
        least_cost_retry_share: For a second try, if that saved nothing and is not proved.
        seconds_per_replica: Kept for writing out each row, for each running replica.
    """

    fewest_moves_shares: tuple[float, ...] = (0.15, 0.4, 1.0)
    least_cost_share: float = 0.4
    least_cost_retry_share: float = 0.7
    seconds_per_replica: float = 2e-6
