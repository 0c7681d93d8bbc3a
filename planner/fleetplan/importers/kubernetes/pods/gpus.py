"""Keep pods to the GPUs that they are known to work on. A request counts devices, and says nothing of their memory."""

import re

from fleetplan.importers.kubernetes.labels import INSTANCE_TYPE
from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.nodes.offers import node_keys
from fleetplan.importers.kubernetes.pods.groups import Group
from fleetplan_models.selectors import Expression
from fleetplan_models.workload import Required

# A pod that selects one of these labels has said for itself which devices will do.
_CHOOSES_DEVICES = re.compile(r"gpu[.-](product|name|memory|family)|accelerator|instance-(type|family)")


def on_known_gpus(required: Required, group: Group, machines: Machines) -> Required:
    """Narrow what running GPU pods require to their nodes' GPU models or, where none is labelled, their types."""
    nodes = [machines.nodes[name] for name in group.nodes]
    if not nodes or "gpu" not in group.shape.requests:
        return required
    if any(_CHOOSES_DEVICES.search(key) for key, _ in node_keys(group.members[0].spec)):
        return required
    if all(node.gpu_model for node in nodes):
        return required.replace(gpu_models=tuple(sorted({str(node.gpu_model) for node in nodes})))
    if all(INSTANCE_TYPE[0] in node.labels for node in nodes):
        types = tuple(sorted({node.labels[INSTANCE_TYPE[0]] for node in nodes}))
        return required.replace(match=(*required.match, Expression(key=INSTANCE_TYPE[0], values=types)))
    return required
