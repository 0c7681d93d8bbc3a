"""Fleets in which nothing runs yet: OptaPlanner's cloud balancing, vector packings, and Alibaba's GPU trace."""

from pathlib import Path

from benchmarks.fleets.packings import Document
from benchmarks.public.files import Downloads
from fleetplan_models.quantities import WHOLE_GPU

MIB_PER_GIB = 1024
_PROCESSES_PER_COMPUTER = 3


def numbered(amounts: list[int]) -> dict[str, int]:
    """Name the resources of a data set that only numbers them."""
    return {f"r{number}": amount for number, amount in enumerate(amounts)}


def _cloud_size(cpus: int, gib: int, bandwidth: int) -> Document:
    return {"cpu": cpus, "memory_mb": gib * MIB_PER_GIB, "network": bandwidth}


def cloud(files: Downloads, computers: int) -> Document:
    """Choose the cheapest of some priced machines."""
    source = files.json(f"{computers}computers-{_PROCESSES_PER_COMPUTER * computers}processes.json")
    machines, workloads = [], []
    for computer in source["computerList"]:
        size = _cloud_size(computer["cpuPower"], computer["memory"], computer["networkBandwidth"])
        machines.append({"name": f"c{computer['id']}", "price": computer["cost"], "allocatable": size})
    for process in source["processList"]:
        size = _cloud_size(process["requiredCpuPower"], process["requiredMemory"], process["requiredNetworkBandwidth"])
        workloads.append({"name": f"p{process['id']}", "requests": size})
    return {"policy": {"goals": ["cost"]}, "machines": machines, "workloads": workloads}


def vector_packing(path: Path) -> Document:
    """Use the fewest bins. A .vbp file has the dimensions, the bin, the kinds of item, and each with its count."""
    dimensions, *numbers = map(int, path.read_text(encoding="utf-8").split())
    bin_size, items = numbers[:dimensions], numbers[dimensions + 1 :]
    workloads: list[Document] = []
    for start in range(0, len(items), dimensions + 1):
        *size, copies = items[start : start + dimensions + 1]
        name = f"i{len(workloads)}"
        workloads.append({"name": name, "replicas": copies, "requests": numbered(size), "max_per_machine": "any"})
    bins = {"name": "bin", "count": sum(each["replicas"] for each in workloads), "allocatable": numbered(bin_size)}
    return {"policy": {"goals": ["machines"]}, "machines": [bins], "workloads": workloads}


def _cpu_and_memory(row: dict[str, str]) -> Document:
    return {"cpu_millis": int(row["cpu_milli"]), "memory_mb": int(row["memory_mib"])}


def _gpu_nodes(files: Downloads) -> list[Document]:
    machines = []
    for node in files.table("openb_node_list_all_node.csv"):
        machine: Document = {"name": node["sn"], "allocatable": _cpu_and_memory(node)}
        if devices := int(node["gpu"]):
            machine["gpus"] = {"count": devices, "model": node["model"]}
        machines.append(machine)
    return machines


def _gpu_thousandths(pod: dict[str, str]) -> int:
    return int(pod["num_gpu"]) * int(pod["gpu_milli"])


def _gpu_pod(pod: dict[str, str]) -> Document:
    workload: Document = {"name": pod["name"], "requests": _cpu_and_memory(pod)}
    if thousandths := _gpu_thousandths(pod):
        workload["requests"]["gpu"] = thousandths / WHOLE_GPU
    if models := pod["gpu_spec"]:
        workload["required"] = {"gpu_models": sorted(set(models.split("|")))}
    return workload


def gpu_pack(files: Downloads, pod_list: str = "default") -> Document:
    """Put the running pods of one list on the fewest nodes."""
    running = [pod for pod in files.table(f"openb_pod_list_{pod_list}.csv") if pod["pod_phase"] == "Running"]
    return {"policy": {"goals": ["machines"]}, "machines": _gpu_nodes(files), "workloads": list(map(_gpu_pod, running))}


def gpu_fill(files: Downloads) -> Document:
    """Allocate the most GPU, with every pod optional."""
    workloads = [
        _gpu_pod(pod) | {"replicas": {"min": 0, "max": 1}, "value": max(1, _gpu_thousandths(pod))}
        for pod in files.table("openb_pod_list_default.csv")
    ]
    return {"policy": {"goals": ["replicas"]}, "machines": _gpu_nodes(files), "workloads": workloads}
