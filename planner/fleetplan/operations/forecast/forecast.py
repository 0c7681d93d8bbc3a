"""Plan a year: what it costs, when capacity runs out, what to order and what to commit to."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from fleetplan.fleet.formats.validation import validate
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.forecast.outlook import Outlook, outlook_of, read_outlook
from fleetplan.operations.forecast.periods import check_periods
from fleetplan.operations.forecast.sizing import Sizing, Stage
from fleetplan.operations.forecast.solver import PeriodSolver
from fleetplan.operations.forecast.summary import summarise
from fleetplan.operations.whatif.journal import Journal
from fleetplan.operations.whatif.lanes import open_lanes
from fleetplan.operations.whatif.options import SweepOptions
from fleetplan.solve.options import SearchOptions, SolverKeywords
from fleetplan.solve.params.periods import for_periods
from fleetplan_models.custom import CustomRule
from fleetplan_models.fleet import Fleet
from fleetplan_models.forecast import Forecast
from fleetplan_models.forecast_file import ForecastFile

# With no time limit, each month has this long for every two of its periods.
_SECONDS_A_MONTH = 10
_PERIODS_AT_ONCE = 2
# Kept back to price and verify the plans: a fixed part, a part for each replica of each period, and the most in all.
_FINISHING_SECONDS = 1.0
_SECONDS_A_REPLICA = 1.2e-4
_MOST_KEPT_BACK = 1 / 3


def _periods_a_month(outlook: Outlook) -> int:
    return len(outlook.profiles) * len(outlook.timelines)


def _finishing_seconds(outlook: Outlook, limit: float) -> float:
    fleet = resolve_fleet(outlook.fleet)
    replicas = len(fleet.candidates) + sum(len(fleet.machines) if each.daemon else each.low for each in fleet.workloads)
    periods = outlook.spec.months * _periods_a_month(outlook)
    return min(limit * _MOST_KEPT_BACK, _FINISHING_SECONDS + _SECONDS_A_REPLICA * replicas * periods)


def run_forecast(
    outlook: Outlook,
    options: SweepOptions,
    journal: Journal | None = None,
    on_stage: Callable[[Stage], None] | None = None,
) -> Forecast:
    """Plan every period of an outlook, and choose its commitments.

    Args:
        outlook: What is asked.
        options: The time limit, the seed, and where periods are planned.
        journal: Where plans are kept, so that a forecast that is cut short can resume.
        on_stage: Told each month of each pass as it is begun.
    """
    search = options.search
    began = time.monotonic() if search.started is None else search.started
    turns = math.ceil(_periods_a_month(outlook) / _PERIODS_AT_ONCE)
    limit = search.time_limit or _SECONDS_A_MONTH * outlook.spec.months * turns
    check_periods(outlook)
    deadline = began + limit - _finishing_seconds(outlook, limit)
    with open_lanes(options, _periods_a_month(outlook), own_rules=bool(outlook.fleet.rules)) as (lanes, threads):
        each = replace(
            search, time_limit=limit, workers=threads, params=for_periods(search.params, len(outlook.fleet.workloads))
        )
        # The journal cannot tell whether the user's own rules have changed.
        kept = None if outlook.fleet.rules else journal
        with closing(PeriodSolver(lanes, each, deadline, kept)) as solver:
            seconds = limit if search.repeatable else deadline - time.monotonic()
            sized = Sizing(outlook, solver, seconds, on_stage).run()
    found = summarise(outlook, sized)
    answered = all(month.status != "unknown" for future in found.futures for month in future.months)
    if journal and answered and not sized.interrupted:
        journal.clear()
    return found


def forecast(
    source: str | Path | Fleet,
    outlook: dict[str, Any] | None = None,
    *,
    state: bool = True,
    rules: Sequence[CustomRule] = (),
    processes: int | None = None,
    scheduler: str | None = None,
    **keywords: Unpack[SolverKeywords],
) -> Forecast:
    """Plan a fleet month by month, and choose the commitments that give the least total.

    Args:
        source: A forecast file, or a fleet.
        outlook: With a fleet, the keys of a forecast file, such as `months`, `growth` and `profiles`.
        state: For a file, whether to start from what `apply` has recorded.
        rules: Custom rules that bind the fleet as well.
        processes: How many periods are planned at once on this machine.
        scheduler: The address of a Dask scheduler, to plan them on its cluster instead.
        **keywords: `time_limit`, for the whole forecast; `started`, `seed`, `workers` and `repeatable`.
    """
    search = SearchOptions.from_keywords({"started": time.monotonic(), **keywords}, SolverKeywords)
    options = SweepOptions(search, processes=processes, scheduler=scheduler)
    if isinstance(source, Fleet):
        spec = validate(ForecastFile, outlook or {}, None)
        return run_forecast(outlook_of(spec, source.with_rules(*rules)), options)
    if outlook is not None:
        raise TypeError("outlook goes with a fleet; a forecast file has its own")
    return run_forecast(read_outlook(Path(source), state=state, rules=rules), options, Journal(Path(source)))
