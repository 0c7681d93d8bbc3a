"""One control plane for the whole rehearsal, emptied before each test."""

import json
import re
import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from conformance.control_plane import USER, ControlPlane, control_plane, install, kubeconfig
from conformance.rehearsal.admin import Admin
from conformance.rehearsal.cluster import NAMESPACE, Cluster
from conformance.rehearsal.desk import Desk
from conformance.rehearsal.kubelet import Kubelet
from conformance.rehearsal.relay import Relay

RBAC = "/apis/rbac.authorization.k8s.io/v1"
_MANUAL = Path(__file__).parents[2] / "docs" / "execute.md"
_CONTROLLERS = (
    *("deployment", "replicaset", "statefulset", "daemonset", "disruption"),
    *("persistentvolume-binder", "pvc-protection", "pv-protection"),
)


def _grant_documented_roles(plane: ControlPlane) -> None:
    """Give the user the roles of the manual, so that the rehearsal proves them enough."""
    blocks = re.findall(r"^```yaml\n(.*?)^```$", _MANUAL.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    for role in (role for block in blocks for role in YAML(typ="safe").load_all(block)):
        name, namespace = role["metadata"]["name"], role["metadata"].get("namespace")
        roles = f"{RBAC}/namespaces/{namespace}/role" if namespace else f"{RBAC}/clusterrole"
        binding = {"roleRef": {"kind": role["kind"], "name": name}, "subjects": [{"kind": "User", "name": USER}]}
        plane.client.request("POST", f"{roles}s", role)
        plane.client.request("POST", f"{roles}bindings", {"metadata": {"name": name}, **binding})


@pytest.fixture(scope="session")
def plane() -> Iterator[ControlPlane]:
    # A shell's background job ignores Ctrl-C, and the commands that it starts would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    install()
    with control_plane() as started, started.scheduler(), started.controllers(*_CONTROLLERS):
        started.client.create({"kind": "Namespace", "metadata": {"name": NAMESPACE}})
        _grant_documented_roles(started)
        yield started


@pytest.fixture(scope="session")
def kubelet(plane: ControlPlane) -> Kubelet:
    return Kubelet(plane)


@pytest.fixture
def cluster(plane: ControlPlane, kubelet: Kubelet) -> Iterator[Cluster]:
    with closing(Admin(plane)) as admin:
        empty = Cluster(admin, kubelet)
        empty.clear()
        yield empty


@pytest.fixture
def relay(plane: ControlPlane) -> Iterator[Relay]:
    with closing(Relay(plane.port)) as opened:
        yield opened


@pytest.fixture
def desk(plane: ControlPlane, cluster: Cluster, relay: Relay, tmp_path: Path) -> Iterator[Desk]:
    """Afterwards, no file and no output may hold the user's token."""
    file = plane.folder / "operator.json"
    file.write_text(json.dumps(kubeconfig(relay.port, plane.user_token)))
    with ExitStack() as stack:
        seat = Desk(cluster, tmp_path, file, stack)
        yield seat
        for output in seat.outputs:
            output.seek(0)
            assert plane.user_token.encode() not in output.read()
    assert not [path for path in tmp_path.rglob("*.*") if plane.user_token.encode() in path.read_bytes()]


@pytest.fixture
def shop(cluster: Cluster, desk: Desk) -> Desk:
    """Four Nodes, and a plan that empties two: by a copy for `web` and `cart`, and by an eviction for `db`."""
    for name in ("n1", "n2", "n3", "n4"):
        cluster.add_node(name)
    cluster.add_daemon()
    cluster.add_owner("deployments", "web", on=["n1", "n3", "n4"])
    cluster.add_owner("deployments", "cart", on=["n4"])
    cluster.add_owner("statefulsets", "db", on=["n1", "n2", "n3"])
    cluster.set_budget("web", maxUnavailable=1)
    cluster.set_budget("cart", minAvailable=1)
    cluster.set_budget("db", minAvailable=2)
    desk.write_plan(
        "start web n2, start cart n1",
        "stop web n3, stop cart n4, stop db n3",
        "start web n2, start db n2, release n3",
        "stop web n4",
        "release n4",
    )
    return desk
