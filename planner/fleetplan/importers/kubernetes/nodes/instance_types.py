"""A price list's types as the nodes that this cluster would make of them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

from fleetplan.fleet.formats.hardware_columns import given
from fleetplan.fleet.resolve.machines import family_of, region_of
from fleetplan.importers.kubernetes.labels import ARCH, INSTANCE_TYPE, OS
from fleetplan.importers.kubernetes.nodes.attachments import ATTACHED
from fleetplan.importers.kubernetes.nodes.prices import Prices
from fleetplan.importers.kubernetes.nodes.type_labels import BY_FAMILY, HARDWARE, gpu_maker, type_labels
from fleetplan.importers.kubernetes.quantities import spelled_table
from fleetplan_models.machine import InstanceType, Machine
from fleetplan_models.quantities import amounts

_WELL_KNOWN = (OS[0], ARCH[0], INSTANCE_TYPE[0])
# The resources of which a node keeps a part for its system.
_RESERVED = ("cpu", "memory")
_OF_SALE = {"zone", "zones", "zone_prices", "region", "price", "price_per_month", "spot_price", "on_offer"}
Size = dict[str, int]


def shared_labels(machines: Iterable[Machine]) -> dict[str, str]:
    """Return the labels that some machines all have."""
    first, *others = [machine.labels for machine in machines] or [{}]
    return {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}


def _size(hardware: Machine | InstanceType) -> Size:
    return amounts(hardware.allocatable or {}, math.floor)


def _least(sizes: Sequence[Size]) -> Size:
    return {resource: min(size.get(resource, 0) for size in sizes) for resource in sizes[0]}


class NodeTypes:
    """Describes each type by the nodes that run it, and failing those by the list and the other nodes."""

    def __init__(self, prices: Prices, machines: Sequence[Machine], gpu: str | None, read: Collection[str]) -> None:
        """Measure the nodes.

        Args:
            prices: The price list.
            machines: The cluster's nodes.
            gpu: The resource that counts whole GPUs on them, if any does.
            read: The node labels that pods read.
        """
        self.prices, self._machines, self._gpu, self._read = prices, machines, gpu, read
        self._running: dict[str, list[Machine]] = defaultdict(list)
        self._families: dict[str, list[Machine]] = defaultdict(list)
        for machine in machines:
            sound = machine.allocatable and not machine.down and machine.labels.get(OS[0]) in (None, prices.system)
            if sound and machine.instance_type in prices.types:
                self._running[machine.instance_type].append(machine)
                self._families[_family(machine.instance_type)].append(machine)
        self._measured = {name: _least(list(map(_size, nodes))) for name, nodes in self._running.items()}
        self._regions = {machine.zone: machine.region for machine in machines}
        self._labels: dict[str, dict[str, str | None]] = {}

    def labels(self, name: str) -> dict[str, str | None]:
        """Return what is known of the labels of a type's nodes. None stands for one that they do not have."""
        if name not in self._labels:
            family = shared_labels(self._families.get(_family(name), ()))
            own = shared_labels(self._running.get(name, ()))
            self._labels[name] = {
                **dict.fromkeys(OS, self.prices.system),
                **type_labels(self.prices.types[name]),
                **{key: value for key, value in family.items() if key in BY_FAMILY},
                **{key: value for key, value in own.items() if key.startswith(HARDWARE)},
            }
        return self._labels[name]

    def describe(self, name: str, zones: Sequence[str | None]) -> InstanceType | None:
        """Return a type as it is on offer in some zones, or None if the list sells it in none of them."""
        kind, known = self.prices.types[name], self.labels(name)
        sold = {zone: sale for zone in zones if (sale := self._sale(name, zone))}
        if not sold or not (kind.allocatable or name in self._measured):
            return None
        labels = {key: value for key, value in known.items() if value and (key in _WELL_KNOWN or key in self._read)}
        fields = {field: getattr(kind, field) for field in kind.model_fields_set - _OF_SALE}
        fields |= {
            "provider": kind.provider or next((one.provider for one in self._machines if one.provider), None),
            "arch": known.get(ARCH[0]),
            "zones": tuple(filter(None, sold)) or None,
            "labels": kind.labels | labels,
            **_priced(sold),
            **(self._hardware(kind) if self._machines else {}),
        }
        return InstanceType(**given(**fields))

    def _sale(self, name: str, zone: str | None) -> dict[str, Any]:
        """A zone that has no node is taken to be in the region of the first."""
        region = self._regions.get(zone, next(iter(self._regions.values()), None))
        quote = self.prices.quote(name, region, zone) if self.prices.sells(name, region, zone) else {}
        return quote and quote | given(region=region or region_of(self.prices.types[name], zone))

    def _hardware(self, kind: InstanceType) -> dict[str, Any]:
        nodes = self._running.get(kind.name)
        advertised = nodes[0] if nodes and not kind.allocatable else kind
        sizes = (advertised.allocatable or {}) | advertised.nominal
        nominal = {resource: size for resource, size in sizes.items() if resource in _RESERVED}
        if nodes:
            fewest = min(nodes, key=lambda node: node.gpus.count if node.gpus else 0)
            return {"allocatable": spelled_table(self._measured[kind.name]), "nominal": nominal, "gpus": fewest.gpus}
        usable = kind.gpus and self._gpu == f"{gpu_maker(kind.gpus.model)}.com/gpu"
        size = spelled_table(self._estimate(kind))
        return {"allocatable": size, "nominal": nominal, "gpus": kind.gpus if usable else None}

    def _estimate(self, kind: InstanceType) -> Size:
        """Return the allocatable of a type that does not run here, on the low side of what the nodes suggest."""
        listed = _size(kind)
        size = {resource: listed[resource] - self._reserve(resource, listed[resource]) for resource in _RESERVED}
        # The root disk, the pod limit and the attachment limit are set for a cluster more than for a type.
        size |= self._as_configured
        if "pods" in listed:
            size["pods"] = min([listed["pods"], *self._pod_caps])
        return {resource: max(0, amount) for resource, amount in size.items()}

    def _reserve(self, resource: str, listed: int) -> int:
        """What the system keeps grows with a node, but has a floor."""
        pairs = [(whole, size.get(resource, 0)) for whole, size in self._beside_list(resource)]
        shares = (Fraction(whole - left, whole) for whole, left in pairs)
        floor = min((whole - left for whole, left in pairs), default=0)
        return max(0, floor, math.ceil(max(shares, default=0) * listed))

    def _beside_list(self, resource: str) -> list[tuple[int, Size]]:
        """Return, for each running type of which the list gives a resource, that amount and the measured size."""
        listed = ((_size(self.prices.types[name]).get(resource), size) for name, size in self._measured.items())
        return [(whole, size) for whole, size in listed if whole]

    @cached_property
    def _pod_caps(self) -> list[int]:
        """The pod limits that are lower than the list has them, and so were set by hand."""
        return [size["pods"] for most, size in self._beside_list("pods") if size["pods"] < most]

    @cached_property
    def _as_configured(self) -> Size:
        least: Size = {}
        for machine in self._machines:
            for resource, amount in _size(machine).items():
                if amount and (resource in ("disk", "pods") or resource.startswith(ATTACHED)):
                    least[resource] = min(amount, least.get(resource, amount))
        return least


def _family(name: str) -> str:
    return name if "metal" in name else family_of(name, None)


def _priced(sold: Mapping[str | None, dict[str, Any]]) -> dict[str, Any]:
    first = next(iter(sold.values()))
    return first if all(sale == first for sale in sold.values()) else {"zone_prices": sold}
