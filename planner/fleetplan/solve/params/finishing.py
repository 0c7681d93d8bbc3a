"""The time that is kept for what follows the search: to order, name, price, verify, save and show a plan."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FinishingParams:
    """A linear estimate of that time, and the margins around it.

    Attributes:
        fixed_seconds: For any plan.
        seconds_per_machine: For each machine of the layout.
        seconds_per_workload: For each workload.
        seconds_per_replica: For each replica, daemons aside.
        seconds_per_daemon_replica: For each of those.
        seconds_per_start: For each replica that starts.
        seconds_per_move: For each start that replaces a stop.
        seconds_per_ordered_move: What remains of that once the waves are ordered, or if they are ordered in bulk.
        seconds_per_membership: For each workload that a rule counts.
        detours_per_replacement: Further starts for each outdated replica, since replacing in place takes detours.
        overrun_seconds: Kept because an engine ends its step before it stops.
        overrun_share: The most of the time that is kept for that.
        grace_seconds: With an end state in hand, ordering it may run this long past the limit.
        grace_share: Or this share of the limit, if that is more.
        first_pass_seconds_per_replica: A search may use the grace too, until it has had this long. Its first layout
            is most of the gain.
        most_overrun_seconds: An end state that would end the command later than this past its limit is not taken.
        most_overrun_share: Or this share of the limit, if that is more.
        optional_share: The most of the time that optional replicas may add to it. Wider ranges are narrowed.
        trial_replicas: Up to this many replicas, some incumbents get a trial rollout during the search.
        every_trial_replicas: Up to this many, every one does.
        ordering_share: On a fleet that small, the most of the time left for searching every order to one end state.
        trial_steps: The length of a trial rollout.
        blocked_share: Kept for further searches once a trial rollout is blocked.
        retreat_seconds_per_move: Kept, up to that share, where co-location may block a rollout that gets no trial.
    """

    fixed_seconds: float = 0.25
    seconds_per_machine: float = 5e-5
    seconds_per_workload: float = 3e-5
    seconds_per_replica: float = 1.3e-5
    seconds_per_daemon_replica: float = 1e-6
    seconds_per_start: float = 1e-5
    seconds_per_move: float = 1.1e-4
    seconds_per_ordered_move: float = 3.5e-5
    seconds_per_membership: float = 1e-6
    detours_per_replacement: float = 0.3
    overrun_seconds: float = 0.4
    overrun_share: float = 1 / 50
    grace_seconds: float = 0.5
    grace_share: float = 0.05
    first_pass_seconds_per_replica: float = 3e-5
    most_overrun_seconds: float = 1.0
    most_overrun_share: float = 0.1
    optional_share: float = 0.4
    trial_replicas: int = 5_000
    every_trial_replicas: int = 300
    ordering_share: float = 0.15
    trial_steps: int = 500
    blocked_share: float = 1 / 3
    retreat_seconds_per_move: float = 1e-3
