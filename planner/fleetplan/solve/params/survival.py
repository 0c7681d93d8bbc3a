"""The search under `survive`. A share is of the time left when its phase begins."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SurvivalParams:
    """How the search under `survive` splits its time.

    Attributes:
        start_share: For adding spares to each starting layout.
        relaxed_share: For the search without the rule.
        spares_share: For adding spares to each layout of that search.
    """

    start_share: float = 0.2
    relaxed_share: float = 0.5
    spares_share: float = 0.7
