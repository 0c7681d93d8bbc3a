"""Pod affinity, anti-affinity and topology spread as co-location, separation and spread."""

import math
from decimal import Decimal
from typing import Any, Literal

from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.groups import Group
from fleetplan.importers.kubernetes.pods.node_rules import NO_MACHINE
from fleetplan.importers.kubernetes.pods.owners import STATIC
from fleetplan.importers.kubernetes.rules.selection import Selection, in_namespace, own_values, takes, workload_selector
from fleetplan.importers.kubernetes.schema.scheduling import PREFERRED, REQUIRED, PodTerm, SpreadConstraint
from fleetplan_models.relations import Colocation, Separation, Spread
from fleetplan_models.selectors import Expression

_AFFINITY = "affinity.podAffinity"
_ANTI_AFFINITY = "affinity.podAntiAffinity"


class PodRules:
    """The rules that tie one group to other pods."""

    def __init__(self, group: Group, selection: Selection, machines: Machines) -> None:
        self._group, self._selection, self._machines = group, selection, machines
        self._site, self._spec = group.members[0].site, group.members[0].spec
        self.required = group.shape.required
        self.max_per_machine: Literal[1, "any"] = "any"
        self.spread: list[Spread] = []
        self.colocate_with: list[Colocation] = []
        self.separate_from: list[Separation] = []
        if group.daemon:
            self._report_for_daemon()
        # No scheduler is asked about a static pod, but others are kept from it by its anti-affinity.
        elif group.owner.kind == STATIC:
            self._separate()
        else:
            self._spread()
            self._colocate()
            self._separate()
            self._prefer_apart()

    def _require(self, test: Expression) -> None:
        if test not in self.required.match:
            self.required = self.required.replace(match=(*self.required.match, test))

    def _require_key(self, key: str) -> None:
        if self._machines.lacking(key):
            self._require(Expression(key=key, operator="Exists"))

    def _tests(self, term: PodTerm, field: str) -> list[Expression]:
        return self._selection.tests_of(term, self._group, self._site, field)

    def _report_for_daemon(self) -> None:
        affinity, message = self._spec.affinity, "a daemon takes no rules about other pods"
        if affinity.pod_affinity.required:
            self._site.lose(f"{_AFFINITY}.{REQUIRED}", message)
        if any(each.when_unsatisfiable == "DoNotSchedule" for each in self._spec.topology_spread_constraints):
            self._site.lose("topologySpreadConstraints", message)
        for index, term in enumerate(affinity.pod_anti_affinity.required):
            field = f"{_ANTI_AFFINITY}.{REQUIRED}[{index}]"
            owners = {peer.owner for peer in self._selection.taken_by(self._tests(term, field))}
            if owners - (
                {self._group.owner} if self._machines.keys.topology(term.topology_key) == "machine" else set()
            ):
                self._site.lose(field, message)

    def _separate(self) -> None:
        for index, term in enumerate(self._spec.affinity.pod_anti_affinity.required):
            field, over = f"{_ANTI_AFFINITY}.{REQUIRED}[{index}]", self._machines.keys.topology(term.topology_key)
            tests = self._tests(term, field)
            peers = self._selection.taken_by(tests)
            if not peers or self._machines.none_has(over):
                cause = f"no node has the label {term.topology_key}" if peers else "it selects no pod in the input"
                self._site.note(field, f"has no effect, since {cause}")
            elif over == "machine" and peers == [self._group]:
                self.max_per_machine = 1
            else:
                self.separate_from.append(Separation(selector=workload_selector(tests), over=over))
                if self._machines.lacking(over):
                    self._site.lose(field, f"nodes without {term.topology_key} are ruled out; Kubernetes allows them")

    def _colocate(self) -> None:
        affinity, field = self._spec.affinity.pod_affinity, f"{_AFFINITY}.{REQUIRED}"
        if affinity.preferred:
            self._site.lose(f"{_AFFINITY}.{PREFERRED}", "a wish to be near other pods is not carried over")
        if not affinity.required:
            return
        # The scheduler counts only pods that match all the terms.
        tests = [
            test for index, term in enumerate(affinity.required) for test in self._tests(term, f"{field}[{index}]")
        ]
        keys = list(dict.fromkeys(self._machines.keys.topology(term.topology_key) for term in affinity.required))
        peers = self._selection.taken_by(tests)
        if not peers and self._group.nodes:
            self._site.lose(field, "selects no pod in the input; it is left out, since the pods run all the same")
        elif takes(tests, self._group):
            self._keep_together(peers, keys, field)
        else:
            self.colocate_with += [Colocation(selector=workload_selector(tests), over=key) for key in keys]
            if not peers:
                self._site.note(field, "selects no pod in the input, so no machine can take this one")

    def _keep_together(self, peers: list[Group], keys: list[str], field: str) -> None:
        """The first pod that is drawn to its own kind may go anywhere, and the rest must follow it."""
        nodes = [self._machines.nodes[name] for peer in peers for name in peer.nodes]
        domains = {key: sorted({found for node in nodes if (found := node.domain(key)) is not None}) for key in keys}
        if any(domains.values()):
            for key, values in domains.items():
                self._require(Expression(key=key, values=tuple(values)) if values else NO_MACHINE)
            self._site.note(field, "selects the pod's own kind, so it is kept to the domains where those run now")
            return
        for key in keys:
            self._require_key(key)
        if len(peers) > 1 or self._group.count > 1:
            self._site.lose(field, "selects the pod's own kind, of which none runs yet; they are not kept together")

    def _prefer_apart(self) -> None:
        for index, preferred in enumerate(self._spec.affinity.pod_anti_affinity.preferred):
            field, term = f"{_ANTI_AFFINITY}.{PREFERRED}[{index}]", preferred.pod_affinity_term
            tests, over = self._tests(term, field), self._machines.keys.topology(term.topology_key)
            if self._machines.none_has(over):
                continue
            peers = self._selection.taken_by(tests)
            if any(peer.owner is not self._group.owner for peer in peers):
                self._site.lose(field, "a wish to be away from other owners' pods is not carried over")
            elif len(peers) > 1:
                self._site.lose(field, "its pods are several workloads, and the wish is kept only within each")
            if takes(tests, self._group) and self._group.count > 1:
                self.spread.append(Spread(over=over, max_per_domain=1, soft=True, weight=Decimal(preferred.weight)))

    def _spread(self) -> None:
        constraints = self._spec.topology_spread_constraints
        # A node that lacks one hard constraint's key gives no domain to any of them.
        for each in constraints:
            if each.when_unsatisfiable == "DoNotSchedule":
                self._require_key(self._machines.keys.topology(each.topology_key))
        for index, each in enumerate(constraints):
            field = f"topologySpreadConstraints[{index}]"
            if tests := self._counted_by(each, field):
                self.spread.append(Spread(**self._spread_fields(each, tests, field)))

    def _counted_by(self, constraint: SpreadConstraint, field: str) -> list[Expression]:
        """Return the tests by which a spread counts pods, or none if it cannot be carried over."""
        group, selector = self._group, constraint.label_selector
        tests = [*selector.expressions(), *own_values(constraint, group)] if selector else []
        if not tests:
            self._site.note(field, "spreads nothing, since it selects no pod")
            return []
        if self._machines.none_has(self._machines.keys.topology(constraint.topology_key)):
            self._site.note(field, f"spreads nothing, since no node has the label {constraint.topology_key}")
            return []
        tests.append(in_namespace(group.owner.namespace))
        if not takes(tests, group):
            self._site.lose(field, "its selector does not take the pod itself, so it is not carried over")
            return []
        return tests

    def _spread_fields(self, constraint: SpreadConstraint, tests: list[Expression], field: str) -> dict[str, Any]:
        over = self._machines.keys.topology(constraint.topology_key)
        narrowed = self._spec.node_selector or self._spec.affinity.node_affinity.required
        if constraint.node_affinity_policy == "Ignore" and narrowed:
            self._site.lose(f"{field}.nodeAffinityPolicy", "Ignore is read as Honor")
        fields: dict[str, Any] = {"over": over, "max_skew": constraint.max_skew}
        peers = self._selection.taken_by(tests)
        if peers != [self._group]:
            fields["selector"] = workload_selector(tests)
        if any(peer.daemon for peer in peers):
            self._site.lose(field, "the daemons that it selects are not counted")
        if constraint.node_taints_policy == "Ignore" and self._machines.taints:
            fields["count_tainted"] = True
        if constraint.when_unsatisfiable == "ScheduleAnyway":
            fields["soft"] = True
        elif constraint.min_domains > 1:
            fields |= self._too_few_domains(constraint, over)
        return fields

    def _too_few_domains(self, constraint: SpreadConstraint, over: str) -> dict[str, int]:
        """With fewer domains than `minDomains`, the emptiest counts as holding no pod."""
        if not self._machines.nodes and (over == "machine" or not self._machines.all):
            return {"min_domains": min(constraint.min_domains, math.ceil(self._group.count / constraint.max_skew))}
        domains = self._machines.count_domains(
            self.required, over, heed_taints=constraint.node_taints_policy == "Honor"
        )
        return {} if domains >= constraint.min_domains else {"max_per_domain": constraint.max_skew}
