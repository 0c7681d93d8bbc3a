"""Fleets that are running, about half full, under spreads, separations, tags and a daemon."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from random import Random

from benchmarks.fleets.packings import FAMILIES, ZONES, Document, hardware, replica_count, requests

_AGENT = {"cpu_millis": 200, "memory_mb": 300}
_FULLNESS = 0.5
_SSD_SHARE = 0.1
_TRIES = 30


class _Scatter:
    """Puts replicas on random machines, zone by zone, as years of small changes would."""

    def __init__(self, random: Random, machines: list[Document]) -> None:
        self._random = random
        self._free = {
            each["name"]: [1000 * each["allocatable"]["cpu"], each["allocatable"]["memory_mb"]] for each in machines
        }
        self._pools: dict[bool, dict[str, list[str]]] = {False: defaultdict(list), True: defaultdict(list)}
        for machine in machines:
            self._take(machine["name"], _AGENT)
            for ssd in (False, True) if machine["mesh_tags"] else (False,):
                self._pools[ssd][machine["zone"]].append(machine["name"])

    def _take(self, machine: str, asked: Document) -> None:
        self._free[machine][0] -= asked["cpu_millis"]
        self._free[machine][1] -= asked["memory_mb"]

    def place(self, wanted: int, asked: Document, ssd: bool, avoided: list[str]) -> Iterator[str]:
        """Yield a machine for each replica, until one finds none."""
        pools, taken = list(self._pools[ssd].values()), set(avoided)
        self._random.shuffle(pools)
        for replica in range(wanted):
            for machine in self._random.choices(pools[replica % len(pools)], k=_TRIES):
                cpu, memory = self._free[machine]
                if machine not in taken and cpu >= asked["cpu_millis"] and memory >= asked["memory_mb"]:
                    break
            else:
                return
            self._take(machine, asked)
            taken.add(machine)
            yield machine


def _machine(random: Random, number: int) -> Document:
    size = hardware(random.choice([*FAMILIES]), random.choice([16, 32, 32, 48]), random.uniform(1, 1.4))
    tags = ["ssd"] if number // len(ZONES) % 3 == 0 else []
    return {"name": f"m{number}", "zone": ZONES[number % len(ZONES)], "mesh_tags": tags, **size}


def services(random: Random, machines: int) -> Document:
    """Consolidate a running fleet: the least cost, then the fewest moves."""
    return running_on(random, [_machine(random, number) for number in range(machines)], _FULLNESS, _SSD_SHARE)


def running_on(random: Random, owned: list[Document], fullness: float, ssd_share: float) -> Document:
    """Return a fleet of these machines, with services that ask for about that share of their CPUs."""
    scatter, workloads, machines = _Scatter(random, owned), list[Document](), len(owned)
    wanted = fullness * 1000 * sum(machine["allocatable"]["cpu"] for machine in owned)
    for number in count():
        if wanted <= 0:
            break
        asked, ssd = requests(random, 4000), random.random() < ssd_share
        rival = random.choice(workloads) if workloads and random.random() < 0.15 else None
        replicas = replica_count(random, min(40, machines // 8))
        running = list(scatter.place(replicas, asked, ssd, rival["running"] if rival else []))
        wanted -= replicas * asked["cpu_millis"]
        if running:
            workload: Document = {"name": f"w{number}", "replicas": len(running), "requests": asked, "running": running}
            workload["spread"] = [{"over": "zone", "max_skew": 1}]
            workload |= {"required": {"mesh_tags": ["ssd"]}} if ssd else {}
            workloads.append(workload | ({"separate_from": [rival["name"]]} if rival else {}))
    agent = {"name": "agent", "replicas": "every", "requests": _AGENT}
    return {"policy": {"goals": ["cost", "moves"]}, "machines": owned, "workloads": [agent, *workloads]}


def drain(random: Random, machines: int) -> Document:
    """Empty a tenth of a running fleet's machines in the fewest moves."""
    fleet = services(random, machines)
    for machine in fleet["machines"][9::10]:
        machine["taints"] = ["draining"]
    return fleet | {"policy": {"goals": ["moves"]}, "taints": {"draining": "repels"}}
