"""Everything about one pod that decides where it can run, other pods aside."""

from dataclasses import dataclass

from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.demand import host_ports, native_requests
from fleetplan.importers.kubernetes.pods.member import Member, Pin
from fleetplan.importers.kubernetes.pods.node_rules import node_filter, preferences
from fleetplan.importers.kubernetes.report import Site
from fleetplan.importers.kubernetes.schema.pods import DEFAULT_SCHEDULER, PodSpec
from fleetplan_models.quantities import Quantity
from fleetplan_models.selectors import Expression
from fleetplan_models.workload import Preference, Required


@dataclass(frozen=True, slots=True)
class Shape:
    """A pod's demand and node rules, in a fleet's terms."""

    requests: dict[str, Quantity]
    required: Required
    prefer: list[Preference]
    host_ports: list[str]
    pin: Pin | None
    exclusive: bool
    shared_claim: str | None
    # Its rules about other pods, as text: they are translated once every workload is known.
    relations: str


def _report_unsupported(spec: PodSpec, site: Site) -> None:
    for path, hint in spec.unknown_fields():
        site.lose(path, f"is not a field known here, and is ignored{hint}")
    if spec.scheduler_name not in ("", DEFAULT_SCHEDULER):
        site.lose("schedulerName", f"the rules of {spec.scheduler_name} are unknown, so a pod that runs stays put")
    if spec.scheduling_gates:
        site.lose("schedulingGates", "the pod is planned as if its gates were lifted")
    if spec.resource_claims:
        site.lose("resourceClaims", "claimed devices are not counted, so a pod that runs stays put")


class Shapes:
    """The pods of one owner are mostly alike, so each distinct one is translated once."""

    def __init__(self, machines: Machines) -> None:
        self._machines = machines
        self._known: dict[object, tuple[str, Shape]] = {}

    def of(self, member: Member) -> tuple[str, Shape]:
        """Return a text that is equal for equal shapes, and the shape."""
        key = (member.likeness, tuple(member.demand.items()), member.assigned, member.ties, member.pin)
        if key not in self._known:
            shape = self._translate(member)
            self._known[key] = repr(shape), shape
        return self._known[key]

    def _translate(self, member: Member) -> Shape:
        spec, site, machines = member.spec, member.site, self._machines
        _report_unsupported(spec, site)
        rules = node_filter(spec, machines, site)
        rules.gpu_models = next((models for name, models in machines.gpus.items() if name in member.demand), ())
        for terms in member.ties.groups:
            rules.require_any(terms, site)
        if member.assigned:
            # No scheduler is asked, so only a taint that evicts keeps it off.
            rules.match.append(Expression(key="machine", values=(member.assigned,)))
            taints = machines.taints_on([member.assigned] if member.assigned in machines.nodes else [])
            rules.tolerates = sorted({*rules.tolerates, *(name for name in taints if name.endswith(":NoSchedule"))})
        return Shape(
            requests=native_requests(member.demand, machines, site),
            required=rules.required(),
            prefer=preferences(spec, machines),
            host_ports=host_ports(spec),
            pin=member.pin,
            exclusive=member.ties.exclusive,
            shared_claim=member.ties.shared_claim,
            relations=spec.model_dump_json(
                include={"affinity": {"pod_affinity", "pod_anti_affinity"}, "topology_spread_constraints": True}
            ),
        )
