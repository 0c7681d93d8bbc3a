"""One CP-SAT model of the whole fleet: a count for each kind of replica and each machine."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from ortools.sat.python.cp_model import CpModel, IntVar, LinearExpr, LinearExprT

from benchmarks.peers.statement import Statement
from fleetplan.problem.primitives import Affinity, Ints
from fleetplan.problem.problem import STAY_ONLY
from fleetplan.problem.spread_excess import domains_among
from fleetplan.problem.supply import purchase_limits
from fleetplan_models.goals import Goal
from fleetplan_models.quantities import WHOLE_GPU

# Prices, values and weights are counted in millionths.
SCALE = 10**6


def shapes_of(stated: Statement) -> list[list[int]]:
    """Group the workloads that differ only in name."""
    problem, tallies = stated.problem, stated.problem.tallies
    named = {*stated.per_machine, *problem.preferences, *problem.running_workload.tolist()}
    named |= {each for rule in stated.limits for each in (*rule.members, rule.guard) if each is not None}
    named |= {each for row in stated.spreads for each in row.rule.members}
    named |= {each for rule in stated.problem.all(Affinity) for each in (rule.workload, *rule.partners)}
    named |= {row.rule.workload for row in tallies.share_limits}
    shapes = defaultdict(list)
    for each in stated.workloads:
        traits = (problem.profile[each], problem.values[each], *(size.demand[each] for size in stated.sizes))
        shapes[each if each in named else traits].append(each)
    return list(shapes.values())


def _weighted(terms: Iterable[tuple[LinearExprT, int]]) -> LinearExpr:
    pairs = list(terms)
    return LinearExpr.weighted_sum([term for term, _ in pairs], [weight for _, weight in pairs])


class FlatModel:
    """The assignment formulation, with alike workloads merged into a shape that goes by its first one's number."""

    def __init__(self, stated: Statement, shapes: Sequence[list[int]]) -> None:
        self.stated, self.problem, self.model = stated, stated.problem, CpModel()
        self.shapes = {shape[0]: shape for shape in shapes}
        self.used = [self.model.new_bool_var("") for _ in stated.candidates]
        # By shape and machine, and the same by machine and shape.
        self.counts: dict[int, dict[int, IntVar]] = {}
        self.counts_on: list[dict[int, IntVar]] = [{} for _ in stated.candidates]
        # By machine: whether each device is taken whole, and each shape's shares on each device.
        self.whole: dict[int, list[IntVar]] = {}
        self.shares: dict[tuple[int, int], list[IntVar]] = {}
        self._stays: list[IntVar] = []
        for first in self.shapes:
            self._add_shape(first)
        for machine in range(len(stated.candidates)):
            self._add_machine(machine)
        self._add_relations()
        self._add_spreads()
        for purchase_limit in purchase_limits(self.problem):
            bought = np.flatnonzero(np.isin(stated.candidates, purchase_limit.candidates))
            self.model.add(sum(self.used[machine] for machine in bought) <= purchase_limit.ceiling)
        for goal, most in self.problem.ceilings.items():
            self.model.add(self.objective(goal) <= math.floor(most * SCALE))

    def _add_shape(self, first: int) -> None:
        stated, problem, members = self.stated, self.problem, self.shapes[first]
        high, access = int(problem.high[members].sum()), stated.access[problem.profile[first]]
        running = Counter(machine for machine, _ in problem.running[first])
        most: Ints = np.where(access > STAY_ONLY, high, 0)
        most[list(running)] = np.where(access[list(running)] == STAY_ONLY, [*running.values()], most[list(running)])
        most = np.minimum(most, stated.per_machine.get(first, high))
        for size in stated.sizes:
            if size.demand[first]:
                most = np.minimum(most, size.room // size.demand[first])
        counts = {machine: self.model.new_int_var(0, top, "") for machine, top in enumerate(most.tolist()) if top}
        self.counts[first] = counts
        for machine, count in counts.items():
            self.counts_on[machine][first] = count
        self.model.add_linear_constraint(LinearExpr.sum([*counts.values()]), int(problem.low[members].sum()), high)
        stays = {machine: self.model.new_int_var(0, running[machine], "") for machine in running if machine in counts}
        for machine, stay in stays.items():
            self.model.add_min_equality(stay, [counts[machine], running[machine]])
        self._stays += stays.values()
        if problem.pinned[first]:
            self.model.add(sum(stays.values()) >= int(problem.keepable[first]))

    def _add_machine(self, machine: int) -> None:
        counts_on, used = self.counts_on[machine], self.used[machine]
        self.model.add(LinearExpr.sum([*counts_on.values()]) >= 1).only_enforce_if(used)
        self.model.add(LinearExpr.sum([*counts_on.values()]) == 0).only_enforce_if(~used)
        for size in self.stated.sizes:
            demands = size.demand[list(counts_on)].tolist()
            if unit := math.gcd(*demands):
                load = LinearExpr.weighted_sum([*counts_on.values()], [each // unit for each in demands])
                self.model.add(load <= int(size.room[machine]) // unit * used)
        if needs := {first: need for first in counts_on if (need := int(self.problem.gpu_need[first]))}:
            self._add_devices(machine, needs)

    def _add_devices(self, machine: int, needs: dict[int, int]) -> None:
        model, counts_on = self.model, self.counts_on[machine]
        held = self.problem.device_loads(self.stated.candidates[machine])
        self.whole[machine] = whole = [model.new_bool_var("") for _ in held]
        model.add(sum(whole) == _weighted((counts_on[first], need // WHOLE_GPU) for first, need in needs.items()))
        sharing = {first: need for first, need in needs.items() if need < WHOLE_GPU}
        for first, need in sharing.items():
            self.shares[first, machine] = [model.new_int_var(0, WHOLE_GPU // need, "") for _ in held]
            model.add(sum(self.shares[first, machine]) == counts_on[first])
        for device, load in enumerate(held):
            shared = _weighted((self.shares[first, machine][device], need) for first, need in sharing.items())
            model.add(shared + WHOLE_GPU * whole[device] <= WHOLE_GPU - load)

    def _by_domain(self, members: Sequence[int], buckets: Ints, weights: Sequence[int] = ()) -> dict[int, LinearExpr]:
        terms, domain = defaultdict(list), buckets.tolist()
        for member, weight in zip(members, weights or [1] * len(members), strict=True):
            for machine, count in self.counts.get(member, {}).items():
                if domain[machine] >= 0:
                    terms[domain[machine]].append((count, weight))
        return {bucket: _weighted(pairs) for bucket, pairs in terms.items()}

    def _presence(self, workload: int, buckets: Ints) -> dict[int, IntVar]:
        return {bucket: self._positive(count) for bucket, count in self._by_domain([workload], buckets).items()}

    def _positive(self, count: LinearExprT) -> IntVar:
        flag = self.model.new_bool_var("")
        self.model.add(count >= 1).only_enforce_if(flag)
        self.model.add(count == 0).only_enforce_if(~flag)
        return flag

    def _add_relations(self) -> None:
        model, stated, tallies = self.model, self.stated, self.problem.tallies
        for rule in stated.limits:
            buckets = stated.buckets(rule.over)
            guards = None if rule.guard is None else self._presence(rule.guard, buckets)
            for bucket, count in self._by_domain(rule.members, buckets, rule.weights or ()).items():
                if guards is None or bucket in guards:
                    model.add(count <= rule.ceiling).only_enforce_if([guards[bucket]] if guards else [])
        for need in self.problem.all(Affinity):
            partners = self._by_domain(need.partners, stated.buckets(need.over))
            for bucket, present in self._presence(need.workload, stated.buckets(need.over)).items():
                model.add(partners.get(bucket, 0) >= present)
        for share_limit, tally in tallies.share_limits:
            inside = self._by_domain([share_limit.workload], tallies.all[tally].scope.buckets(stated.candidates))
            total = sum(self.counts.get(share_limit.workload, {}).values())
            model.add(sum(inside.values()) * share_limit.share.denominator <= total * share_limit.share.numerator)

    def _add_spreads(self) -> None:
        problem, candidates = self.problem, self.stated.candidates
        for row in self.stated.spreads:
            rule = row.rule
            found = self._by_domain(rule.members, problem.tallies.all[row.tally].scope.buckets(candidates))
            counts = [found.get(domain, 0) for domain in domains_among(problem, row, candidates).tolist()]
            if rule.max_skew is not None and counts:
                emptiest = self.model.new_int_var(0, int(problem.high[list(rule.members)].sum()), "")
                self.model.add_min_equality(emptiest, counts)
                for count in counts:
                    self.model.add(count <= emptiest + rule.max_skew)
            if rule.max_per_domain is not None:
                for count in counts:
                    self.model.add(count <= rule.max_per_domain)
            if rule.min_domains:
                self.model.add(sum(map(self._positive, counts)) >= rule.min_domains)

    def objective(self, goal: Goal) -> LinearExpr:
        """Return a goal in millionths, signed so that lower is better."""
        problem, candidates = self.problem, self.stated.candidates
        if goal == "moves":
            return SCALE * (int(problem.keepable.sum()) - LinearExpr.sum(self._stays))
        if goal == "cost":
            always_on = float(problem.pricing.list_price[candidates].sum() - self.stated.price.sum())
            prices = [round(SCALE * price) for price in self.stated.price]
            return LinearExpr.weighted_sum(self.used, prices) + round(SCALE * always_on)
        if goal == "machines":
            return SCALE * LinearExpr.sum(self.used)
        if goal == "replicas":
            worth = {first: -round(SCALE * problem.values[first]) for first in self.counts}
            return _weighted((count, worth[first]) for first in worth for count in self.counts[first].values())
        return _weighted(
            (count, round(SCALE * weight))
            for workload, preferences in problem.preferences.items()
            for granted, weight in preferences
            for machine, count in self.counts.get(workload, {}).items()
            if not granted[candidates[machine]]
        )
