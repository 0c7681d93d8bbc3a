"""The small searches behind a plan's notes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NotesParams:
    """How long they may take. A note for which there is no time is left out, or rests on a weaker bound.

    Attributes:
        reserved_share: Kept back from the main search, if a saving may be held back.
        reserved_seconds: The most that is kept back.
        spare_share: Of the time that a search leaves unused, what the notes may take.
        most_seconds: The most that they take of it.
        searched_replicas: Up to this many replicas, a variant of the fleet is searched. Past it, it is only bounded.
        search_seconds: The most that one such search takes.
        bound_seconds_per_replica: What compiling and bounding one variant takes, for each replica.
        least_gain: The share by which a variant's bound must be lower, if no cheaper layout was found.
        exact_replicas: Up to this many replicas, every rule counts in the room that is left. Past it, only sizes and
            filters do.
        survey_seconds: The most that trying the loss of each machine takes.
    """

    reserved_share: float = 0.03
    reserved_seconds: float = 1.0
    spare_share: float = 0.5
    most_seconds: float = 5.0
    searched_replicas: int = 300
    search_seconds: float = 0.5
    bound_seconds_per_replica: float = 1e-5
    least_gain: float = 0.01
    exact_replicas: int = 10_000
    survey_seconds: float = 0.5
