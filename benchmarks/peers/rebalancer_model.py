"""A fleet as calls on Rebalancer's ProblemSolver. Replicas are its objects, and machines its containers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from benchmarks.peers.base import Skipped
from benchmarks.peers.greedy import Sizes
from benchmarks.peers.statement import Statement
from fleetplan.problem.devices import UNASSIGNED
from fleetplan.problem.goals.objective import Objective
from fleetplan.problem.layout import Layout
from fleetplan.problem.placement.net_room import less_daemons
from fleetplan.problem.primitives import Ints, Limit, Transient
from fleetplan.problem.problem import BARRED, STAY_ONLY
from fleetplan.problem.spread_excess import domains_among
from fleetplan.problem.staying import match_running
from fleetplan_models.goals import Goal

Call = tuple[Any, ...]
# Its binding takes these enumerations by number.
_ABSOLUTE, _MIN, _NEW = 1, 2, 6


def _limit(most: float, **exceptions: object) -> dict[str, object]:
    return {"type": _ABSOLUTE, "globalLimit": most, **exceptions}


def _named(prefix: str, values: Any) -> dict[str, float]:
    return {f"{prefix}{index}": float(value) for index, value in enumerate(values.tolist()) if value}


def _scope(over: str | None) -> str:
    return "machine" if over == "machine" else "whole-fleet" if over is None else f"over-{over}"


class RebalancerModel:
    """Objects are `r0`, `r1` and so on; containers and other scope items are `m0`, `m1`; groups are `w0`, `w1`."""

    def __init__(self, stated: Statement, start: Layout) -> None:
        self.stated, self.problem = stated, stated.problem
        real = ~self.problem.is_daemon[start.workload]
        # What the start lacks goes anywhere, for Rebalancer to mend.
        placed = np.bincount(start.workload[real], minlength=len(self.problem.low))
        lacking = np.repeat(np.arange(len(placed)), self.problem.low - placed)
        self.workload: Ints = np.concatenate([start.workload[real], lacking])
        self.machine: Ints = np.concatenate([start.machine[real], np.arange(len(lacking)) % len(stated.candidates)])
        self._replicas: dict[int, list[str]] = defaultdict(list)
        for replica, workload in enumerate(self.workload.tolist()):
            self._replicas[workload].append(f"r{replica}")

    def machines_of(self, assignment: Mapping[str, str]) -> Ints:
        return np.array([int(assignment[f"r{replica}"][1:]) for replica in range(len(self.workload))], dtype=np.int64)

    def rules(self) -> Iterator[Call]:
        """Yield the problem, from the present assignment."""
        stated = self.stated
        assignment: dict[str, list[str]] = {f"m{machine}": [] for machine in range(len(stated.candidates))}
        for replica, machine in enumerate(self.machine.tolist()):
            assignment[f"m{machine}"].append(f"r{replica}")
        yield from (("set_object_name", "replica"), ("set_container_name", "machine"), ("set_assignment", assignment))
        yield "add_partition", "workload", {f"w{each}": names for each, names in self._replicas.items()}
        yield "add_partition", "everything", {"all": [name for names in self._replicas.values() for name in names]}
        for over in {rule.over for rule in stated.limits} | {row.rule.over for row in stated.spreads}:
            if over != "machine":
                buckets = enumerate(stated.buckets(over).tolist())
                yield "add_scope", _scope(over), {f"m{machine}": f"m{each}" for machine, each in buckets if each >= 0}
        for number, size in enumerate(stated.sizes):
            yield "add_object_dimension", f"size{number}", _named("r", size.demand[self.workload]), 0
            yield self._capacity(f"size{number}", "machine", _limit(0, scopeItemLimits=_named("m", size.room)))
        yield from self._filters()
        if stated.per_machine:
            groups = {f"w{each}": most for each, most in stated.per_machine.items()}
            yield self._group_count("machine", _limit(len(self.workload), groupLimits=groups))
        for number, rule in enumerate(stated.limits):
            yield from self._limit_calls(f"limit{number}", rule)
        yield from self._spreads()
        yield from self._transients()
        pinned = np.flatnonzero(self.problem.pinned[self.workload] & (self._homes() >= 0))
        if len(pinned):
            yield "add_constraint", {"avoidMovingSpec": {"name": "pinned", "objects": [f"r{each}" for each in pinned]}}

    def _transients(self) -> Iterator[Call]:
        """Its own definitions count from where a stage starts, so each replica's size is 0 at its home instead."""
        homes, machines = self._homes().tolist(), range(len(self.stated.candidates))
        for number, rule in enumerate(self.problem.all(Transient)):
            demand = rule.demand[self.workload].tolist()
            sizes = {
                f"m{machine}": {f"r{each}": float(demand[each]) for each, home in enumerate(homes) if home != machine}
                for machine in machines
            }
            spare = less_daemons(self.problem, rule.spare, rule.demand)[self.stated.candidates].clip(0, sum(demand))
            yield "add_dynamic_object_dimension", f"arriving{number}", "machine", sizes, 0
            yield self._capacity(f"arriving{number}", "machine", _limit(0, scopeItemLimits=_named("m", spare)))

    def _capacity(self, dimension: str, scope: str, limit: object, **more: object) -> Call:
        spec = {"name": dimension, "scope": scope, "dimension": dimension, "limit": limit, **more}
        return "add_constraint", {"capacitySpec": spec}

    def _group_count(self, scope: str, limit: object, **more: object) -> Call:
        spec = {"name": f"counts-{scope}-{len(more)}", "scope": scope, "partitionName": "workload", "limit": limit}
        return "add_constraint", {"groupCountSpec": spec | more}

    def _filters(self) -> Iterator[Call]:
        profiles = self.problem.profile[self.workload]
        for profile in np.unique(profiles).tolist():
            for level, more in ((BARRED, {}), (STAY_ONLY, {"definition": _NEW})):
                if closed := list(_named("m", self.stated.access[profile] == level)):
                    name = f"closed{profile}-{level}"
                    yield "add_object_dimension", name, _named("r", profiles == profile), 0
                    yield self._capacity(name, "machine", _limit(0), filter={"itemsWhitelist": closed}, **more)

    def _limit_calls(self, name: str, rule: Limit) -> Iterator[Call]:
        if rule.guard is None:
            weights = zip(rule.members, rule.weights or [1] * len(rule.members), strict=True)
            yield "add_object_dimension", name, {each: n for one, n in weights for each in self._replicas[one]}, 0
            yield self._capacity(name, _scope(rule.over), _limit(rule.ceiling))
        elif rule.guard in rule.members:
            raise Skipped("its formulation has no separation from a group that includes the workload")
        elif (others := [each for one in rule.members for each in self._replicas[one]]) and self._replicas[rule.guard]:
            # At most one of the two groups may pass its limit.
            yield "add_partition", name, {"guard": self._replicas[rule.guard], "others": others}
            limit = _limit(0, groupLimits={"others": rule.ceiling})
            spec = {"name": name, "scope": _scope(rule.over), "partitionName": name, "limit": limit}
            yield "add_constraint", {"groupIsolationLimitSpec": spec}

    def _spreads(self) -> Iterator[Call]:
        """With a fixed count, a skew is a window around the mean. For a skew of 1 that is exact."""
        most: dict[str, dict[str, int]] = defaultdict(dict)
        least: dict[str, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
        for row in self.stated.spreads:
            rule, domains = row.rule, domains_among(self.problem, row, self.stated.candidates).tolist()
            count, group = int(self.problem.low[rule.workload]), f"w{rule.workload}"
            skew = count if rule.max_skew is None else rule.max_skew
            fewest = max(0, count // max(1, len(domains)) - skew // 2)
            tops = (fewest + skew, rule.max_per_domain, most[_scope(rule.over)].get(group))
            most[_scope(rule.over)][group] = min(top for top in tops if top is not None)
            if fewest:
                for domain in domains:
                    least[_scope(rule.over)][f"m{domain}"][group] = fewest
        for scope, groups in most.items():
            yield self._group_count(scope, _limit(len(self.workload), groupLimits=groups))
        for scope, items in least.items():
            yield self._group_count(scope, _limit(0, scopeItemToGroupLimits=items), bound=_MIN)

    def _homes(self) -> Ints:
        """Pair each replica with the machine of a running one, its present machine where possible; -1 for none."""
        problem = self.problem
        homes = np.full(len(self.workload), -1)
        if len(problem.running_machine):
            devices = np.where(problem.gpu_need[self.workload] > 0, UNASSIGNED, 0)
            matched = match_running(problem, self.workload, self.machine, devices)
            homes[matched >= 0] = self.machine[matched >= 0]
            vacated = defaultdict(list)
            for position in np.setdiff1d(np.arange(len(problem.running_machine)), matched).tolist():
                vacated[problem.running_workload[position]].append(problem.running_machine[position])
            for replica in np.flatnonzero(matched < 0).tolist():
                homes[replica] = (vacated[self.workload[replica]] or [-1]).pop()
        return homes

    def _affinities(self, goal: Goal) -> Iterator[tuple[str, int, float]]:
        if goal == "moves":
            for replica, home in enumerate(self._homes().tolist()):
                if home >= 0:
                    yield f"r{replica}", home, self.problem.workloads[self.workload[replica]].spec.move_cost
            return
        for workload, preferences in self.problem.preferences.items():
            worth = np.sum([float(weight) * granted[self.stated.candidates] for granted, weight in preferences], axis=0)
            for machine in np.flatnonzero(worth).tolist():
                yield from ((name, machine, worth[machine]) for name in self._replicas[workload])

    def _prices(self, goal: Goal) -> dict[str, float]:
        prices = self.stated.price if goal == "cost" else np.ones(len(self.stated.candidates))
        return _named("m", np.maximum(1e-6, prices / prices.max()))

    def rank(self, objective: Objective, *, mip: bool) -> Iterator[Call]:
        """Yield a rank's goals, each with its weight."""
        for goal, weight in objective.parts:
            if goal.name == "overload":
                yield from self._overload(float(weight))
                continue
            # Prices are given as shares of the highest.
            unit = max(float(self.stated.price.max()), 1e-9) if goal.name == "cost" and not objective.only else 1
            for call in self._goal(goal.name, mip=mip):
                yield (*call, float(weight) * unit) if call[0] == "add_goal" else call

    def _overload(self, weight: float) -> Iterator[Call]:
        """As a goal, a capacity is the use above its limit, summed over the machines."""
        for number, overuse in enumerate(Objective.of("overload").search_terms(self.problem).overuses):
            name, demand = f"use{number}", overuse.demand[self.workload]
            limits = overuse.threshold[self.stated.candidates].clip(0, demand.sum())
            yield "add_object_dimension", name, _named("r", demand), 0
            _, spec = self._capacity(name, "machine", _limit(0, scopeItemLimits=_named("m", limits)))
            yield "add_goal", spec, weight * overuse.cost

    def _goal(self, goal: Goal, *, mip: bool) -> Iterator[Call]:
        """Yield a goal's exact value."""
        if goal in ("moves", "preferences"):
            affinities = [
                {"objectName": name, "scopeItemName": f"m{machine}", "affinity": worth}
                for name, machine, worth in self._affinities(goal)
            ]
            yield "add_goal", {"assignmentAffinitiesSpec": {"name": goal, "scope": "machine", "affinities": affinities}}
        elif mip:
            spec = {"name": goal, "scope": "machine", "dimension": "replica_count"}
            yield "add_goal", {"minimizeContainersSpec": spec | {"containerCosts": self._prices(goal)}}
        else:
            # In local search, minimizeContainersSpec only leans towards cheap containers. This charges the price.
            yield "add_object_dimension", f"speck-{goal}", {}, 1e-9
            presence = {
                "name": goal,
                "scope": "machine",
                "partition": "everything",
                "dimension": f"speck-{goal}",
                "groupToPresenceWeight": _limit(0, scopeItemLimits=self._prices(goal)),
                "scopeItemToLimit": _limit(0),
                "roundUpGroupUtilOnScopeItem": False,
            }
            yield "add_goal", {"capacityWithGroupPresenceSpec": presence}

    def packing(self, goal: Goal) -> Iterator[Call]:
        """Yield a smooth goal that draws load into fewer and cheaper machines."""
        bulk = Sizes(self.problem).demand.sum(axis=1)[self.workload].clip(1e-9)
        yield "add_object_dimension", "bulk", _named("r", bulk / bulk.min()), 0
        spec = {"name": "packing", "scope": "machine", "dimension": "bulk", "containerCosts": self._prices(goal)}
        yield "add_goal", {"minimizeContainersSpec": spec}
