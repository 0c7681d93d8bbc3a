"""Lose each machine, zone or other domain in turn, and see what comes back."""

import math
import time
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress

from fleetplan.operations.whatif.standing import standing
from fleetplan.problem.layout import Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.solve.survive.domains import without
from fleetplan.solve.survive.outage import Outage
from fleetplan.solve.survive.symmetry import Symmetry
from fleetplan.verifier import verify
from fleetplan_models.drill import Drill, Loss
from fleetplan_models.errors import InputError, did_you_mean
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.words import listed

# Of the time limit, what is kept for writing the answer.
_RESERVE = 0.1


def _check_plan(fleet: Fleet, plan: Plan) -> None:
    if not plan.succeeded:
        raise InputError(f"the plan's status is {plan.status}, so it has no end state to drill")
    # A plan that falls short of `survive` is just what a drill is for.
    violations = [each for each in verify(fleet, plan.model_copy(update={"waves": None})) if each.rule != "survive"]
    if violations:
        raise InputError(f"the plan does not fit this fleet: {violations[0].message}")


def _domains(ledger: Ledger, names: Sequence[str], key: str) -> dict[str, list[int]]:
    machines = {
        machine_index: ledger.problem.candidates[candidate]
        for machine_index, candidate in enumerate(ledger.candidates)
        if ledger.on[machine_index]
    }
    found: dict[str | None, list[int]] = defaultdict(list)
    for machine_index, machine in machines.items():
        found[names[machine_index] if key == "machine" else machine.domain(key)].append(machine_index)
    if lacking := [names[machine_index] for machine_index in found.get(None, ())]:
        keys = {
            "machine",
            "zone",
            "region",
            "provider",
            *(label for each in machines.values() for label in each.labels),
        }
        hint = did_you_mean(key, keys - {key}) if len(found) == 1 else ""
        raise InputError(f"a drill needs a {key!r} on every machine, but it is missing from {listed(lacking)}{hint}")
    return {str(domain): machine_indices for domain, machine_indices in found.items()}


def _fallback(ledger: Ledger, machine_indices: Mapping[str, int], named: Mapping[str, Sequence[str]]) -> list[Replica]:
    index = ledger.problem.fleet.workload_index
    pairs = ((name, machine) for name, machines in named.items() for machine in machines)
    return [
        (index[name], machine_indices[machine], 0)
        for name, machine in pairs
        if name in index and machine in machine_indices
    ]


def _mirrored(twin: Loss, domain: str, machines: tuple[str, ...], swap: Mapping[str, str]) -> Loss:
    """Return an equivalent loss's answer, with the replacements that it put here put on its machines instead."""
    effects = tuple(
        effect.model_copy(update={"machines": tuple(swap.get(name, name) for name in effect.machines)})
        for effect in twin.effects
    )
    return twin.model_copy(update={"domain": domain, "machines": machines, "same_as": twin.domain, "effects": effects})


def drill(
    fleet: Fleet,
    lose: str = "machine",
    *,
    plan: Plan | None = None,
    time_limit: float | None = None,
    started: float | None = None,
) -> Drill:
    """Try every single loss of a domain of `lose`, on what is running or on a plan's end state.

    Nothing is bought, and no surviving replica moves. The time limit or Ctrl-C leaves the other losses `untried`.
    """
    if time_limit is not None and not 0 < time_limit < math.inf:
        raise InputError(f"time_limit should be a number above 0, not {time_limit}")
    began = time.monotonic() if started is None else started
    deadline = math.inf if time_limit is None else began + time_limit * (1 - _RESERVE)
    if plan is not None:
        _check_plan(fleet, plan)
    elif not any(workload.running for workload in fleet.workloads):
        raise InputError("nothing is running, so there is nothing to lose; drill a plan of this fleet with --plan")
    ledger, names = standing(fleet, plan)
    domains, likeness = _domains(ledger, names, lose), Symmetry(ledger, lose)
    fallbacks = (plan.fallbacks if plan else None) or {}
    machine_of = {name: machine for machine, name in enumerate(names)}
    solved: dict[Hashable, tuple[Loss, list[int]]] = {}
    losses: list[Loss] = []

    def in_time() -> bool:
        return time.monotonic() < deadline

    with suppress(KeyboardInterrupt):
        for domain, machine_indices in domains.items():
            (portrait, order), machines = (
                likeness.of(machine_indices),
                tuple(names[machine] for machine in machine_indices),
            )
            if portrait in solved:
                twin, its_order = solved[portrait]
                swap = {names[own]: names[its] for own, its in zip(order, its_order, strict=True)}
                losses.append(_mirrored(twin, domain, machines, swap))
                continue
            outage = Outage(ledger, names, in_time)
            with without(ledger, machine_indices) as lost:
                aftermath = outage.absorb(lost, known=_fallback(ledger, machine_of, fallbacks.get(domain, {})))
                outage.undo()
            if not in_time():
                break
            losses.append(Loss.model_validate(dict(aftermath, machines=machines, domain=domain)))
            solved[portrait] = losses[-1], order
    untried = tuple(domains)[len(losses) :]
    survived = not untried and all(loss.survived for loss in losses)
    interrupted = bool(untried) and in_time()
    return Drill(
        lose=lose, survived=survived, solved=len(solved), losses=tuple(losses), untried=untried, interrupted=interrupted
    )
