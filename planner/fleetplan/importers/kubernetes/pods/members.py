"""An owner's pods, both those that exist and those that it has yet to make."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.defaults import Defaults, daemon_tolerations
from fleetplan.importers.kubernetes.pods.demand import asked_by
from fleetplan.importers.kubernetes.pods.owners import STATIC, Owner
from fleetplan.importers.kubernetes.pods.volumes import Volumes
from fleetplan.importers.kubernetes.report import Site
from fleetplan.importers.kubernetes.schema.controllers import ControllerSpec
from fleetplan.importers.kubernetes.schema.pods import Pod, PodSpec
from fleetplan.importers.kubernetes.schema.storage import ClaimSpec


@dataclass(frozen=True, slots=True)
class Member:
    """One pod, or `count` alike that are yet to be made."""

    name: str
    pod: Pod
    # Its spec as the scheduler would see it, and where that is written.
    spec: PodSpec
    site: Site
    count: int = 1
    node: str | None = None
    # The node that its template names, which no scheduler is asked about.
    assigned: str = ""
    own_claims: Mapping[str, ClaimSpec] = field(default_factory=dict)


def _daemon_target(spec: PodSpec) -> str:
    """The DaemonSet controller replaces a pod's required node affinity with the name of its node."""
    selector = spec.affinity.node_affinity.required
    fields = selector.node_selector_terms[0].match_fields if selector else ()
    return spec.node_name or (fields[0].values[0] if fields and fields[0].operator == "In" else "")


def _as_daemon(spec: PodSpec, template: PodSpec | None) -> PodSpec:
    required = template.affinity.node_affinity.required if template else None
    nodes = spec.affinity.node_affinity.model_copy(update={"required": required})
    affinity = spec.affinity.model_copy(update={"node_affinity": nodes})
    return spec.model_copy(update={"affinity": affinity, "tolerations": spec.tolerations + daemon_tolerations(spec)})


def _follows(spec: PodSpec, template: PodSpec) -> bool:
    asked = {container.name: asked_by(container) for container in spec.containers}
    return (
        template.node_selector.items() <= spec.node_selector.items()
        and all(asked_by(each).items() <= asked.get(each.name, {}).items() for each in template.containers)
        and template.affinity.node_affinity.required in (None, spec.affinity.node_affinity.required)
        and len(template.affinity.pod_affinity.required) <= len(spec.affinity.pod_affinity.required)
        and len(template.affinity.pod_anti_affinity.required) <= len(spec.affinity.pod_anti_affinity.required)
        and len(template.topology_spread_constraints) <= len(spec.topology_spread_constraints)
    )


class Members:
    """Lists an owner's pods as the scheduler would see them."""

    def __init__(self, machines: Machines, defaults: Defaults, volumes: Volumes) -> None:
        self._machines, self._defaults, self._volumes = machines, defaults, volumes

    def of(self, owner: Owner) -> list[Member]:
        members = list(self._existing(owner))
        if owner.controller is None:
            return members
        controller = owner.controller.body.spec
        site = replace(owner.site, owner=f"{owner.kind} {owner.namespace}/{owner.name}").within("spec.template.spec")
        if members and not any(_follows(member.spec, controller.template.spec) for member in members):
            site.lose("", "no pod has this template's requests and rules yet; the pods are imported as they are")
        missing = max(0, owner.replicas - len(members))
        if missing or not members:
            members += self._unmade(owner, controller, missing, site)
        return members

    def _existing(self, owner: Owner) -> Iterator[Member]:
        template = owner.controller.body.spec.template.spec if owner.controller else None
        for entry in owner.pods:
            site = replace(entry.site, owner=f"{owner.kind} {owner.namespace}/{owner.name}", path="spec.")
            spec, node = entry.body.spec, entry.body.spec.node_name
            # The API server gives every pod a phase, so one without is a manifest.
            if not entry.body.status.phase:
                spec = self._defaults.apply(spec, owner.namespace, site)
            if owner.kind == "DaemonSet":
                spec, node = _as_daemon(spec, template), _daemon_target(spec)
            elif node and node not in self._machines.nodes:
                outcome = "is left out" if owner.kind == STATIC else "is imported as not running"
                site.lose("nodeName", f"a pod on a Node that is not in the input {outcome}")
            known = node if node in self._machines.nodes else None
            if known or owner.kind != STATIC:
                yield Member(
                    entry.name, entry.body, spec, site, node=known, assigned=template.node_name if template else ""
                )

    def _unmade(self, owner: Owner, controller: ControllerSpec, count: int, site: Site) -> Iterator[Member]:
        spec = self._defaults.apply(controller.template.spec, owner.namespace, site)
        if owner.kind == "DaemonSet":
            spec = _as_daemon(spec, spec)
        pattern = Member(owner.name, controller.template, spec, site, count, assigned=spec.node_name)
        if not controller.volume_claim_templates:
            yield pattern
            return
        # A StatefulSet's pod finds the volumes that its ordinal had before.
        present, fresh = {entry.name for entry in owner.pods}, None
        for ordinal in range(controller.ordinals.start, controller.ordinals.start + owner.replicas):
            name = f"{owner.name}-{ordinal}"
            if not count or name in present:
                continue
            claims = {f"{each.metadata.name}-{name}": each.spec for each in controller.volume_claim_templates}
            if any(self._volumes.knows(owner.namespace, claim) for claim in claims):
                count -= 1
                yield replace(pattern, name=name, count=1, own_claims=claims)
            elif fresh is None:
                fresh = replace(pattern, name=name, own_claims=claims)
        if count or not owner.replicas:
            yield replace(fresh or pattern, count=count)
