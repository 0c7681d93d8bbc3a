"""The operator: runs fleetplan as a user who has only the documented roles, and checks how the cluster ends."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from conformance.client import Object
from conformance.rehearsal.cluster import NAMESPACE, TYPES, Cluster, eventually
from conformance.rehearsal.kubelet import app_of

EXECUTE = ("execute", "fleet.toml", "plan.json", "--context", "local")
_LONGEST_RUN_SECONDS = 120


class Running(NamedTuple):
    """A command, and all that it prints."""

    process: subprocess.Popen[bytes]
    output: IO[bytes]

    def end(self, status: int = 0) -> str:
        """Wait for it to exit with this status, and return what it printed."""
        actual = self.process.wait(_LONGEST_RUN_SECONDS)
        self.output.seek(0)
        printed = self.output.read().decode()
        assert actual == status, printed
        return printed


class Desk:
    """A folder with a fleet and a plan, and a kubeconfig for the rehearsal's own cluster."""

    def __init__(self, cluster: Cluster, folder: Path, kubeconfig: Path, stack: ExitStack) -> None:
        self.cluster, self.folder, self._stack = cluster, folder, stack
        self._environment = os.environ | {"KUBECONFIG": str(kubeconfig)}
        self.plan: Object = {}
        self.outputs: list[IO[bytes]] = []
        self._generations: dict[str, int] = {}
        rows = "".join(f"{name},{cpu},{4 * cpu},{price}\n" for name, (cpu, price) in TYPES.items())
        (folder / "prices.csv").write_text(f"type,vcpu,memory_gib,price\n{rows}")

    def start(self, *words: str, folder: Path | None = None) -> Running:
        output = self._stack.enter_context(TemporaryFile())  # noqa: SIM115
        self.outputs.append(output)
        process = subprocess.Popen(
            [sys.executable, "-m", "fleetplan", *words],
            cwd=folder or self.folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return Running(process, output)

    def run(self, *words: str, status: int = 0) -> str:
        return self.start(*words).end(status)

    def begin(self, *flags: str) -> Running:
        return self.start(*EXECUTE, "--yes", "-vv", *flags)

    def execute(self, *flags: str, status: int = 0) -> str:
        return self.run(*EXECUTE, "--yes", *flags, status=status)

    def import_cluster(self, out: str = "fleet.toml") -> None:
        self.run("import", "kubernetes", "--context", "local", "--catalog", "prices.csv", "--out", out)
        self._generations = self.cluster.generations()
        self.cluster.kubelet.forget()

    def make_plan(self, command: str, *words: str) -> None:
        self.import_cluster()
        self.run(command, "fleet.toml", *words, "--time-limit", "20", "--out", "plan.json")
        self.plan = json.loads((self.folder / "plan.json").read_text())

    def write_plan(self, *waves: str) -> None:
        """Import, and save a plan of exactly these waves, each as in `start web n1, stop db n2, release n2`."""
        self.import_cluster()
        running: dict[str, list[str]] = {app: [] for app in self.cluster.replicas} | self._bound()
        placement = {f"{NAMESPACE}/{app}": nodes for app, nodes in running.items()}
        actions = [[_action(text) for text in wave.split(",")] for wave in waves]
        release = [action["machine"] for wave in actions for action in wave if action["action"] == "release"]
        for action in (action for wave in actions for action in wave if "workload" in action):
            nodes = placement[action["workload"]]
            (nodes.append if action["action"] == "start" else nodes.remove)(action["machine"])
        placement = {name: [node for node in nodes if node not in release] for name, nodes in placement.items()}
        self.plan = {"placement": placement, "release": release, "waves": actions}
        (self.folder / "plan.json").write_text(json.dumps(self.plan))

    def _bound(self) -> dict[str, list[str]]:
        bound: dict[str, list[str]] = {}
        for pod in self.cluster.kubelet.pods.values():
            if node := pod["spec"].get("nodeName"):
                bound.setdefault(app_of(pod), []).append(node)
        return bound

    def check_as_planned(self, real_names: Mapping[str, str] | None = None, cordoned: set[str] | None = None) -> None:
        """Assert that each pod is where the plan has it, that no owner was edited, and that nothing of ours is left."""
        cluster, names = self.cluster, real_names or {}
        planned = {
            app: sorted(
                names.get(node, node)
                for workload, nodes in self.plan["placement"].items()
                for node in nodes
                if workload.removeprefix(f"{NAMESPACE}/").startswith(app)
            )
            for app in cluster.replicas
        }
        eventually(
            lambda: not any("deletionTimestamp" in pod["metadata"] for pod in cluster.kubelet.pods.values()), "ends"
        )
        bound = self._bound()
        assert {app: sorted(bound.get(app, ())) for app in planned} == planned
        assert cluster.generations() == self._generations
        assert not cluster.copies() and not cluster.nodes_with("taints")
        assert cluster.nodes_with("unschedulable") == (set(self.plan["release"]) if cordoned is None else cordoned)


def _action(text: str) -> Object:
    action, *app, machine = text.split()
    return {"action": action, "machine": machine} | ({"workload": f"{NAMESPACE}/{app[0]}"} if app else {})
