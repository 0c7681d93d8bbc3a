"""ByteDance's cluster M3, as it runs."""

import math

from benchmarks.fleets.packings import Document
from benchmarks.public.files import Downloads

# The data set gives sizes as shares of the cluster. They are rounded so that what runs still fits.
_UNITS_PER_CLUSTER = 1e7
_TRAFFIC_PLACES = 9


def m3(files: Downloads) -> Document:
    """Consolidate the cluster, in the fewest moves."""
    source = files.json("M3.json")
    machines, workloads = [], []
    machine_of: dict[str, str] = {}
    for number, machine in enumerate(source["MachineList"]):
        cpu, memory = (math.ceil(machine[size] * _UNITS_PER_CLUSTER) for size in ("TotalCPU", "TotalMem"))
        machines.append({"name": f"m{number}", "allocatable": {"cpu_millis": cpu, "memory_mb": memory}})
        machine_of |= dict.fromkeys(machine["InitialDeployingContainers"], f"m{number}")
    for service in source["ServiceList"]:
        cpu, memory = (math.floor(service[size] * _UNITS_PER_CLUSTER) for size in ("RequestCPU", "RequestMem"))
        running = [machine_of[container] for container in service["ContainerList"]]
        workloads.append(
            {"name": service["Service"], "replicas": len(running), "running": running, "max_per_machine": "any"}
            | {"requests": {"cpu_millis": cpu, "memory_mb": memory}}
        )
    return {"policy": {"goals": ["machines", "moves"]}, "machines": machines, "workloads": workloads}


def m3_traffic(files: Downloads) -> Document:
    """Keep the cluster's traffic within machines. The flows add up to 1."""
    traffic = [
        {"between": [flow["Service1"], flow["Service2"]], "amount": round(flow["Traffic"], _TRAFFIC_PLACES)}
        for flow in files.json("M3.json")["TrafficList"]
    ]
    return m3(files) | {"policy": {"goals": ["traffic", "risk"]}, "traffic": traffic}
