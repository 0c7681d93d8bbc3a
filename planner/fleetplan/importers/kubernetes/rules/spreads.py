"""Topology spread constraints as `spread`."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.groups import Group
from fleetplan.importers.kubernetes.pods.spot import spot_share
from fleetplan.importers.kubernetes.rules.selection import Selection, in_namespace, own_values, takes, workload_selector
from fleetplan.importers.kubernetes.schema.scheduling import SpreadConstraint
from fleetplan_models.relations import Spread
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.selectors import Expression
from fleetplan_models.workload import Required


class Spreads:
    """Translates the constraints of one group."""

    def __init__(self, group: Group, required: Required, selection: Selection, machines: Machines) -> None:
        self._group, self._required, self._selection, self._machines = group, required, selection, machines
        self._site, self._spec = group.members[0].site, group.members[0].spec
        # Whether every hard constraint is carried over exactly.
        self.exact = True

    def all(self) -> Iterator[Spread]:
        for index, constraint in enumerate(self._spec.topology_spread_constraints):
            field = f"topologySpreadConstraints[{index}]"
            if tests := self._counted_by(constraint, field):
                yield Spread(**self._fields(constraint, tests, field))

    def _lose(self, constraint: SpreadConstraint, field: str, message: str) -> None:
        self._site.lose(field, f"{message}, so a pod that runs stays put" if constraint.hard else message)
        self.exact = self.exact and not constraint.hard

    def _counted_by(self, constraint: SpreadConstraint, field: str) -> list[Expression]:
        """Return the tests by which a spread counts pods, or none if it cannot be carried over."""
        group, selector = self._group, constraint.label_selector
        asked = [*selector.expressions(), *own_values(constraint, group)] if selector else []
        tests = self._selection.lasting([*asked, in_namespace(group.owner.namespace)])
        if not asked or not self._selection.taken_by(tests):
            self._site.note(field, "spreads nothing, since it selects no pod")
        elif self._machines.none_has(self._machines.keys.topology(constraint.topology_key)):
            self._site.note(field, f"spreads nothing, since no node has the label {constraint.topology_key}")
        elif not takes(tests, group):
            self._lose(constraint, field, "a selector that does not take the pod itself is not carried over")
        else:
            return tests
        return []

    def _fields(self, constraint: SpreadConstraint, tests: list[Expression], field: str) -> dict[str, Any]:
        over = self._machines.keys.topology(constraint.topology_key)
        narrowed = self._spec.node_selector or self._spec.affinity.node_affinity.required
        if constraint.node_affinity_policy == "Ignore" and narrowed:
            self._lose(constraint, f"{field}.nodeAffinityPolicy", "Ignore is read as Honor")
        fields: dict[str, Any] = {"over": over, "max_skew": constraint.max_skew}
        peers = self._selection.taken_by(tests)
        if peers != [self._group]:
            fields["selector"] = workload_selector(tests)
        if any(peer.daemon for peer in peers):
            self._lose(constraint, field, "the daemons that it selects are not counted")
        if not constraint.hard:
            fields["soft"] = True
        else:
            fields |= {"max_skew_at_start": constraint.max_skew, **self._ceiling(constraint, over, peers)}
        # A node that is drained or down later is tainted then, which matters to a hard constraint.
        if constraint.node_taints_policy == "Ignore" and (constraint.hard or self._machines.taints):
            fields["count_tainted"] = True
        return fields

    def _ceiling(self, constraint: SpreadConstraint, over: str, peers: list[Group]) -> dict[str, int]:
        """Where the emptiest domain holds no pod and never will, `maxSkew` is the most that any may hold."""
        machines, group = self._machines, self._group
        if not machines.nodes and (over == "machine" or not machines.all):
            least = min(constraint.min_domains, math.ceil(group.count / constraint.max_skew))
            return {"min_domains": least} if constraint.min_domains > 1 else {}
        giving = machines.selected(self._required, heed_taints=constraint.node_taints_policy == "Honor")
        domains = {machine.domain(over) for machine in giving}
        counts = Counter(machines.nodes[node].domain(over) for peer in peers for node in peer.nodes)
        too_few = constraint.min_domains > max(1, len(domains))
        if too_few or self._out_of_reach(giving, over) - counts.keys():
            return {"max_per_domain": max([constraint.max_skew, *counts.values()])}
        return {}

    def _out_of_reach(self, giving: list[ResolvedMachine], over: str) -> set[str | None]:
        """Return the domains that count for the scheduler, though `spot` or `arch` keeps the workload out of them."""
        group = self._group
        if len(group.nodes) < group.count or not group.nodes:
            return set()
        architectures = {None, *(self._machines.nodes[node].arch for node in group.nodes)}
        markets = ("on-demand", "spot") if spot_share(group, self._machines) else ("on-demand",)
        usable = {one.domain(over) for one in giving if one.arch in architectures and one.market in markets}
        return {machine.domain(over) for machine in giving} - usable
