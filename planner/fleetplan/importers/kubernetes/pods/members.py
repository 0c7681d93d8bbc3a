"""An owner's pods, both those that exist and those that it has yet to make."""

from collections.abc import Iterator
from dataclasses import replace

from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.defaults import Defaults, daemon_tolerations
from fleetplan.importers.kubernetes.pods.member import Member
from fleetplan.importers.kubernetes.pods.owners import BARE, REVISION_LABELS, STATIC, Owner
from fleetplan.importers.kubernetes.pods.templates import differs, follows, with_injected, with_requests
from fleetplan.importers.kubernetes.pods.volumes import Volumes
from fleetplan.importers.kubernetes.reading.cluster import TEMPLATE, Entry
from fleetplan.importers.kubernetes.reading.marks import with_node_affinity
from fleetplan.importers.kubernetes.report import Site
from fleetplan.importers.kubernetes.schema.controllers import Controller
from fleetplan.importers.kubernetes.schema.pods import ClaimSpec, Pod, PodSpec

# Stands for the hash of a template that no ReplicaSet has yet.
_NEXT_REVISION = "next"


def _daemon_target(spec: PodSpec) -> str:
    """The DaemonSet controller replaces a pod's required node affinity with the name of its node."""
    selector = spec.affinity.node_affinity.required
    fields = selector.node_selector_terms[0].match_fields if selector else ()
    return spec.node_name or (fields[0].values[0] if fields and fields[0].operator == "In" else "")


def _as_daemon(spec: PodSpec, template: PodSpec | None) -> PodSpec:
    spec = with_node_affinity(spec, template.affinity.node_affinity.required if template else None)
    return spec.model_copy(update={"tolerations": spec.tolerations + daemon_tolerations(spec.host_network)})


def _with_labels(template: Pod, labels: dict[str, str]) -> Pod:
    return template.model_copy(update={"metadata": template.metadata.model_copy(update={"labels": labels})})


def _claims_of(controller: Controller, pod: str) -> dict[str, ClaimSpec]:
    return {f"{each.metadata.name}-{pod}": each.spec for each in controller.spec.volume_claim_templates}


class Members:
    """Lists the pods of one owner as the scheduler would see them."""

    def __init__(self, owner: Owner, machines: Machines, defaults: Defaults, volumes: Volumes) -> None:
        self._owner, self._machines, self._defaults, self._volumes = owner, machines, defaults, volumes
        self._template_site = owner.site.within(TEMPLATE)
        # By the identity of each controller: the spec of the pods that it would make.
        self._made: dict[int, PodSpec] = {}

    def all(self) -> list[Member]:
        owner, controller = self._owner, self._owner.controller
        members = list(filter(None, map(self._existing, owner.pods)))
        if controller and self._is_update(controller, members):
            if owner.kind == "DaemonSet":
                # Daemons have no rollout, so only the new template's room matters.
                return [self._pattern(controller.body, members, count=0)]
            members = [self._updated(member, controller) if member.count else member for member in members]
        lasting = [member for member in members if not member.leaving]
        missing = max(0, owner.replicas - sum(member.count for member in members))
        if controller and (missing or not lasting):
            members += self._unmade(controller.body, lasting, missing)
        elif missing and lasting and owner.autoscaler:
            members.append(replace(lasting[-1], name=owner.name, count=missing, node=None))
        return members

    def _spec_made_by(self, controller: Controller) -> PodSpec:
        if id(controller) not in self._made:
            spec = self._defaults.apply(controller.spec.template.spec, self._owner.namespace, self._template_site)
            self._made[id(controller)] = with_requests(spec, self._owner.resized)
        return self._made[id(controller)]

    def _existing(self, entry: Entry[Pod]) -> Member | None:
        owner, pod = self._owner, entry.body
        site = replace(entry.site, owner=owner.title, path="spec.")
        # The API server gives every pod a phase, so one without is a manifest.
        spec = pod.spec if pod.status.phase else self._defaults.apply(pod.spec, owner.namespace, site)
        maker = owner.maker_of(pod)
        template = maker.spec.template.spec if maker else None
        member = Member(owner, entry.name, pod, spec, site, assigned=template.node_name if template else "")
        if owner.kind == "DaemonSet":
            target = _daemon_target(spec)
            live = target in self._machines.nodes and target not in self._machines.down
            return replace(member, spec=_as_daemon(spec, template), node=target if live else None)
        member.node = self._node_of(spec, site)
        if maker and (owner.resized or not follows(spec, maker.spec.template.spec)):
            member.template = self._spec_made_by(maker)
        return self._with_fate(member)

    def _node_of(self, spec: PodSpec, site: Site) -> str | None:
        if spec.node_name and spec.node_name not in self._machines.nodes:
            outcome = "is left out" if self._owner.kind == STATIC else "is imported as not running"
            site.lose("nodeName", f"a pod on a Node that is not in the input {outcome}")
            return None
        return spec.node_name or None

    def _with_fate(self, member: Member) -> Member | None:
        """Return a member with the count that it stands for, or None if it neither holds room nor wants any."""
        owner, pod = self._owner, member.pod
        dropped = owner.has_dropped(member.name)
        if pod.terminating and owner.kind == "StatefulSet" and not dropped:
            # It is made again under its name, once it is gone.
            member.old = pod if member.node else None
        elif pod.terminating or (owner.kind in (BARE, STATIC) and member.node in self._machines.down):
            member.count, member.leaving = 0, True
        elif dropped and owner.rescaled:
            member.count = 0
        return member if member.node or (member.count and owner.kind != STATIC) else None

    def _is_update(self, controller: Entry[Controller], members: list[Member]) -> bool:
        template = controller.body.spec.template
        if controller.kind == "Job" or not members:
            return False
        if controller.replaces:
            return differs(template, controller.replaces.spec.template)
        # Only a manifest has no uid.
        after_dump = not controller.dumped and any(member.pod.metadata.uid for member in members)
        return after_dump and not any(follows(member.spec, template.spec) for member in members)

    def _updated(self, member: Member, controller: Entry[Controller]) -> Member:
        template = controller.body.spec.template
        origin = self._owner.maker_of(member.pod) or controller.body
        revisions = {key: _NEXT_REVISION for key in REVISION_LABELS.values() if key in member.pod.metadata.labels}
        return Member(
            self._owner,
            member.name,
            _with_labels(template, template.metadata.labels | revisions),
            with_injected(self._spec_made_by(controller.body), member.spec, origin.spec.template.spec),
            self._template_site,
            node=member.node,
            assigned=template.spec.node_name,
            own_claims=_claims_of(controller.body, member.name),
            old=member.pod if member.node else None,
        )

    def _pattern(self, controller: Controller, siblings: list[Member], count: int) -> Member:
        """Return pods that are yet to be made, with what admission and their controller added to their siblings."""
        owner, template, spec = self._owner, controller.spec.template, self._spec_made_by(controller)
        alike = next((each for each in reversed(siblings) if follows(each.spec, template.spec)), None)
        if alike and owner.kind != "DaemonSet":
            spec = alike.spec.model_copy(update={"volumes": spec.volumes})
            if owner.kind != "StatefulSet":
                template = _with_labels(template, alike.pod.metadata.labels)
        elif siblings:
            origin = owner.maker_of(siblings[-1].live) or controller
            spec = with_injected(spec, siblings[-1].spec, origin.spec.template.spec)
        if owner.kind == "DaemonSet":
            spec = _as_daemon(spec, spec)
        assigned = controller.spec.template.spec.node_name
        pattern = Member(owner, owner.name, template, spec, self._template_site, count, assigned=assigned)
        return replace(pattern, template=alike.template) if alike else pattern

    def _unmade(self, controller: Controller, siblings: list[Member], count: int) -> Iterator[Member]:
        owner, pattern = self._owner, self._pattern(controller, siblings, count)
        if not controller.spec.volume_claim_templates:
            yield pattern
            return
        # A StatefulSet's pod finds the volumes that its ordinal had before.
        present, fresh = {member.name for member in siblings}, None
        for name in (f"{owner.name}-{ordinal}" for ordinal in owner.ordinals):
            if not count or name in present:
                continue
            claims = _claims_of(controller, name)
            if any(self._volumes.knows(owner.namespace, claim) for claim in claims):
                count -= 1
                yield replace(pattern, name=name, count=1, own_claims=claims)
            elif fresh is None:
                fresh = replace(pattern, name=name, own_claims=claims)
        if count or not owner.replicas:
            yield replace(fresh or pattern, count=count)
