"""The labels that follow from a node's instance type."""

import math
import re
from collections.abc import Mapping

from fleetplan.importers.kubernetes.labels import ARCH, INSTANCE_TYPE
from fleetplan_models.base import matches
from fleetplan_models.machine import InstanceType
from fleetplan_models.quantities import WHOLE_CPU, amounts

_EC2 = ("karpenter.k8s.aws/instance-", "eks.amazonaws.com/instance-")
_AZURE = "karpenter.azure.com/sku-"
# Only nodes that Karpenter launches have these.
LAUNCHED = (*_EC2, _AZURE)
HARDWARE = (*ARCH, *INSTANCE_TYPE, *LAUNCHED, "nvidia.com/", "amd.com/", "feature.node.kubernetes.io/")
# The same for every size of a family that is not bare metal.
BY_FAMILY = tuple(prefix + fact for prefix in _EC2 for fact in ("hypervisor", "cpu-manufacturer"))
_NAMING = (*INSTANCE_TYPE, *(prefix + fact for prefix in LAUNCHED for fact in ("name", "family", "category")))
_EC2_NAME = re.compile(r"(?P<family>(?P<category>[a-z]+)(?:-\d+tb)?(?P<generation>\d+)[^.]*)\.(?P<size>.+)")
_AZURE_NAME = re.compile(r"(?P<name>Standard_(?P<family>[A-Z]).*?(?:_v(?P<version>\d+))?)")
_AMD_GPU = re.compile(r"radeon|instinct|\bmi\d", re.IGNORECASE)
_OTHER_ACCELERATOR = re.compile(r"gaudi|inferentia|trainium", re.IGNORECASE)
# Their vCPUs are a share that runs out, so they are no cheaper form of the others.
_BURSTABLE = ("t[0-9]*.*", "Standard_B*", "e2-micro", "e2-small", "e2-medium", "f1-micro", "g1-small")


def gpu_maker(model: str | None) -> str | None:
    """Return `nvidia` or `amd` for a price list's name of an accelerator, and None for any other maker."""
    if _OTHER_ACCELERATOR.search(model or ""):
        return None
    return "amd" if _AMD_GPU.search(model or "") else "nvidia"


def type_labels(kind: InstanceType) -> dict[str, str | None]:
    """Return the labels that a type's name and size tell. None stands for one that its nodes do not have."""
    labels: dict[str, str | None] = dict.fromkeys(INSTANCE_TYPE, kind.name)
    if kind.arch:
        labels |= dict.fromkeys(ARCH, kind.arch)
    size = amounts(kind.allocatable or {}, math.floor) | amounts(kind.nominal, math.floor)
    gpus = kind.gpus if kind.gpus and kind.gpus.count else None
    facts = {
        "cpu": str(size.get("cpu", 0) // WHOLE_CPU),
        "memory": str(size.get("memory", 0)),
        "gpu-count": str(gpus.count) if gpus else None,
        "gpu-name": gpus.model.lower() if gpus and gpus.model else None,
        "gpu-manufacturer": gpu_maker(gpus.model) if gpus else None,
    }
    for pattern, prefixes in ((_EC2_NAME, _EC2), (_AZURE_NAME, (_AZURE,))):
        if parts := pattern.fullmatch(kind.name):
            told = facts | parts.groupdict(default="1")
            labels |= {prefix + fact: value for prefix in prefixes for fact, value in told.items()}
    return labels


def is_burstable(name: str) -> bool:
    return matches(name, _BURSTABLE)


def is_named(labels: Mapping[str, str | None], asked: Mapping[str, set[str]]) -> bool:
    """Whether a type is asked for by its name, family or category.

    Args:
        labels: The type's labels.
        asked: The values that some selector lists, by label.
    """
    return any(labels.get(key) in asked.get(key, ()) for key in _NAMING)
