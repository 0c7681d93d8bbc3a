"""The least that an executor must be allowed to do, and whether it is."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from fleetplan.importers.kubernetes.client import Api
from fleetplan.operations.execute.kubernetes import lease
from fleetplan_models.words import listed

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class Permission(NamedTuple):
    """Verbs on a resource: in the whole cluster, in the namespaces whose pods move, or where the Lease lies."""

    group: str
    resource: str
    verbs: tuple[str, ...]
    scope: Literal["cluster", "moved", "lease"]


PERMISSIONS = (
    Permission("", "nodes", ("get", "list", "patch"), "cluster"),
    Permission("", "pods", ("list",), "cluster"),
    Permission("", "persistentvolumes", ("get",), "cluster"),
    Permission("policy", "poddisruptionbudgets", ("list",), "cluster"),
    Permission("", "pods", ("get", "create", "patch", "delete"), "moved"),
    Permission("", "pods/eviction", ("create",), "moved"),
    Permission("", "persistentvolumeclaims", ("get",), "moved"),
    Permission("apps", "replicasets", ("list",), "moved"),
    Permission("apps", "statefulsets", ("list",), "moved"),
    Permission(lease.GROUP, "leases", ("get", "create", "patch", "delete"), "lease"),
)


def _allowed(api: Api, permission: Permission, verb: str, namespace: str = "") -> bool:
    resource, _, subresource = permission.resource.partition("/")
    asked = {"group": permission.group, "resource": resource, "subresource": subresource, "verb": verb}
    if permission.scope == "lease" and verb != "create":
        asked["name"] = lease.NAME
    review = api.send("POST", _REVIEWS, {"spec": {"resourceAttributes": asked | {"namespace": namespace}}})
    return bool(review["status"]["allowed"])


def missing_permissions(api: Api, namespaces: Collection[str]) -> Iterator[str]:
    """Name each permission that the context lacks, given the namespaces whose pods move."""
    scopes = {"moved": sorted(namespaces), "lease": [lease.NAMESPACE]}
    for permission in PERMISSIONS:
        for verb in permission.verbs:
            if _allowed(api, permission, verb):
                continue
            lack = f"this context may not {verb} {permission.resource}"
            if permission.scope == "cluster":
                yield f"{lack} across the cluster"
            elif denied := [each for each in scopes[permission.scope] if not _allowed(api, permission, verb, each)]:
                yield f"{lack} in namespace {listed(denied)}"
