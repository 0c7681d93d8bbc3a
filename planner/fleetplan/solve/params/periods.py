"""The tuning of a forecast's periods: many searches of a few seconds, of which only the cost is added up."""

from dataclasses import replace

from fleetplan.solve.params import SearchParams

# A period's plan is neither saved nor shown.
_FINISHING_SECONDS = 0.05
_LEVEL_SHARE = 0.9
# With this many workloads, column generation needs about a second to give anything. That grows with their square, and
# would be all of a large period's time, so local search goes first for as long.
_WORKLOADS_IN_A_SECOND = 200


def for_periods(params: SearchParams, workloads: int) -> SearchParams:
    """Return the tuning for the periods of one fleet.

    Args:
        params: That of a single plan.
        workloads: How many the fleet has.
    """
    columns = params.portfolio.column_generation
    handicap = columns.handicap_seconds + columns.weight * (workloads / _WORKLOADS_IN_A_SECOND) ** 2
    return replace(
        params,
        finishing=replace(params.finishing, fixed_seconds=_FINISHING_SECONDS),
        schedule=replace(params.schedule, level_share=_LEVEL_SHARE),
        portfolio=replace(params.portfolio, column_generation=replace(columns, handicap_seconds=handicap)),
    )
