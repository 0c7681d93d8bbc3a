"""The starts and stops of one owner's pods in one wave."""

import time

from fleetplan.operations.execute.kubernetes import copies
from fleetplan.operations.execute.kubernetes.evictor import Evictor, Site
from fleetplan.operations.execute.kubernetes.hand_over import HandOver
from fleetplan.operations.execute.kubernetes.objects import Pod
from fleetplan.operations.execute.kubernetes.owners import Method
from fleetplan.operations.execute.kubernetes.seating import Seating
from fleetplan.operations.execute.kubernetes.steering import Steering
from fleetplan.operations.execute.waiting import ExecutionError, Waiter
from fleetplan_models.execution import Task

# How long an eviction waits for the replacement to be bound. After that, its start takes over.
_BINDING_SECONDS = 3.0
# While a steered pod has no Node, its replica is down and the cluster is closed, so that wait is kept short.
_UNSCHEDULED_SECONDS = 60.0


class Mover:
    """Moves an owner's pods. Each step may be made again, from wherever an earlier run left it."""

    def __init__(self, site: Site, seating: Seating) -> None:
        self._site, self._api, self._seating = site, site.api, seating
        self._owner, self._controller = seating.owner, seating.controller
        self._steering, self._evictor = Steering(site.api, seating), Evictor(site, seating)

    def start_copy(self, start: Task, waiter: Waiter) -> str:
        """Start one pod more than the owner wants, and return its name once it is ready."""
        replica_set = self._seating.replica_set_for(start)
        if replica_set is None:
            raise ExecutionError(f"{self._controller.key} has no ReplicaSet to copy a pod from")
        pod = copies.start_copy(self._api, replica_set, start, self._site.plan_id, waiter)
        return self._await_ready(pod, start, waiter)

    def steer(self, start: Task, waiter: Waiter) -> str:
        """Bring a pod that the owner makes to the start's Node, and return its name once it is ready."""
        first_seen: dict[str, float] = {}

        def not_there() -> str | None:
            pod = self._steering.guide(start)
            if pod is None:
                return self._why_unmade()
            if pod.node == start.machine:
                return None
            if pod.node:
                return self._evictor.evict(pod, start.id, start.machine) or f"pod {pod} was given {pod.node}"
            if time.monotonic() - first_seen.setdefault(pod.uid, time.monotonic()) > _UNSCHEDULED_SECONDS:
                raise ExecutionError(f"{pod.trouble()} (waited {_UNSCHEDULED_SECONDS:g} s)")
            return pod.trouble()

        waiter.until(not_there)
        self._site.closures.release(start.id)
        if (pod := self._steering.guide(start)) is None:
            raise ExecutionError(f"the new pod of {self._controller.key} was deleted")
        return self._await_ready(pod, start, waiter)

    def _why_unmade(self) -> str:
        for pod in self._controller.pods(self._api):
            if pod.terminating and self._controller.is_stateful:
                return f"pod {pod} is still being deleted on {pod.node}, and fleetplan forces no deletion"
        return f"{self._controller.key} has not made the pod"

    def _await_ready(self, pod: Pod, start: Task, waiter: Waiter) -> str:
        ready_for = None if self._owner.replaces_an_unready_pod(start) else self._controller.min_ready_seconds
        copies.await_pod(self._api, pod, waiter, ready_for=ready_for)
        return pod.name

    def outlast(self, stop: Task, waiter: Waiter) -> None:
        """Wait for the pods that are already being deleted on a stop's Node."""
        for pod in self._seating.terminating:
            if pod.node == stop.machine:
                self._evictor.await_gone(pod, waiter)

    def stop(self, stop: Task, restart: Task | None, waiter: Waiter) -> None:
        """End a stop's pod, and wait until its room is free.

        Args:
            stop: The task.
            restart: The start of its replacement, if that Node has room for it once this pod is gone.
            waiter: The timeout.
        """
        victim = self._seating.victims[stop.id]
        if self._owner.methods[stop.id] is Method.HAND_OVER:
            HandOver(self._site, self._seating, stop, waiter).run()
        else:
            if victim:
                waiter.until(lambda: self._evictor.evict(victim, stop.id, restart.machine if restart else None))
            self._follow_replacement(stop, victim, restart, waiter)
        if victim:
            self._evictor.await_gone(victim, waiter)
        self.outlast(stop, waiter)

    def send_back(self, stray: Pod, waiter: Waiter) -> None:
        """Evict a pod that the scheduler put where the plan has none, and keep its replacement waiting."""
        waiter.until(lambda: self._evictor.evict(stray, stray.uid, None))
        self._evictor.await_gone(stray, waiter)

    def _follow_replacement(self, stop: Task, victim: Pod | None, restart: Task | None, waiter: Waiter) -> None:
        """Open the cluster again as soon as the replacement is bound. Until then the stop's hold stays."""
        if restart is None:
            return
        if self._controller.is_stateful:
            for pod in [victim] if victim else self._seating.terminating:
                self._evictor.await_gone(pod, waiter)

        def unbound() -> str | None:
            pod = self._steering.guide(restart)
            return None if pod and pod.node else "the replacement has no Node"

        if not waiter.at_most(_BINDING_SECONDS, unbound):
            self._site.closures.release(stop.id)
