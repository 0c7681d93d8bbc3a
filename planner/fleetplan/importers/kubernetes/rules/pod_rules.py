"""All the rules that tie one group to other pods, in a workload's terms."""

from collections.abc import Iterable, Sequence
from typing import Literal

from fleetplan.importers.kubernetes.nodes.machines import Machines, admitted
from fleetplan.importers.kubernetes.pods.gpus import on_known_gpus
from fleetplan.importers.kubernetes.pods.groups import Group
from fleetplan.importers.kubernetes.pods.member import Pin
from fleetplan.importers.kubernetes.pods.node_rules import NO_MACHINE
from fleetplan.importers.kubernetes.pods.owners import STATIC
from fleetplan.importers.kubernetes.rules.relations import AFFINITY, Relation, Relations
from fleetplan.importers.kubernetes.rules.selection import Selection, takes, workload_selector
from fleetplan.importers.kubernetes.rules.spreads import Spreads
from fleetplan.importers.kubernetes.rules.wishes import Wishes
from fleetplan.importers.kubernetes.schema.pods import PodSpec
from fleetplan.importers.kubernetes.schema.scheduling import REQUIRED
from fleetplan_models.relations import Colocation, Flow, Separation, Spread
from fleetplan_models.selectors import Expression

_INEXACT = Pin("it has a topology spread constraint that is not carried over exactly")


class PodRules:
    """The rules of one group."""

    def __init__(self, group: Group, selection: Selection, relations: Relations, machines: Machines) -> None:
        self._group, self._selection, self._relations, self._machines = group, selection, relations, machines
        self._site, self._spec = group.members[0].site, group.members[0].spec
        self.required, self.prefer, self.pin = group.shape.required, group.shape.prefer, group.shape.pin
        self.max_per_machine: Literal[1, "any"] = "any"
        self.spread: list[Spread] = []
        self.colocate_with: list[Colocation] = []
        self.separate_from: list[Separation] = []
        self.traffic: list[Flow] = []
        if group.daemon:
            self._report_for_daemon()
            return
        self.required = on_known_gpus(self.required, group, machines)
        for test in relations.closed_to(group):
            self._require(test)
        if not group.members[0].stray:
            self._separate()
            # No scheduler is asked about a static pod, or again about one that is leaving.
            if group.owner.kind != STATIC and not group.leaving:
                self._spread()
                self._colocate()
                self._wish()
        self._excuse_running()

    def _require(self, test: Expression) -> None:
        if test not in self.required.match:
            self.required = self.required.replace(match=(*self.required.match, test))

    def _require_key(self, key: str) -> None:
        if self._machines.lacking(key):
            self._require(Expression(key=key, operator="Exists"))

    def _excuse_running(self) -> None:
        """A pod stays on a node that its selectors have ceased to take."""
        machines = self._machines
        names = {member.node for member in self._group.members if member.node and not member.old} - machines.down
        nodes = [machines.nodes[name] for name in names]
        if len(list(admitted(self.required, nodes, heed_taints=False))) < len(nodes):
            self.required = self.required.replace(starts_only=True)

    def _report_for_daemon(self) -> None:
        group, message = self._group, "a daemon takes no rules about other pods"
        if self._spec.affinity.pod_affinity.required:
            self._site.lose(f"{AFFINITY}.{REQUIRED}", message)
        if any(each.hard for each in self._spec.topology_spread_constraints):
            self._site.lose("topologySpreadConstraints", message)
        for relation in self._relations.own_shunned(group, self._spec):
            daemons = {peer.owner for peer in self._selection.taken_by(relation.tests) if peer.daemon}
            if daemons - ({group.owner} if relation.over == "machine" else set()):
                self._site.lose(relation.field, "daemons are not kept apart")

    def _separate(self) -> None:
        for relation in self._relations.shunned(self._group):
            peers, over = self._selection.taken_by(relation.tests), relation.over
            if not self._relations.has_effect(relation):
                cause = f"no node has the label {over}" if peers else "it selects no pod in the input"
                self._site.note(relation.field, f"has no effect, since {cause}")
            elif over == "machine" and peers == [self._group] and not self._group.updated:
                self.max_per_machine = 1
            else:
                self.separate_from += _separations([relation])
                if self._machines.lacking(over):
                    self._site.lose(relation.field, f"nodes without {over} are ruled out; Kubernetes allows them")

    def separations_of(self, spec: PodSpec) -> list[Separation]:
        """Return what a pod of the group that has an older spec keeps away from."""
        return _separations(filter(self._relations.has_effect, self._relations.own_shunned(self._group, spec)))

    def _spread(self) -> None:
        # A node that lacks one hard constraint's key gives no domain to any of them.
        for each in self._spec.topology_spread_constraints:
            if each.hard:
                self._require_key(self._machines.keys.topology(each.topology_key))
        spreads = Spreads(self._group, self.required, self._selection, self._machines)
        self.spread += spreads.all()
        if not spreads.exact:
            self.pin = self.pin or _INEXACT

    def _colocate(self) -> None:
        needed = self._relations.needed(self._group)
        if not needed:
            return
        tests, field = needed[0].tests, needed[0].field
        peers = self._selection.taken_by(tests)
        if takes(tests, self._group):
            self._follow_own_kind(peers, [each.over for each in needed], field)
            return
        self.colocate_with += [Colocation(selector=workload_selector(tests), over=each.over) for each in needed]
        if not peers:
            self._site.note(field, "selects no pod in the input, so no machine can take this one")

    def _follow_own_kind(self, peers: Sequence[Group], keys: Sequence[str], field: str) -> None:
        """The first pod that is drawn to its own kind may go anywhere, and the rest must follow it."""
        live = (name for peer in peers for name in peer.nodes if name not in self._machines.down)
        nodes = [self._machines.nodes[name] for name in live]
        domains = {key: sorted({found for node in nodes if (found := node.domain(key)) is not None}) for key in keys}
        if any(domains.values()):
            for key, values in domains.items():
                self._require(Expression(key=key, values=tuple(values)) if values else NO_MACHINE)
            self._site.note(field, "selects the pod's own kind, so it is kept to the domains where those run now")
            return
        for key in keys:
            self._require_key(key)
            if not nodes:
                self.keep_with(peers, key)

    def keep_with(self, groups: Sequence[Group], key: str) -> None:
        """Keep the group in the one domain of the first of some groups, of which it is one."""
        first = next((group for group in groups if group.count and not group.daemon), None)
        if first and sum(group.count for group in groups) > 1:
            self.colocate_with.append(Colocation(workload=first.name, over=key))

    def _wish(self) -> None:
        wishes = Wishes(self._group, self._selection, self._machines)
        self.spread += wishes.spread
        self.separate_from += wishes.separate_from
        self.prefer, self.traffic = [*self.prefer, *wishes.prefer], wishes.traffic


def _separations(relations: Iterable[Relation]) -> list[Separation]:
    return [Separation(selector=workload_selector(each.tests), over=each.over) for each in relations]
