"""A real etcd, kube-apiserver, kube-scheduler and kube-controller-manager on loopback, with no kubelets."""

import json
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory

from conformance.client import HOST, Client, ControlPlaneError, Object
from conformance.conda import CACHE, create_environment

VERSION = "1.34"
PROGRAMS = CACHE / f"kubernetes-{VERSION}" / "bin"
QPS = 1000
# Someone who may do nothing until a role is bound to this name.
USER = "operator"
_START_SECONDS = 180


def installed() -> bool:
    programs = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "openssl")
    return all((PROGRAMS / program).exists() for program in programs)


def install() -> None:
    if not installed():
        create_environment(PROGRAMS.parent, f"kubernetes-server={VERSION}", "etcd", "openssl")


def _free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def _running(program: Path, flags: dict[str, object], folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    command = [str(program), *(f"--{flag}={value}" for flag, value in flags.items())]
    with (folder / f"{program.name}.log").open("wb") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=folder)
    try:
        yield process
    finally:
        # Their data is thrown away, so there is nothing to shut down gracefully.
        process.kill()
        process.wait()


def _etcd_flags(client_port: int, peer_port: int) -> dict[str, object]:
    clients, peers = f"http://{HOST}:{client_port}", f"http://{HOST}:{peer_port}"
    return {
        "data-dir": "etcd",
        "unsafe-no-fsync": "true",
        "listen-client-urls": clients,
        "advertise-client-urls": clients,
        "listen-peer-urls": peers,
        "initial-advertise-peer-urls": peers,
        "initial-cluster": f"default={peers}",
    }


def _server_flags(port: int, etcd_port: int) -> dict[str, object]:
    return {
        "etcd-servers": f"http://{HOST}:{etcd_port}",
        "bind-address": HOST,
        "advertise-address": HOST,
        "secure-port": port,
        "tls-cert-file": "server.crt",
        "tls-private-key-file": "server.key",
        "endpoint-reconciler-type": "none",
        "service-cluster-ip-range": "10.0.0.0/24",
        "token-auth-file": "tokens.csv",
        "authorization-mode": "RBAC",
        "anonymous-auth": "false",
        "service-account-issuer": f"https://{HOST}:{port}",
        "service-account-key-file": "server.key",
        "service-account-signing-key-file": "server.key",
        "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
    }


def kubeconfig(port: int, token: str) -> Object:
    """Return a kubeconfig with the one context `local`, to be saved in the control plane's folder."""
    server = {"server": f"https://{HOST}:{port}", "certificate-authority": "server.crt"}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "local", "cluster": server}],
        "users": [{"name": "local", "user": {"token": token}}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
        "current-context": "local",
    }


def _write_settings(folder: Path, port: int, token: str, user_token: str) -> None:
    make_key = f"req -x509 -newkey rsa:2048 -nodes -days 7 -keyout server.key -out server.crt -subj /CN={HOST}"
    command = [str(PROGRAMS / "openssl"), *make_key.split(), "-addext", f"subjectAltName=IP:{HOST}"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n{user_token},{USER},{USER}\n")
    (folder / "kubeconfig.json").write_text(json.dumps(kubeconfig(port, token)))


def _wait_for_server(client: Client, server: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            client.request("GET", "/readyz")
            client.request("GET", "/api/v1/namespaces/default")
            return
        except (OSError, HTTPException, ControlPlaneError):
            client.close()
            time.sleep(0.2)
    raise ControlPlaneError(f"kube-apiserver did not start:\n{log.read_text()[-2000:]}")


@dataclass(frozen=True)
class ControlPlane:
    """A running API server, and the folder that holds its credentials and logs."""

    client: Client
    folder: Path
    port: int
    token: str
    user_token: str

    def connect(self) -> Client:
        """Return one more administrator's connection, for another thread."""
        return Client(self.port, self.token, self.folder / "server.crt")

    def controllers(self, *names: str) -> AbstractContextManager[subprocess.Popen[bytes]]:
        """Run these controllers, such as `deployment` and `disruption`."""
        flags = {
            "kubeconfig": self.folder / "kubeconfig.json",
            "secure-port": 0,
            "bind-address": HOST,
            "leader-elect": "false",
            "kube-api-qps": QPS,
            "kube-api-burst": QPS,
            "controllers": ",".join(names),
        }
        return _running(PROGRAMS / "kube-controller-manager", flags, self.folder)

    def scheduler(self, **settings: object) -> AbstractContextManager[subprocess.Popen[bytes]]:
        """Run the scheduler, with these fields added to its configuration."""
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"kubeconfig": str(self.folder / "kubeconfig.json"), "qps": QPS, "burst": QPS},
            "percentageOfNodesToScore": 100,
        }
        (self.folder / "scheduler.json").write_text(json.dumps(config | settings))
        flags = {"secure-port": 0, "bind-address": HOST, "config": self.folder / "scheduler.json"}
        return _running(PROGRAMS / "kube-scheduler", flags, self.folder)


@contextmanager
def control_plane() -> Iterator[ControlPlane]:
    """Start an empty cluster with no scheduler yet, and stop it on the way out."""
    token, user_token = secrets.token_hex(24), secrets.token_hex(24)
    port, etcd_port, peer_port = _free_ports(3)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="control-plane-")))
        _write_settings(folder, port, token, user_token)
        stack.enter_context(_running(PROGRAMS / "etcd", _etcd_flags(etcd_port, peer_port), folder))
        server = stack.enter_context(_running(PROGRAMS / "kube-apiserver", _server_flags(port, etcd_port), folder))
        client = stack.enter_context(closing(Client(port, token, folder / "server.crt")))
        _wait_for_server(client, server, folder / "kube-apiserver.log")
        yield ControlPlane(client, folder, port, token, user_token)
