"""Whether a few more replicas would leave a loss that the fleet survives today with no fallback."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

from fleetplan.problem.layout import Replica, running_layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.obligations import Obligations
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Ints, Loss, Survival
from fleetplan.problem.problem import Problem
from fleetplan.problem.start_skew import start_spreads
from fleetplan.solve.survive.domains import losses_of
from fleetplan.solve.survive.recovery import Recovery
from fleetplan.solve.survive.replacer import KeepGoing
from fleetplan.solve.survive.standing import Shortfall, excusing, survey
from fleetplan_models.words import listed


class SurvivalGuard:
    """Incremental N-1 checking: it keeps a fallback for each loss, and mends only those that newcomers disturb.

    Args:
        problem: The rules, with what runs.
        rule: Its survival rule. What the running fleet does not survive is excused.
        keep_going: Turns false when time is up. A loss then counts as not survived.
    """

    def __init__(self, problem: Problem, rule: Survival, keep_going: KeepGoing = lambda: True) -> None:
        self._problem = problem
        self._keys = rule.keys
        self._ledger = Ledger(problem, running_layout(problem), end_state=False)
        today = survey(self._ledger, rule, keep_going)
        self._fallbacks = today.fallbacks
        obligations = Obligations(problem, excusing(rule, self._ledger, today.shortfalls))
        self._recovery = Recovery(self._ledger, obligations, keep_going)
        self._losses = losses_of(self._ledger, rule.keys)
        self._last_fatal: Loss | None = None

    @contextmanager
    def _with(self, candidates: Ints, added: Sequence[Replica]) -> Iterator[None]:
        with Transaction(self._ledger):
            for offer in candidates[self._problem.declared :].tolist():
                self._ledger.switch_on(self._ledger.append_machine(offer))
            for replica in added:
                self._ledger.add(*replica)
            yield

    @cached_property
    def _far_reaching(self) -> set[int]:
        """The workloads whose starts bear on starts on other machines. A replacement adds to no fleet-wide count."""
        found = {member for own in start_spreads(self._problem).values() for rule in own for member in rule.members}
        for workload, rows in enumerate(self._ledger.rows):
            if any(limit.rule.over not in ("machine", None) for limit, _ in rows.limits):
                found.add(workload)
        return found

    def _disturbed(self, losses: Mapping[Loss, Sequence[int]], added: Sequence[Replica]) -> list[Loss]:
        """Return the losses that take a newcomer, and those whose fallback one may have spoilt."""
        hosts = {machine for _, machine, _ in added}
        has_purchases = len(self._ledger.candidates) > self._problem.declared
        reaches_far = has_purchases or any(workload in self._far_reaching for workload, _, _ in added)
        affected = self._far_reaching if reaches_far else set()

        def is_spoilt(loss: Loss) -> bool:
            return any(machine in hosts or each in affected for each, machine, _ in self._fallbacks.get(loss, ()))

        taking = [loss for loss, machines in losses.items() if not hosts.isdisjoint(machines)]
        disturbed = dict.fromkeys([*taking, *filter(is_spoilt, losses)])
        return sorted(disturbed, key=lambda loss: loss != self._last_fatal)

    def shortfall(self, candidates: Ints, added: Sequence[Replica], wanted: Mapping[int, int]) -> Shortfall | None:
        """Return a loss that is not found to be survived once some replicas run, or None if all are.

        Args:
            candidates: The candidate of each machine: the declared ones, and then any that are bought.
            added: The replicas, beyond those that run.
            wanted: The count that their workloads are being filled to, and must regain.
        """
        self._recovery.growing = wanted
        with self._with(candidates, added):
            has_purchases = len(candidates) > self._problem.declared
            losses = losses_of(self._ledger, self._keys) if has_purchases else self._losses
            for loss in self._disturbed(losses, added):
                with self._recovery.after(loss, losses[loss], self._fallbacks.get(loss, ())) as response:
                    if failed := response.failed:
                        self._last_fatal = loss
                        return Shortfall(loss, tuple(failed))
        return None

    def describe(self, shortfall: Shortfall) -> str:
        """Say what a shortfall means, as a clause."""
        names = listed(self._problem.workloads[workload].name for workload in shortfall.workloads)
        return f"{names} would not survive the loss of {shortfall.loss}"
