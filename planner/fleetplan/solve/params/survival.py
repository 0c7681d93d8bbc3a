"""The search under `survive`. A share is of the time left when its phase begins."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SurvivalParams:
    """How the search under `survive` splits its time.

    Attributes:
        start_share: For adding spares to a starting layout, once there is an incumbent.
        sizing_share: For the covering model that bounds the bill.
        sizing_seconds: The most that it may take.
        oversizes: For each, a relaxation leaves out the machines that are more than so many times as large as the
            largest that the model chose. The model does not see that larger machines pack better.
        probe_share: For a first look at each relaxation, where there are several.
        relaxed_share: For the search of the most promising relaxation.
        relaxed_share_if_small: The same, where CP-SAT can take the whole problem afterwards.
        repairs_kept_back: That search ends early enough to add spares to this many layouts.
        polish_share: For hill climbing, before the next round.
        polish_patience: How many steps in a row may gain nothing.
        exact_share: For CP-SAT in each round, where it can take the whole problem.
        seeking_pairs: With no incumbent, CP-SAT takes problems of up to this many pairs of workload and machine.
    """

    start_share: float = 0.1
    sizing_share: float = 0.08
    sizing_seconds: float = 2.0
    oversizes: tuple[float, ...] = (4.0, 1.0)
    probe_share: float = 0.12
    relaxed_share: float = 0.85
    relaxed_share_if_small: float = 0.2
    repairs_kept_back: float = 2.0
    polish_share: float = 0.5
    polish_patience: int = 150
    exact_share: float = 0.9
    seeking_pairs: int = 150_000
