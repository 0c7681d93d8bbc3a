"""Lose each machine, zone or other domain in turn, and see what comes back."""

import math
import time
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple, Unpack

import numpy as np

from fleetplan.operations.whatif.standing import standing
from fleetplan.problem.layout import Replica
from fleetplan.problem.obligations import Obligations
from fleetplan.problem.placement.net_room import net_room
from fleetplan.problem.primitives import Loss as Domain
from fleetplan.problem.problem import OPEN
from fleetplan.problem.rules.survival import survival_rule
from fleetplan.solve.options import SearchOptions, TimeKeywords
from fleetplan.solve.survive.domains import losing
from fleetplan.solve.survive.outage import Outage
from fleetplan.solve.survive.replacer import KeepGoing
from fleetplan.solve.survive.symmetry import Symmetry
from fleetplan.verifier import verify
from fleetplan_models.drill import Drill, Effect, Loss
from fleetplan_models.errors import InputError, did_you_mean
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.quantities import WHOLE_GPU
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.words import listed

# Of the time limit, what is kept for writing the answer.
_RESERVE = 0.1
_POOL = "pool"
# The rules that one more machine would be enough for.
_LACK_OF_ROOM = frozenset({"capacity", "gpu", "host_ports", "max_per_machine"})
_BUILT_IN_KEYS = frozenset({"machine", "zone", "region", "provider", _POOL})


class _Simulated(NamedTuple):
    """A loss that was played out, and its machines in canonical order."""

    loss: Loss
    machines: list[int]


class _Driller:
    """N-1 contingency analysis. Of the losses that are symmetric, only the first is simulated."""

    def __init__(self, fleet: Fleet, plan: Plan | None, key: str, keep_going: KeepGoing) -> None:
        self._ledger, self._names, self.health = standing(fleet, plan)
        problem = self._ledger.problem
        self._policy = problem.fleet.spec.policy
        self._by_pool = key == _POOL and not any(_POOL in candidate.labels for candidate in problem.candidates)
        self._obligations = Obligations(problem, survival_rule(problem.fleet, [key]))
        self._key = key
        self._keep_going = keep_going
        self._symmetry = Symmetry(self._ledger, key, self.health)
        self._fallbacks = (plan.fallbacks if plan else None) or {}
        self._machine_index = {name: machine for machine, name in enumerate(self._names)}
        self.simulated: dict[Hashable, _Simulated] = {}

    def _domain_of(self, machine: ResolvedMachine) -> str | None:
        return machine.pool if self._by_pool else machine.domain(self._key)

    def domains(self) -> dict[str, list[int]]:
        """Return the machines that are on and up, by domain. Raise InputError if one lacks a key that it needs."""
        ledger, key = self._ledger, self._key
        keys = set(_BUILT_IN_KEYS)
        found: dict[str | None, list[int]] = defaultdict(list)
        for machine in np.flatnonzero(ledger.on).tolist():
            candidate = ledger.problem.candidates[ledger.candidates[machine]]
            if not candidate.down:
                found[self._names[machine] if key == "machine" else self._domain_of(candidate)].append(machine)
                keys.update(candidate.labels)
        lacking = found.pop(None, None)
        is_one_of_several = key in self._policy.survive_keys and len(self._policy.survive_keys) > 1
        if lacking and not (found and (self._by_pool or is_one_of_several)):
            names = listed([self._names[machine] for machine in lacking])
            hint = "" if found else did_you_mean(key, keys - {key})
            raise InputError(f"a drill needs a {key!r} on every machine, but it is missing from {names}{hint}")
        return {str(domain): machines for domain, machines in found.items()}

    def _fallback(self, domain: str) -> list[Replica]:
        """Return the replacements that the plan gives for a loss."""
        workload_index = self._ledger.problem.fleet.workload_index
        return [
            (workload_index[workload], self._machine_index[machine], 0)
            for workload, machines in self._fallbacks.get(self._policy.loss_name(self._key, domain), {}).items()
            for machine in machines
            if workload in workload_index and machine in self._machine_index
        ]

    def lose(self, domain: str, machines: Sequence[int]) -> Loss | None:
        """Return what the loss of a domain does, or None if time ran out."""
        names = tuple(self._names[machine] for machine in machines)
        form = self._symmetry.of(machines)
        if twin := self.simulated.get(form.signature):
            pairs = zip(form.machines, twin.machines, strict=True)
            swap = {self._names[own]: self._names[twins] for own, twins in pairs}
            return self._with_pools(_mirrored(twin.loss, domain, names, swap))
        is_confined = None if self._by_pool else partial(self._obligations.waits, loss=Domain(self._key, domain))
        outage = Outage(self._ledger, self._names, self.health.fresh(), self._keep_going, is_confined)
        with losing(self._ledger, machines) as lost:
            aftermath = outage.absorb(lost, machines, known=self._fallback(domain))
        if not self._keep_going():
            return None
        loss = Loss.model_validate(dict(aftermath, machines=names, domain=domain))
        self.simulated[form.signature] = _Simulated(loss, form.machines)
        return self._with_pools(loss)

    @cached_property
    def _offers_within_limits(self) -> list[int]:
        problem = self._ledger.problem
        return list(filter(self._ledger.may_buy, range(problem.declared, len(problem.candidates))))

    def _pools_for(self, effect: Effect, domain: str) -> tuple[str, ...] | None:
        problem = self._ledger.problem
        if effect.rule not in _LACK_OF_ROOM or effect.members:
            return None
        workload = problem.fleet.workload_index[effect.workload]
        suitable = problem.access[problem.profile[workload]] == OPEN
        suitable &= (net_room(problem) >= problem.demand[workload]).all(axis=1)
        suitable &= WHOLE_GPU * problem.gpu_count >= problem.gpu_need[workload]
        offers = (problem.candidates[offer] for offer in self._offers_within_limits if suitable[offer])
        return tuple(dict.fromkeys(str(offer.pool) for offer in offers if self._domain_of(offer) != domain)) or None

    def _with_pools(self, loss: Loss) -> Loss:
        """Say which pools could make up for a lack of room, since an autoscaler may yet do that."""
        if not self._ledger.problem.fleet.spec.pools:
            return loss
        effects = (each.model_copy(update={"pools": self._pools_for(each, loss.domain)}) for each in loss.effects)
        return loss.model_copy(update={"effects": tuple(effects)})


def _mirrored(twin: Loss, domain: str, machines: tuple[str, ...], swap: Mapping[str, str]) -> Loss:
    """Return an equivalent loss's answer, with the replacements that it put here put on its machines instead."""
    effects = tuple(
        effect.model_copy(update={"machines": tuple(swap.get(name, name) for name in effect.machines)})
        for effect in twin.effects
    )
    return twin.model_copy(update={"domain": domain, "machines": machines, "same_as": twin.domain, "effects": effects})


def _check_subject(fleet: Fleet, plan: Plan | None) -> None:
    """Raise InputError unless there is a placement to drill."""
    if plan is None:
        if not any(workload.running for workload in fleet.workloads):
            raise InputError("nothing is running, so there is nothing to lose; drill a plan of this fleet with --plan")
        return
    if not plan.succeeded:
        raise InputError(f"the plan's status is {plan.status}, so it has no end state to drill")
    for violation in verify(fleet, plan.model_copy(update={"waves": None})):
        # A plan that falls short of `survive` is just what a drill is for.
        if violation.rule != "survive":
            raise InputError(f"the plan does not fit this fleet: {violation.message}")


def _deadline(options: SearchOptions) -> float:
    if options.time_limit is None:
        return math.inf
    if options.time_limit <= 0:
        raise InputError(f"time_limit should be a number above 0, not {options.time_limit}")
    began = time.monotonic() if options.started is None else options.started
    return began + options.time_limit * (1 - _RESERVE)


def drill(fleet: Fleet, lose: str = "machine", *, plan: Plan | None = None, **keywords: Unpack[TimeKeywords]) -> Drill:
    """Try the loss of each domain in turn. Nothing is bought, and no surviving replica moves.

    Args:
        fleet: The machines, workloads and rules, with what runs.
        lose: What makes a domain: "machine", "zone", "region", "provider", "pool" or a label's key.
        plan: A plan whose end state is drilled, in place of what runs.
        **keywords: `time_limit`, which is none by default, and `started`. The limit or Ctrl-C leaves the other losses
            `untried`.
    """
    deadline = _deadline(SearchOptions.from_keywords(keywords, TimeKeywords))
    _check_subject(fleet, plan)

    def in_time() -> bool:
        return time.monotonic() < deadline

    driller = _Driller(fleet, plan, lose, in_time)
    domains = driller.domains()
    out_of_service = tuple(driller.health.faults())
    losses: list[Loss] = []
    with suppress(KeyboardInterrupt):
        for domain, machines in domains.items():
            loss = driller.lose(domain, machines)
            if loss is None:
                break
            losses.append(loss)
    untried = tuple(domains)[len(losses) :]
    return Drill(
        lose=lose,
        survived=not (untried or out_of_service) and all(loss.survived for loss in losses),
        standing=out_of_service,
        solved=len(driller.simulated),
        losses=tuple(losses),
        untried=untried,
        interrupted=bool(untried) and in_time(),
    )
