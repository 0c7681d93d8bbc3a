"""Alibaba's Tianchi applications: on equal machines with their separations, or on whatever EC2 sells."""

import re
from collections.abc import Iterator

from benchmarks.fleets.mixed import ZONES
from benchmarks.fleets.packings import Document
from benchmarks.public.files import Downloads
from benchmarks.public.packing import MIB_PER_GIB

_MACHINE = {"name": "m", "count": 7000, "allocatable": {"cpu": 64, "memory": "128Gi"}}
_EC2_APPLICATIONS = 500
_AGENT = {"name": "agent", "replicas": "every", "requests": {"cpu": "200m", "memory": "512Mi", "pods": 1}}
_BURSTABLE = re.compile(r"t\d")


def _applications(files: Downloads) -> list[dict[str, str]]:
    return files.table("TClab_dataset_2D.csv", separator="\t")


def _workload(application: dict[str, str]) -> Document:
    requests = {"cpu": int(application["core"]), "memory_mb": int(application["memory"]) * MIB_PER_GIB}
    return {"name": f"app{application['app_id']}", "replicas": int(application["nb_instances"]), "requests": requests}


def lra(files: Downloads) -> Document:
    """Use the fewest machines under the applications' anti-affinity."""
    workloads = []
    for application in _applications(files):
        pairs = re.findall(r"\((\d+), *(\d+)\)", application["inter_aff"])
        separations = [{"workload": f"app{other}", "allow": int(allowed)} for other, allowed in pairs]
        workloads.append(_workload(application) | {"max_per_machine": "any", "separate_from": separations})
    return {"policy": {"goals": ["machines"]}, "machines": [_MACHINE], "workloads": workloads}


def _instance_types(files: Downloads) -> Iterator[Document]:
    """Join Karpenter's reference page, with two Markdown tables for each type, to its generated price list."""
    price_list = files.text("zz_generated.pricing_aws.go").partition('"us-east-1": {')[2].partition("}")[0]
    prices = dict(re.findall(r'"([^"]+)": ([\d.]+)', price_list))
    for name, tables in re.findall(r"### `(.+?)`(.*?)(?=### `|\Z)", files.text("instance-types.md"), re.DOTALL):
        cells = dict(re.findall(r"^ *\|([^|\n]+)\|([^|\n]*)\|", tables, re.MULTILINE))
        if name not in prices or _BURSTABLE.match(name) or not cells["cpu"].endswith("m"):
            continue
        cpus, mib = (int(cells[f"karpenter.k8s.aws/instance-{size}"]) for size in ("cpu", "memory"))
        yield {
            "name": name,
            "provider": "aws",
            "zones": ZONES,
            "arch": cells["kubernetes.io/arch"],
            "price": float(prices[name]),
            "nominal": {"cpu": cpus, "memory_mb": mib},
            "allocatable": {"cpu": cells["cpu"], "memory": cells["memory"], "pods": int(cells["pods"])},
        }


def ec2(files: Downloads) -> Document:
    """Buy the cheapest machines for the first applications, each spread over three zones."""
    workloads = list(map(_workload, _applications(files)[:_EC2_APPLICATIONS]))
    for workload in workloads:
        workload["requests"]["pods"] = 1
        workload["spread"] = [{"over": "zone", "max_skew": 1}]
    return {
        "defaults": {"constraints": "arch=amd64"},
        "policy": {"goals": ["cost"]},
        "instance_types": list(_instance_types(files)),
        "workloads": [*workloads, _AGENT],
    }
