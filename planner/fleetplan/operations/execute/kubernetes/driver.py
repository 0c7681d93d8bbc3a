"""`--context`: a wave's starts, then its hand-overs, then its evictions one at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fleetplan.importers.kubernetes.client import Api, ApiError
from fleetplan.operations.execute.checklist import Checklist
from fleetplan.operations.execute.command import Command
from fleetplan.operations.execute.driver import Preview
from fleetplan.operations.execute.kubernetes import copies
from fleetplan.operations.execute.kubernetes.closures import Closures
from fleetplan.operations.execute.kubernetes.describe import describe_machine_task, describe_moves
from fleetplan.operations.execute.kubernetes.evictor import Site
from fleetplan.operations.execute.kubernetes.lease import Lease
from fleetplan.operations.execute.kubernetes.machines import Machines
from fleetplan.operations.execute.kubernetes.mover import Mover
from fleetplan.operations.execute.kubernetes.owners import Method, OwnerKey, owners_of
from fleetplan.operations.execute.kubernetes.permissions import missing_permissions
from fleetplan.operations.execute.kubernetes.wave import Wave
from fleetplan.operations.execute.waiting import ExecutionError, Waiter
from fleetplan_models.execution import Task

_LONGEST_OUTAGE_SECONDS = 30.0
_LEFT_CLOSED = "some Nodes may still be closed to new pods; run the same command again, or with --abort"


class KubernetesDriver:
    """Carries a plan out on a cluster.

    Args:
        api: The cluster.
        command: What buys and releases machines. With none, a purchase is waited for and a release is left cordoned.
        maintainer: What maintains a machine. With none, the operator is waited for.
    """

    _lease: Lease
    _machines: Machines
    _wave: Wave

    def __init__(self, api: Api, command: Command | None, maintainer: Command | None) -> None:
        self.api, self._command, self._maintainer = api, command, maintainer
        self.target = api.target
        self._closures = Closures(api)
        self._movers: dict[OwnerKey, Mover] = {}
        self._restarts: dict[str, Task | None] = {}

    def preview(self, checklist: Checklist, waiter: Waiter) -> Preview:
        self.api.patience = min(waiter.timeout, _LONGEST_OUTAGE_SECONDS)
        self._lease = Lease(self.api, checklist.file)
        left = checklist.left()
        details = {
            task.id: describe_machine_task(task, self._command, self._maintainer) for task in left if not task.workload
        }
        namespaces = {owner.key.namespace for owner in owners_of(checklist).values()}
        if missing := list(missing_permissions(self.api, namespaces)):
            return Preview(details, missing)
        self._lease.vacant(waiter)
        if not left:
            return Preview(details)
        wave = Wave(self.api, checklist)
        for seating in wave.each_seating:
            details.update(describe_moves(seating))
        return Preview(details, wave.differences)

    @contextmanager
    def session(self, checklist: Checklist, waiter: Waiter) -> Iterator[None]:
        self._machines = Machines(self.api, self._closures, checklist, self._command, self._maintainer)
        with self._lease.held(waiter):
            try:
                yield
            except BaseException as error:
                # A replica that waits for its planned Node then starts wherever it can.
                try:
                    self._closures.reset({})
                except (ApiError, ExecutionError):
                    error.add_note(_LEFT_CLOSED)
                raise
            self._closures.reset({})

    def _look(self, checklist: Checklist) -> Wave:
        wave = self._wave = Wave(self.api, checklist)
        if wave.differences:
            reason = f"before wave {wave.number}, the cluster is not what the plan expects"
            raise ExecutionError(reason, wave.differences)
        site = Site(self.api, self._closures, wave.survey, checklist.plan_id)
        self._movers = {seating.owner.key: Mover(site, seating) for seating in wave.each_seating}
        return wave

    def _catch_up(self, checklist: Checklist, waiter: Waiter) -> Wave:
        """Undo what happened while no run was steering, and return the wave as it then stands."""
        wave = self._look(checklist)
        marked = [pod for pod in wave.survey.pods if pod.active and copies.is_marked(pod)]
        lost, strays = wave.lost_copies(), list(wave.strays_in_the_way())
        self._closures.reset(wave.holds(sent_back=()))
        for pod in marked:
            copies.unmark(self.api, pod)
        for seating, pod in strays:
            self._movers[seating.owner.key].send_back(pod, waiter)
        for seating, task in lost:
            self._movers[seating.owner.key].start_copy(task, waiter)
        if marked or lost or strays:
            wave = self._look(checklist)
            self._closures.reset(wave.holds(sent_back={seating.owner.key for seating, _ in strays}))
        reopened = checklist.recall("reopened")
        for task in checklist.done():
            if task.action == "release" and task.id in reopened:
                self._machines.empty(task, waiter)
        return wave

    def stages(self, checklist: Checklist, wave: Sequence[Task], waiter: Waiter) -> Iterator[Sequence[Task]]:
        current = self._catch_up(checklist, waiter)
        self._machines.clear_for_maintenance([task for task in wave if task.action == "maintain"], waiter)
        # Steered pods go first, since Nodes are closed until each is bound.
        yield current.with_method(Method.STEER, Method.COPY, Method.OUTLAST, None)
        yield current.with_method(Method.HAND_OVER)
        for stop, restart in current.evictions():
            self._restarts[stop.id] = restart
            yield [stop]

    def carry_out(self, checklist: Checklist, task: Task, waiter: Waiter) -> str | None:
        if task.action == "buy":
            return self._machines.buy(task, waiter)
        if task.action == "release":
            self._machines.release(task, waiter)
        elif task.action == "maintain":
            self._machines.maintain(task, waiter)
        else:
            return self._move(task, waiter)
        return None

    def _move(self, task: Task, waiter: Waiter) -> str | None:
        mover, method = self._movers[self._wave.seatings[str(task.workload)].owner.key], self._wave.method(task)
        if method is Method.COPY:
            return mover.start_copy(task, waiter)
        if method is Method.STEER:
            return mover.steer(task, waiter)
        if method is Method.OUTLAST:
            mover.outlast(task, waiter)
        else:
            mover.stop(task, self._restarts.get(task.id), waiter)
        return None
