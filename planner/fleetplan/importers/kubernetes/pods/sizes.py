"""The size of each replica: what its pod holds, or what its replacement would take if that is more."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from fleetplan.importers.kubernetes.nodes.attachments import ATTACHED
from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.demand import effective_requests, granted_to, native_requests
from fleetplan.importers.kubernetes.pods.member import Member, Pin
from fleetplan.importers.kubernetes.pods.templates import with_injected
from fleetplan.importers.kubernetes.quantities import ONE
from fleetplan_models.quantities import WHOLE_GPU, amounts
from fleetplan_models.workload import Workload

_SHRUNK = Pin("it is smaller than its template, and its node has no room for the full size")


class Sizes:
    """Sizes the members, and adds up what each node holds."""

    def __init__(self, members: Sequence[Member], machines: Machines) -> None:
        self._machines = machines
        self._known: dict[object, dict[str, int]] = {}
        self._native: dict[object, dict[str, int]] = {}
        self._load: dict[str, Counter[str]] = defaultdict(Counter)
        for member in members:
            member.demand = member.held = self._own(member)
            if member.updated:
                old = member.live
                member.held = effective_requests(old.spec, granted_to(old.status)) | self._attached(member)
            if member.node and member.live.spec.node_name:
                self._load[member.node].update(self._amounts(member, member.held))
        for member in members:
            if member.template and not member.leaving:
                self._grow(member, effective_requests(with_injected(member.template, member.spec, member.template), {}))

    def _attached(self, member: Member) -> dict[str, int]:
        counts = Counter(ATTACHED + driver for driver in member.ties.attached)
        return {resource: count * ONE for resource, count in counts.items() if resource in self._machines.resources}

    def _own(self, member: Member) -> dict[str, int]:
        key = (member.likeness, member.ties.attached)
        if key not in self._known:
            self._known[key] = effective_requests(member.spec, granted_to(member.pod.status)) | self._attached(member)
        return self._known[key]

    def _amounts(self, member: Member, demand: Mapping[str, int]) -> dict[str, int]:
        key = tuple(demand.items())
        if key not in self._native:
            asked = {"name": member.name, "requests": native_requests(demand, self._machines, member.site)}
            self._native[key] = amounts(member.owner.site.build(Workload, asked).requests)
        return self._native[key]

    def _grow(self, member: Member, replacement: Mapping[str, int]) -> None:
        """A replica has one size wherever it is, so a pod takes the larger where its node has the room."""
        larger = dict(Counter(member.held) | Counter(replacement))
        if member.node is None or member.node in self._machines.down:
            member.demand = larger
            return
        more = Counter(self._amounts(member, larger)) - Counter(self._amounts(member, member.held))
        load, room = self._load[member.node], self._room(member.node)
        if room is None or all(load[resource] + amount <= room.get(resource, 0) for resource, amount in more.items()):
            member.demand = larger
            load.update(more)
        else:
            member.pin = _SHRUNK

    def _room(self, name: str) -> dict[str, int] | None:
        node = self._machines.nodes[name]
        return None if node.allocatable is None else {**node.allocatable, "gpu": node.gpu_count * WHOLE_GPU}

    def overfull(self) -> dict[str, dict[str, int]]:
        """Return, for each live node that holds more of some resources than it has, what it holds of those."""
        over = {}
        for name, load in self._load.items():
            room = self._room(name)
            if room is not None and name not in self._machines.down:
                over[name] = {resource: held for resource, held in load.items() if held > room.get(resource, 0)}
        return {name: held for name, held in over.items() if held}
