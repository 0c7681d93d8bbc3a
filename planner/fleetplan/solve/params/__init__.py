"""Tuning and the time schedule. `SearchParams` holds all of it, in one group for each part of the search."""

from dataclasses import dataclass, field

from fleetplan.solve.params.column_generation import ColumnGenerationParams
from fleetplan.solve.params.finishing import FinishingParams
from fleetplan.solve.params.local_search import LocalSearchParams
from fleetplan.solve.params.neighbourhood import NeighbourhoodParams
from fleetplan.solve.params.notes import NotesParams
from fleetplan.solve.params.portfolio import PortfolioParams
from fleetplan.solve.params.reachability import ReachabilityParams
from fleetplan.solve.params.schedule import FrontierParams, ScheduleParams
from fleetplan.solve.params.survival import SurvivalParams


@dataclass(frozen=True)
class SearchParams:
    """Every tuned number of a search. None of them bears on whether a plan is valid or a bound is true.

    Attributes:
        schedule: How the time limit is split between the phases of a plan.
        portfolio: Which engines run on a lexicographic level, and how they share its time.
        column_generation: How hard it prices, and how its dives round.
        local_search: Its prices, its patience and its temperatures.
        neighbourhood: The regions of the large neighbourhood search.
        survival: How the search under `survive` splits its time.
        finishing: How much time is kept for what follows the search.
        reachability: The search for another end state when the best one has no safe rollout.
        notes: The small searches behind a plan's notes.
        frontier: How the plans of a cost-against-moves frontier share the time limit.
    """

    schedule: ScheduleParams = field(default_factory=ScheduleParams)
    portfolio: PortfolioParams = field(default_factory=PortfolioParams)
    column_generation: ColumnGenerationParams = field(default_factory=ColumnGenerationParams)
    local_search: LocalSearchParams = field(default_factory=LocalSearchParams)
    neighbourhood: NeighbourhoodParams = field(default_factory=NeighbourhoodParams)
    survival: SurvivalParams = field(default_factory=SurvivalParams)
    finishing: FinishingParams = field(default_factory=FinishingParams)
    reachability: ReachabilityParams = field(default_factory=ReachabilityParams)
    notes: NotesParams = field(default_factory=NotesParams)
    frontier: FrontierParams = field(default_factory=FrontierParams)


DEFAULT_PARAMS = SearchParams()
