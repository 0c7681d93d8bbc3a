"""The starts and stops of one owner's pods in one wave."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from threading import Lock

from fleetplan.importers.kubernetes.client import Api
from fleetplan.operations.execute.kubernetes import copies
from fleetplan.operations.execute.kubernetes.budgets import budgets_over, evict, find, objection_to_losing
from fleetplan.operations.execute.kubernetes.closures import Closures
from fleetplan.operations.execute.kubernetes.objects import Pod, Resource
from fleetplan.operations.execute.kubernetes.owners import Method
from fleetplan.operations.execute.kubernetes.seating import Seating
from fleetplan.operations.execute.kubernetes.steering import Steering, nodes_to_close
from fleetplan.operations.execute.kubernetes.survey import Survey
from fleetplan.operations.execute.waiting import ExecutionError, Waiter
from fleetplan_models.execution import Task

# How long an eviction waits for the replacement to be bound. After that, its start takes over.
_BINDING_SECONDS = 3.0


@dataclass
class Site:
    """What the movers of a wave share."""

    api: Api
    closures: Closures
    survey: Survey
    plan_id: str
    _locks: dict[str, Lock] = field(default_factory=lambda: defaultdict(Lock))

    @contextmanager
    def alone_with(self, *uids: str) -> Iterator[None]:
        """Keep other threads from the pods of these ReplicaSets and budgets."""
        with ExitStack() as stack:
            for uid in sorted(uids):
                stack.enter_context(self._locks.setdefault(uid, Lock()))
            yield


def replica_set_for(seating: Seating, start: Task) -> Resource | None:
    """Return the ReplicaSet to copy from: that of the workload's next pod to stop. In an update there are several."""
    stops = [task for task in seating.owner.left if task.action == "stop" and task.workload == start.workload]
    leaving = [pod for task in stops for pod in seating.seated[task.machine]]
    makers = (seating.controller.makers.get(pod.replica_set or "") for pod in (*leaving, *seating.pods))
    return next((maker for maker in makers if maker and copies.can_copy(maker)), None)


def _ordinal(pod: Pod) -> int:
    return int(pod.name.rpartition("-")[2])


class Mover:
    """Moves an owner's pods. Each step may be made again, from wherever an earlier run left it."""

    def __init__(self, site: Site, seating: Seating) -> None:
        self._site, self._api, self.seating = site, site.api, seating
        self._owner, self._controller = seating.owner, seating.controller
        self._steering = Steering(site.api, seating)

    def _pods(self) -> list[Pod]:
        return [pod for pod in self._controller.pods(self._api) if pod.active]

    def start_copy(self, start: Task, waiter: Waiter) -> str:
        """Start one pod more than the owner wants, and return its name once it is ready."""
        replica_set = replica_set_for(self.seating, start)
        if replica_set is None:
            raise ExecutionError(f"{self._controller.key} has no ReplicaSet to copy a pod from")
        pod = copies.start_copy(self._api, replica_set, start, self._site.plan_id, waiter)
        return self._await_ready(pod, start, waiter)

    def steer(self, start: Task, waiter: Waiter) -> str:
        """Bring a pod that the owner makes to the start's Node, and return its name once it is ready."""

        def not_there() -> str | None:
            pod = self._steering.guide(start)
            if pod is None:
                return self._why_unmade()
            if pod.node not in (None, start.machine):
                return self._evict(pod, start.id, start) or f"pod {pod} was given {pod.node}, and is made again"
            return None if pod.node else pod.trouble()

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
        seconds = max(
            (each.field("spec", "minReadySeconds") or 0 for each in self._controller.makers.values()), default=0
        )
        ready_for = None if self._owner.replaces_an_unready_pod(start) else seconds
        copies.await_pod(self._api, pod, waiter, ready_for=ready_for)
        return pod.name

    def outlast(self, stop: Task, waiter: Waiter) -> None:
        """Wait for the pods that are already being deleted on a stop's Node."""
        for pod in self.seating.terminating:
            if pod.node == stop.machine:
                self._await_gone(pod, waiter)

    def _await_gone(self, pod: Pod, waiter: Waiter) -> None:
        if not self._site.survey.is_down(pod.node):
            waiter.until(lambda: find(self._api, pod) and f"pod {pod} is still being deleted on {pod.node}")

    def stop(self, stop: Task, restart: Task | None, waiter: Waiter) -> None:
        """End a stop's pod, and wait until its room is free.

        Args:
            stop: The task.
            restart: The start of its replacement, if that Node has room for it once this pod is gone.
            waiter: The timeout.
        """
        victim = self.seating.victims[stop.id]
        if self._owner.methods[stop.id] is Method.HAND_OVER:
            self._replace_by_copy(stop, victim, waiter)
        else:
            if victim:
                waiter.until(lambda: self._evict(victim, stop.id, restart))
            self._follow_replacement(stop, victim, restart, waiter)
        if victim:
            self._await_gone(victim, waiter)
        self.outlast(stop, waiter)

    def send_back(self, stray: Pod, waiter: Waiter) -> None:
        """Evict a pod that the scheduler put where the plan has none, and keep its replacement waiting."""
        waiter.until(lambda: self._evict(stray, stray.uid, None))
        self._await_gone(stray, waiter)

    def _follow_replacement(self, stop: Task, victim: Pod | None, restart: Task | None, waiter: Waiter) -> None:
        """Open the cluster again as soon as the replacement is bound. Until then the stop's hold stays."""
        if not self._owner.tasks(Method.STEER):
            self._site.closures.release(stop.id)
        if restart is None:
            return
        if self._controller.is_stateful:
            for pod in [victim] if victim else self.seating.terminating:
                self._await_gone(pod, waiter)

        def unbound() -> str | None:
            pod = self._steering.guide(restart)
            return None if pod and pod.node else "the replacement has no Node"

        if not waiter.at_most(_BINDING_SECONDS, unbound):
            self._site.closures.release(stop.id)

    def _unfit_to_lose(self, victim: Pod, pods: list[Pod]) -> str | None:
        """Say why the owner cannot spare a pod now, though the plan thought that it could."""
        seated = {pod.uid for each in self.seating.seated.values() for pod in each}
        counted = (pod for pod in pods if pod.uid in seated or pod.is_copy)
        unready = [pod for pod in counted if not pod.ready and not self._site.survey.is_down(pod.node)]
        if victim.ready and len(unready) > self._owner.known_unready:
            return f"{unready[-1].trouble()}, so {self._controller.key} cannot spare {victim.name}"
        if self._controller.starts_in_order:
            for pod in pods:
                if not pod.ready and _ordinal(pod) < _ordinal(victim) and (pod.node or not self._owner.stopped_first):
                    return f"{pod.trouble()}, so {self._controller.key} would not make {victim.name} again"
        return None

    def _evict(self, victim: Pod, hold: str, restart: Task | None) -> str | None:
        """Evict a pod with every Node closed to its replacement but that of its restart. Return any refusal."""
        pods, closures = self._pods(), self._site.closures
        current = next((pod for pod in pods if pod.uid == victim.uid), None)
        if current is None:
            return None
        # Asking first keeps the cluster open for as long as a budget says no.
        if refusal := self._unfit_to_lose(current, pods) or evict(self._api, victim, dry_run=True):
            return refusal
        if not (self._controller.is_stateful and self._site.survey.is_down(victim.node)):
            closures.hold(hold, nodes_to_close(self._api, [victim], restart.machine if restart else None))
        if refusal := evict(self._api, victim):
            closures.release(hold)
        return refusal

    def _replace_by_copy(self, stop: Task, victim: Pod | None, waiter: Waiter) -> None:
        """Leave a copy in a pod's place. A ReplicaSet asks no budget, so its hand-overs take turns."""
        example = victim or self.seating.sample(stop)
        replica_set = self._controller.makers.get(example.replica_set or "") if example else None
        if example is None or replica_set is None:
            raise ExecutionError(f"{self._controller.key} has no pods left")
        budgets = budgets_over(self._api, example)
        with self._site.alone_with(replica_set.uid, *(budget.uid for budget in budgets)):
            if victim is None:
                self._finish_hand_over(replica_set, waiter)
                return
            # Under two budgets the Eviction API gives no verdict, and our own count must do.
            waiter.until(lambda: self._try_hand_over(stop, victim, replica_set, len(budgets) < 2, waiter))

    def _members(self, replica_set: Resource) -> tuple[list[Pod], list[Pod]]:
        """Return a ReplicaSet's own pods, and our copies of them with the ready ones first."""
        pods = [pod for pod in self._pods() if pod.replica_set == replica_set.name]
        spare = sorted((pod for pod in pods if pod.is_copy), key=lambda pod: not pod.ready)
        return [pod for pod in pods if not pod.is_copy], spare

    def _try_hand_over(self, stop: Task, victim: Pod, replica_set: Resource, ask: bool, waiter: Waiter) -> str | None:
        own, spare = self._members(replica_set)
        current = next((pod for pod in (*own, *spare) if pod.uid == victim.uid), None)
        if current is None:
            return self._finish_hand_over(replica_set, waiter)
        if refusal := self._unfit_to_lose(current, [*own, *spare]) or objection_to_losing(self._api, [current]):
            return refusal
        if current.is_copy:
            return copies.delete(self._api, current)
        if not spare:
            raise ExecutionError(f"the copy that was to take the place of pod {victim} is gone")
        others = [pod for pod in (*own, spare[0]) if pod is not current]
        if len(own) != replica_set.field("spec", "replicas") or not copies.goes_first(current, others):
            return self._evict_for_copy(stop, current, replica_set, waiter)
        if ask and current.ready and (refusal := evict(self._api, current, dry_run=True)):
            return refusal
        self._trade(current, spare[0], replica_set, waiter)
        return None

    def _evict_for_copy(self, stop: Task, victim: Pod, replica_set: Resource, waiter: Waiter) -> str | None:
        """The ReplicaSet would delete another pod first. So evict, and let it delete its own waiting replacement."""
        if refusal := self._evict(victim, stop.id, None):
            return refusal
        self._finish_hand_over(replica_set, waiter)
        self._site.closures.release(stop.id)
        return None

    def _finish_hand_over(self, replica_set: Resource, waiter: Waiter) -> None:
        """The old pod is gone. If its ReplicaSet has made another, and a copy is over, the copy takes that place."""
        seated = {pod.uid for each in self.seating.seated.values() for pod in each}
        wanted = replica_set.field("spec", "replicas")

        def too_few() -> str | None:
            return f"ReplicaSet {replica_set} lacks a pod" if len(self._members(replica_set)[0]) < wanted else None

        waiter.at_most(_BINDING_SECONDS, too_few)
        own, spare = self._members(replica_set)
        made = [pod for pod in own if pod.uid not in seated and not copies.was_a_copy(pod)]
        if spare and made:
            self._trade(min(made, key=lambda pod: pod.node is not None), spare[0], replica_set, waiter)
        elif spare and len(own) < wanted:
            copies.hand_over(self._api, spare[0], replica_set)

    def _trade(self, victim: Pod, copy: Pod, replica_set: Resource, waiter: Waiter) -> None:
        """Give the ReplicaSet a copy, and see that it deletes the pod that was meant."""
        copies.mark(self._api, victim)
        copies.hand_over(self._api, copy, replica_set)

        def surplus() -> str | None:
            own = self._members(replica_set)[0]
            if victim.uid not in {pod.uid for pod in own}:
                return None
            is_adopted = copy.uid in {pod.uid for pod in own}
            is_settled = is_adopted or not ((now := find(self._api, copy)) and now.active)
            if is_settled and len(own) <= replica_set.field("spec", "replicas"):
                if (now := find(self._api, victim)) and now.active:
                    copies.unmark(self._api, now)
                    raise ExecutionError(f"ReplicaSet {replica_set} deleted another pod than {victim.name}")
                return None
            return f"ReplicaSet {replica_set} has not yet deleted pod {victim.name}"

        waiter.until(surplus)
