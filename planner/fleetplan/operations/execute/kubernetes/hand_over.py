"""Leave a copy in a pod's place: its ReplicaSet adopts the one, and deletes the other."""

from fleetplan.operations.execute.kubernetes import copies
from fleetplan.operations.execute.kubernetes.budgets import budgets_over, evict, objection_to_losing
from fleetplan.operations.execute.kubernetes.evictor import Evictor, Site
from fleetplan.operations.execute.kubernetes.objects import Pod, Resource, find
from fleetplan.operations.execute.kubernetes.seating import Seating
from fleetplan.operations.execute.waiting import ExecutionError, Waiter
from fleetplan_models.execution import Task

# How long a ReplicaSet is given to replace a pod that is gone.
_REPLACING_SECONDS = 3.0


class HandOver:
    """One stop. A ReplicaSet asks no budget before it deletes, so the stops under one budget take turns to ask."""

    def __init__(self, site: Site, seating: Seating, stop: Task, waiter: Waiter) -> None:
        self._site, self._api, self._seating = site, site.api, seating
        self._stop, self._waiter, self._evictor = stop, waiter, Evictor(site, seating)
        self._victim = seating.victims[stop.id]
        example = self._victim or next((pod for pod in seating.pods if pod.is_copy), None) or seating.sample(stop)
        if example is None or example.replica_set not in seating.controller.makers:
            raise ExecutionError(f"{seating.controller.key} has no pods left")
        self._replica_set: Resource = seating.controller.makers[example.replica_set]
        self._wanted: int = self._replica_set.field("spec", "replicas")
        self._budgets = budgets_over(self._api, example)

    def run(self) -> None:
        """Return once the old pod is being deleted, and its ReplicaSet has as many as it wants."""
        self._waiter.until(self._attempt)

    def _members(self) -> tuple[list[Pod], list[Pod]]:
        """Return the ReplicaSet's own pods, and our copies of them with the ready ones first."""
        pods = [pod for pod in self._evictor.pods() if pod.replica_set == self._replica_set.name]
        spare = sorted((pod for pod in pods if pod.is_copy), key=lambda pod: not pod.ready)
        return [pod for pod in pods if not pod.is_copy], spare

    def _attempt(self) -> str | None:
        with self._site.alone_with(self._replica_set.uid, *(budget.uid for budget in self._budgets)):
            own, spare = self._members()
            victim = next((pod for pod in (*own, *spare) if self._victim and pod.uid == self._victim.uid), None)
            if victim is None:
                if self._victim or self._seating.has_copy_over:
                    self._fill_vacancy()
                return None
            pods = [*own, *spare]
            if refusal := self._evictor.objection(victim, pods) or objection_to_losing(self._api, [victim]):
                return refusal
            return self._replace(victim, own, spare)

    def _replace(self, victim: Pod, own: list[Pod], spare: list[Pod]) -> str | None:
        if not spare:
            raise ExecutionError(f"the copy that was to take the place of pod {victim} is gone")
        others = [pod for pod in (*own, spare[0]) if pod is not victim]
        if not victim.is_copy and (len(own) != self._wanted or not copies.goes_first(victim, others)):
            return self._evict_instead(victim)
        # An admission policy may guard evictions too. Under two budgets the API gives no verdict, and our count stands.
        if victim.ready and len(self._budgets) <= 1 and (refusal := evict(self._api, victim, dry_run=True)):
            return refusal
        if victim.is_copy:
            copies.delete(self._api, victim)
        else:
            self._trade(victim, spare[0])
        return None

    def _evict_instead(self, victim: Pod) -> str | None:
        """The ReplicaSet would delete another pod first. So evict, and let it delete its own waiting replacement."""
        if refusal := self._evictor.evict(victim, self._stop.id, None):
            return refusal
        self._fill_vacancy()
        self._site.closures.release(self._stop.id)
        return None

    def _fill_vacancy(self) -> None:
        """The old pod is gone. A copy takes its place, or that of the pod which the ReplicaSet has made for it."""
        self._waiter.at_most(
            _REPLACING_SECONDS, lambda: "a vacancy" if len(self._members()[0]) < self._wanted else None
        )
        own, spare = self._members()
        made = [pod for pod in own if pod.uid not in self._seating.seated_uids and not pod.was_a_copy]
        if spare and len(own) < self._wanted:
            copies.hand_over(self._api, spare[0], self._replica_set)
        elif spare and made:
            self._trade(min(made, key=copies.standing), spare[0])

    def _trade(self, victim: Pod, copy: Pod) -> None:
        """Give the ReplicaSet a copy, and see that it deletes the pod that was meant."""
        copies.mark(self._api, victim)
        copies.hand_over(self._api, copy, self._replica_set)

        def surplus() -> str | None:
            adopted = find(self._api, copy)
            is_noticed = adopted is None or adopted.replica_set is not None
            own = self._members()[0]
            survivor = next((pod for pod in own if pod.uid == victim.uid), None)
            if survivor and is_noticed and len(own) <= self._wanted:
                copies.unmark(self._api, survivor)
                raise ExecutionError(f"ReplicaSet {self._replica_set} deleted another pod than {victim.name}")
            return f"ReplicaSet {self._replica_set} has not yet deleted pod {victim.name}" if survivor else None

        self._waiter.until(surplus)
