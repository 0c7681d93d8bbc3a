"""A running fleet under many rules at once, 60% full, as a scheduler that spreads would leave it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from benchmarks.fleets.packings import Document

ZONES = ["us-east-1a", "us-east-1b", "us-east-1c"]
_SEED = 1
_FREE_SHARE = 0.4
_MIB_PER_GIB, _MILLIS_PER_CPU = 1024, 1000
_AGENT_MILLIS, _AGENT_MIB = 100, 256
# A value that repeats is drawn more often.
_MILLIS = (100, 250, 250, 500, 500, 1000, 1000, 1500, 2000, 4000)
_GIB_PER_CPU = (1, 2, 2, 4, 4, 8)
_REPLICAS = (1, 1, 2, 2, 3, 3, 3, 5, 6, 9, 12)
# One draw from 0 to 1 picks a workload's rule: the first whose limit it is under.
_NEEDS_SSD, _IS_DEDICATED, _IS_INGRESS, _HAS_RIVAL = 0.12, 0.20, 0.22, 0.35
_MACHINES_PER_SSD, _MACHINES_PER_INGRESS, _MACHINES_PER_DRAINED = 4, 8, 10
_MACHINES_PER_DEDICATED, _FIRST_DEDICATED = 10, 7


class _Hardware(NamedTuple):
    cpus: int
    gib: int
    price: float


_HARDWARE = (
    _Hardware(8, 32, 0.384),
    _Hardware(16, 32, 0.68),
    _Hardware(16, 64, 0.768),
    _Hardware(16, 128, 1.008),
    _Hardware(32, 128, 1.536),
    _Hardware(64, 256, 3.072),
)


@dataclass
class _Node:
    """A machine, and what is free on it."""

    number: int
    hardware: _Hardware

    def __post_init__(self) -> None:
        self.name = f"m{self.number}"
        self.zone = self.number % len(ZONES)
        self.has_ssd = self.number % _MACHINES_PER_SSD == 0
        self.is_dedicated = self.number % _MACHINES_PER_DEDICATED == _FIRST_DEDICATED
        self.millis = self.hardware.cpus * _MILLIS_PER_CPU - _AGENT_MILLIS
        self.mib = self.hardware.gib * _MIB_PER_GIB - _AGENT_MIB

    def document(self) -> Document:
        """Return it as a fleet declares it."""
        return {
            "name": self.name,
            "zone": ZONES[self.zone],
            "price": self.hardware.price,
            "allocatable": {"cpu": self.hardware.cpus, "memory_mb": self.hardware.gib * _MIB_PER_GIB},
            "mesh_tags": ["ssd"] if self.has_ssd else [],
            "taints": ["dedicated"] if self.is_dedicated else [],
        }


class _Cluster:
    """Draws workloads, and runs each replica on the emptiest machine of its zone."""

    def __init__(self, random: Random, machines: int) -> None:
        self._random = random
        self.nodes = [_Node(number, random.choice(_HARDWARE)) for number in range(machines)]
        self.workloads: list[Document] = []
        self._with_ingress: set[str] = set()

    @property
    def free_millis(self) -> int:
        """The CPU that no replica takes."""
        return sum(node.millis for node in self.nodes)

    def _ordinary_but(self, taken: Collection[str]) -> list[_Node]:
        return [node for node in self.nodes if not node.is_dedicated and node.name not in taken]

    def _draw_rule(self) -> tuple[Document, list[_Node]]:
        """Return a rule or none, and the machines that it leaves."""
        draw = self._random.random()
        if draw < _NEEDS_SSD:
            return {"required": {"mesh_tags": ["ssd"]}}, [node for node in self._ordinary_but(()) if node.has_ssd]
        if draw < _IS_DEDICATED:
            required = {"requires_taint": "dedicated", "tolerates": ["dedicated"]}
            return {"required": required}, [node for node in self.nodes if node.is_dedicated]
        if draw < _IS_INGRESS and len(self._with_ingress) < len(self.nodes) // _MACHINES_PER_INGRESS:
            return {"host_ports": ["tcp/443"]}, self._ordinary_but(self._with_ingress)
        if draw < _HAS_RIVAL and self.workloads:
            rival = self._random.choice(self.workloads)
            return {"separate_from": [rival["name"]]}, self._ordinary_but(set(rival["running"]))
        return {}, self._ordinary_but(())

    def try_one_more(self) -> None:
        """Draw a workload, and keep it if every replica finds a machine with twice the room that it needs."""
        number, millis = len(self.workloads) + 1, self._random.choice(_MILLIS)
        mib = millis * self._random.choice(_GIB_PER_CPU) * _MIB_PER_GIB // _MILLIS_PER_CPU
        rule, allowed = self._draw_rule()
        replicas = self._random.choice(_REPLICAS)
        roomy = [node for node in allowed if node.millis >= 2 * millis and node.mib >= 2 * mib]
        roomy.sort(key=lambda node: -node.millis / node.hardware.cpus)
        hosts: list[_Node] = []
        for zone, wanted in Counter((number + replica) % len(ZONES) for replica in range(replicas)).items():
            hosts += [node for node in roomy if node.zone == zone][:wanted]
        if len(hosts) < replicas:
            return
        for node in hosts:
            node.millis -= millis
            node.mib -= mib
        running = [node.name for node in hosts]
        if "host_ports" in rule:
            self._with_ingress.update(running)
        workload = {"name": f"w{number}", "replicas": replicas, "requests": {"cpu_millis": millis, "memory_mb": mib}}
        self.workloads.append(workload | rule | {"running": running, "spread": [{"over": "zone", "max_skew": 1}]})


def _filled(random: Random, machines: int) -> Document:
    cluster = _Cluster(random, machines)
    left_free = _FREE_SHARE * cluster.free_millis
    while cluster.free_millis > left_free:
        cluster.try_one_more()
    agent = {
        "name": "agent",
        "replicas": "every",
        "requests": {"cpu_millis": _AGENT_MILLIS, "memory_mb": _AGENT_MIB},
        "required": {"tolerates": ["dedicated", "draining"]},
        "host_ports": ["tcp/9100"],
    }
    return {
        "taints": {"dedicated": "repels", "draining": "repels"},
        "machines": [node.document() for node in cluster.nodes],
        "workloads": [agent, *cluster.workloads],
    }


def mixed(machines: int) -> Document:
    """Consolidate: the least cost, and then the fewest moves."""
    return _filled(Random(_SEED), machines) | {"policy": {"goals": ["cost", "moves"]}}


def surviving(machines: int) -> Document:
    """Consolidate, but so that the loss of any one machine is survived."""
    fleet = mixed(machines)
    fleet["policy"]["survive"] = "machine"
    return fleet


def draining(machines: int) -> Document:
    """Empty a random tenth of the machines in the fewest moves."""
    random = Random(_SEED)
    fleet = _filled(random, machines)
    for machine in random.sample(fleet["machines"], machines // _MACHINES_PER_DRAINED):
        machine["taints"].append("draining")
    return fleet | {"policy": {"goals": ["moves"]}}
