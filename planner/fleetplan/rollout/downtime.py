"""The times at which a workload has no replica up."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fleetplan.problem.problem import Problem
from fleetplan.rollout.health import Health, Seat, unready_replicas
from fleetplan.rollout.order import Route
from fleetplan_models.rollout import Downtime
from fleetplan_models.workload import Workload


class _Moment(NamedTuple):
    """When and where a workload's last replica stopped, or its first started."""

    wave: int
    machine: str


def _downtime(spec: Workload, stop: _Moment, start: _Moment) -> Downtime:
    downtime = Downtime(workload=spec.name, stops_in_wave=stop.wave, starts_in_wave=start.wave)
    if spec.archetype == "appliance" and stop.machine != start.machine:
        return downtime.replace(copy_from=stop.machine, copy_to=start.machine)
    return downtime


class Replay:
    """Follows a route's waves, for what they do to each workload's health.

    Args:
        problem: What the route was ordered for.
        route: The rollout.
        unready: The unready replicas before it.
    """

    def __init__(self, problem: Problem, route: Route, unready: Counter[Seat]) -> None:
        self._problem, self._route = problem, route
        stops = Counter((replica.workload, replica.machine) for wave in route.waves for replica in wave.stops)
        before = problem.totals(route.origin.workload)
        growth = (problem.totals(route.target.workload) - before).tolist()
        self.health = Health(problem, route.origin, unready, stops, growth)
        self._live: list[int] = before.tolist()

    def up(self, workload: int) -> int:
        """Return how many of a workload's replicas are up."""
        return self._live[workload] - self.health.not_up[workload]

    def downtimes(self, names: Sequence[str], first_wave: int = 1) -> Iterator[Downtime]:
        """Go through the waves, and yield each time at which a workload that was up, and will be, has no replica up."""
        down_since: dict[int, _Moment] = {}
        for number, wave in enumerate(self._route.waves, start=first_wave):
            for replica in wave.stops:
                self._live[replica.workload] -= 1
                if self.health.stop(replica) and not self.up(replica.workload):
                    down_since[replica.workload] = _Moment(number, names[replica.machine])
            for replica in wave.starts:
                self._live[replica.workload] += 1
                self.health.start(replica)
            self.health.close()
            for replica in wave.starts if down_since else ():
                if replica.workload in down_since and self.up(replica.workload):
                    stop, start = down_since.pop(replica.workload), _Moment(number, names[replica.machine])
                    yield _downtime(self._problem.workloads[replica.workload].spec, stop, start)


def downtime_of(problem: Problem, names: Sequence[str], route: Route) -> tuple[Downtime, ...]:
    """Return each time at which a workload that ran before, and runs after, may have no replica up.

    Args:
        problem: What the route was ordered for.
        names: The name of each machine of the route's end state.
        route: The rollout.
    """
    return tuple(Replay(problem, route, unready_replicas(problem)).downtimes(names))
