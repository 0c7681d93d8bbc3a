"""One pod, or several that are yet to be made, with what the stages of an import find out about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from fleetplan.importers.kubernetes.pods.demand import granted_to
from fleetplan.importers.kubernetes.pods.node_rules import Term
from fleetplan.importers.kubernetes.pods.owners import Owner
from fleetplan.importers.kubernetes.report import Site
from fleetplan.importers.kubernetes.schema.pods import ClaimSpec, Pod, PodSpec

_OWN_TO_A_CONTAINER = {"__all__": {"image", "volume_mounts"}}
_OWN_TO_A_POD: dict[str, Any] = {
    **dict.fromkeys(("node_name", "volumes", "scheduling_gates", "resource_claims"), True),
    **dict.fromkeys(("containers", "init_containers"), _OWN_TO_A_CONTAINER),
}


class Pin(NamedTuple):
    """Why a pod must stay on its node, and whether it may still stop there for a while, as in maintenance."""

    reason: str
    may_restart: bool = True


@dataclass(frozen=True, slots=True)
class Ties:
    """What a pod's volumes ask of its node and of its moves.

    Attributes:
        groups: One term of each group must hold.
        exclusive: A volume can be mounted on one node only, so the pod must stop before it starts elsewhere.
        attached: The driver of each volume that is attached to the node.
        pin: Why a volume keeps the pod where it is, if one does.
        shared_claim: A claim that one node can mount and several pods use, none of which runs yet.
    """

    groups: tuple[tuple[Term, ...], ...] = ()
    exclusive: bool = False
    attached: tuple[str, ...] = ()
    pin: Pin | None = None
    shared_claim: str | None = None


@dataclass(eq=False)
class Member:
    """One pod, or `count` alike that are yet to be made.

    Attributes:
        owner: What made it.
        name: The pod's name, or the owner's.
        pod: The pod, or the template that it is to be made from.
        spec: Its spec as the scheduler would see it.
        site: Where that is written.
        count: How many replicas it stands for in the end. One that is going for good stands for none.
        node: Where it runs.
        assigned: The node that its template names, which no scheduler is asked about.
        own_claims: The claims that a StatefulSet makes for it, by name.
        template: What its replacement would be made from, if that is known and is not just like it.
        old: The pod that runs, if it is to be replaced by `pod`.
        leaving: Whether it is being deleted, and nothing takes its name.
        ties: What its volumes ask.
        demand: What a replica takes, in thousandths.
        held: What the pod that runs takes.
        pin: Why it must stay, if it must.
        stray: Whether it breaks a rule of its own about other pods, which Kubernetes checks only at a start.
    """

    owner: Owner
    name: str
    pod: Pod
    spec: PodSpec
    site: Site
    count: int = 1
    node: str | None = None
    assigned: str = ""
    own_claims: Mapping[str, ClaimSpec] = field(default_factory=dict)
    template: PodSpec | None = None
    old: Pod | None = None
    leaving: bool = False
    ties: Ties = field(default_factory=Ties)
    demand: Mapping[str, int] = field(default_factory=dict)
    held: Mapping[str, int] = field(default_factory=dict)
    pin: Pin | None = None
    stray: bool = False

    @property
    def live(self) -> Pod:
        """The pod as it runs."""
        return self.old or self.pod

    @property
    def serving(self) -> bool:
        """Whether it is on a node and ready, for all that its own status tells."""
        return self.node is not None and self.live.ready and not self.live.terminating

    @property
    def updated(self) -> bool:
        """Whether a manifest gives it another template."""
        return self.old is not None and self.old is not self.pod

    @cached_property
    def likeness(self) -> str:
        """A text that pods share if they ask the same, their volumes aside. Most of an owner's pods do."""
        return self.spec.model_dump_json(exclude=_OWN_TO_A_POD) + repr(granted_to(self.pod.status))
