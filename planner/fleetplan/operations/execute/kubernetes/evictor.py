"""Evict an owner's pod, when the owner can spare it and its replacement has nowhere to go but where it is sent."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from threading import Lock

from fleetplan.importers.kubernetes.client import Api
from fleetplan.operations.execute.kubernetes.budgets import evict
from fleetplan.operations.execute.kubernetes.closures import Closures
from fleetplan.operations.execute.kubernetes.objects import Pod, find
from fleetplan.operations.execute.kubernetes.seating import Seating
from fleetplan.operations.execute.kubernetes.steering import nodes_to_close
from fleetplan.operations.execute.kubernetes.survey import Survey
from fleetplan.operations.execute.waiting import Waiter


@dataclass(frozen=True)
class Site:
    """What the tasks of a wave share."""

    api: Api
    closures: Closures
    survey: Survey
    plan_id: str
    _locks: dict[str, Lock] = field(default_factory=dict)

    @contextmanager
    def alone_with(self, *uids: str) -> Iterator[None]:
        """Keep other threads from the pods of these ReplicaSets and budgets."""
        with ExitStack() as stack:
            for uid in sorted(uids):
                stack.enter_context(self._locks.setdefault(uid, Lock()))
            yield


def _ordinal(pod: Pod) -> int:
    return int(pod.name.rpartition("-")[2])


class Evictor:
    """Ends the pods of one owner through the Eviction API."""

    def __init__(self, site: Site, seating: Seating) -> None:
        self._site, self._api, self._seating = site, site.api, seating
        self._owner, self._controller = seating.owner, seating.controller

    def pods(self) -> list[Pod]:
        """Return the owner's pods that are not being deleted, as they are now, and our copies."""
        return [pod for pod in self._controller.pods(self._api) if pod.active]

    def objection(self, victim: Pod, pods: list[Pod]) -> str | None:
        """Say why the owner cannot spare a pod now, though the plan thought that it could."""
        counted = (pod for pod in pods if pod.uid in self._seating.seated_uids or pod.is_copy)
        unready = [pod for pod in counted if not pod.ready and not self._site.survey.is_down(pod.node)]
        if victim.ready and len(unready) > self._owner.known_unready:
            return f"{unready[-1].trouble()}, so {self._controller.key} cannot spare {victim.name}"
        if self._controller.starts_in_order:
            for pod in pods:
                waits_for_us = pod.node is None and self._owner.stopped_first > 0
                if not pod.ready and not waits_for_us and _ordinal(pod) < _ordinal(victim):
                    return f"{pod.trouble()}, so {self._controller.key} would not make {victim.name} again"
        return None

    def evict(self, victim: Pod, hold: str, target: str | None) -> str | None:
        """Try once, and return any refusal.

        Args:
            victim: The pod.
            hold: The key under which Nodes stay closed to its replacement.
            target: The one Node to leave open, if any.
        """
        pods, closures = self.pods(), self._site.closures
        current = next((pod for pod in pods if pod.uid == victim.uid), None)
        if current is None:
            return None
        # Asking first keeps the cluster open for as long as a budget says no.
        if refusal := self.objection(current, pods) or evict(self._api, victim, dry_run=True):
            return refusal
        # On a Node that is down, a StatefulSet's pod outlasts its eviction, and nothing takes its place until then.
        if not (self._controller.is_stateful and self._site.survey.is_down(victim.node)):
            closures.hold(hold, nodes_to_close(self._api, [victim], target))
        if refusal := evict(self._api, victim):
            closures.release(hold)
        return refusal

    def await_gone(self, pod: Pod, waiter: Waiter) -> None:
        """Wait until a deleted pod has left its room, unless its Node is down and so cannot say."""
        if not self._site.survey.is_down(pod.node):
            waiter.until(lambda: f"pod {pod} is still being deleted on {pod.node}" if find(self._api, pod) else None)
