"""The real kube-scheduler. Every pod is waiting before it starts, so only its own work is timed."""

import time
from collections.abc import Sequence
from threading import Timer

import numpy as np

from benchmarks.peers.base import Answer, Missing, Skipped
from benchmarks.peers.greedy import kept, largest_first, most_valuable_first
from benchmarks.peers.kube_objects import KubeObjects
from benchmarks.peers.statement import Statement, require_only
from conformance.client import Client, Object, refusal
from conformance.control_plane import QPS, control_plane, installed
from fleetplan.problem.problem import Problem

_PODS = "/api/v1/namespaces/default/pods"
_WAITING = f"{_PODS}?fieldSelector=spec.nodeName%3D"
_POLL_SECONDS = 0.25
# Its longest wait before it tries a refused pod again.
_BACKOFF_SECONDS = 10


def _profile(resources: Sequence[str], packing: bool) -> Object:
    scored = [{"name": name, "weight": 1} for name in resources or ["cpu"]]
    strategy = {"type": "MostAllocated" if packing else "LeastAllocated", "resources": scored}
    profile: Object = {"pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": strategy}}]}
    if packing:
        # It favours empty nodes, which works against packing.
        profile["plugins"] = {"multiPoint": {"disabled": [{"name": "NodeResourcesBalancedAllocation"}]}}
    return profile


def _queue(stated: Statement) -> list[tuple[int, int | None]]:
    """List the replicas that stay, with their machines; then those needed, largest first; then the optional ones."""
    problem = stated.problem
    ledger = kept(problem, np.full(problem.declared, stated.goals[0] == "moves"))
    staying = [
        (each, machine)
        for each in stated.workloads
        for machine, n in ledger.machines_of[each].items()
        for _ in range(n)
    ]
    have = np.maximum(problem.low, ledger.totals)
    waiting = [each for each in largest_first(problem) for _ in range(problem.low[each] - ledger.totals[each])]
    if "replicas" in stated.goals:
        waiting += [each for each in most_valuable_first(problem) for _ in range(problem.high[each] - have[each])]
    return [*staying, *((each, None) for each in waiting)]


def _wait(client: Client, answer: Answer, seconds: float, last: str) -> float:
    """Return when its last pod was bound or refused, or when time ran out."""
    refused, changed = -1, 0.0
    while answer.now < seconds:
        time.sleep(_POLL_SECONDS)
        # Listing pods would take time from the scheduler, so that waits until it has reached the last one.
        if (pod := client.request("GET", f"{_PODS}/{last}"))["spec"].get("nodeName") or refusal(pod):
            asked = answer.now
            waiting = client.request("GET", _WAITING)["items"]
            if len(waiting) != refused or not all(map(refusal, waiting)):
                refused, changed = len(waiting), asked
            if not waiting or answer.now > changed + _BACKOFF_SECONDS:
                return min(changed, seconds)
    return seconds


def _schedule(problem: Problem, seconds: float, packing: bool) -> Answer:
    require_only(problem, "`colocate_with`", "optional replicas", "a spread over several workloads")
    stated = Statement(problem, np.arange(problem.declared))
    objects, queue = KubeObjects(stated, packing=packing), _queue(stated)
    waiting = len([workload for workload, machine in queue if machine is None])
    if waiting > QPS * seconds:
        raise Skipped(f"at {QPS:,} requests a second it cannot bind {waiting:,} pods in time")
    if not installed():
        raise Missing("kube-scheduler")
    with control_plane() as plane:
        for machine in range(len(stated.candidates)):
            plane.client.create(objects.node(machine))
        # It queues the pods that it finds in the order of their names.
        for number, (workload, home) in enumerate(queue):
            plane.client.create(objects.pod(f"p{number:07}", workload, home))
        answer = Answer(problem)
        with plane.scheduler(profiles=[_profile(objects.resources[: stated.resources], packing)]) as scheduler:
            # A slow answer from the API server must not buy the scheduler more time.
            stopper = Timer(seconds, scheduler.kill)
            stopper.daemon = True
            stopper.start()
            took = _wait(plane.client, answer, seconds, f"p{len(queue) - 1:07}") if waiting else 0
            stopper.cancel()
        pods = plane.client.request("GET", _PODS)["items"]
    bound = [pod for pod in pods if pod["spec"].get("nodeName")]
    workloads = [int(pod["metadata"]["labels"]["workload"][1:]) for pod in bound]
    answer.offer(stated.layout_of_pairs(workloads, [int(pod["spec"]["nodeName"][1:]) for pod in bound]))
    answer.seconds, answer.progress = took, [(took, value) for _, value in answer.progress]
    if left := len(pods) - len(bound):
        refused = len([pod for pod in pods if not pod["spec"].get("nodeName") and refusal(pod)])
        answer.note = f"of {waiting:,} pods it refused {refused:,}, and had no time for {left - refused:,}"
    return answer


def spreading(problem: Problem, seconds: float, seed: int) -> Answer:
    return _schedule(problem, seconds, packing=False)


def packing(problem: Problem, seconds: float, seed: int) -> Answer:
    return _schedule(problem, seconds, packing=True)
