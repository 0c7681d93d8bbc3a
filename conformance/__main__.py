"""`python -m conformance`: exit 0 if `explain` and kube-scheduler agree, 1 if not, 2 if the scheduler cannot run."""

import json
import sys
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from tempfile import mkdtemp

from conformance.client import ControlPlaneError
from conformance.comparison import PODS_PER_CLUSTER, Comparison, compare_random_cluster
from conformance.conda import InstallError
from conformance.control_plane import VERSION, install
from conformance.differences import DIFFERENCES
from conformance.oracle import Oracle, oracle


def _report(title: str, comparison: Comparison) -> None:
    file = Path(mkdtemp(prefix="conformance-"), "cluster.json")
    file.write_text(json.dumps(comparison.objects, indent=1))
    print(f"FAILED {title}: the scheduler takes {sorted(comparison.scheduler)}, explain {sorted(comparison.ours)}")
    for node in sorted(comparison.scheduler - comparison.ours):
        print(f"  {node} is blocked by {', '.join(sorted(comparison.blocking[node]))}")
    print(f"  the pod is the last object in {file}")


def _random_failures(scheduler: Oracle, seeds: range) -> int:
    cases = failures = pairs = feasible = 0
    sole_causes: Counter[str] = Counter()
    for seed in seeds:
        for comparison in compare_random_cluster(scheduler, seed):
            cases += 1
            pairs += len(comparison.blocking)
            feasible += len(comparison.scheduler)
            sole_causes.update(rule for rules in comparison.blocking.values() if len(rules) == 1 for rule in rules)
            if comparison.ours != comparison.scheduler:
                failures += 1
                _report(f"seed {seed}", comparison)
    print(f"{cases - failures:,} of {cases:,} pods in {len(seeds):,} clusters agree with kube-scheduler {VERSION}")
    print(f"{feasible:,} of {pairs:,} pod and node pairs are feasible")
    print("blocked by one rule alone: " + ", ".join(f"{rule} {count:,}" for rule, count in sole_causes.most_common()))
    return failures


def _difference_failures(scheduler: Oracle) -> int:
    failures = 0
    for difference in DIFFERENCES:
        comparison = difference.run(scheduler)
        if (comparison.scheduler, comparison.ours) != (set(difference.scheduler), set(difference.ours)):
            failures += 1
            _report(f"difference {difference.name!r}", comparison)
    print(f"{len(DIFFERENCES) - failures} of {len(DIFFERENCES)} deliberate differences are as documented")
    return failures


def main() -> int:
    parser = ArgumentParser(prog="python -m conformance", description="Compare explain with the real kube-scheduler.")
    parser.add_argument("--clusters", type=int, default=300, help=f"random clusters, of {PODS_PER_CLUSTER} pods each")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first cluster")
    options = parser.parse_args()
    if options.clusters < 1:
        parser.error("--clusters should be at least 1")
    try:
        install()
        with oracle() as scheduler:
            failures = _random_failures(scheduler, range(options.seed, options.seed + options.clusters))
            failures += _difference_failures(scheduler)
    except (ControlPlaneError, InstallError) as error:
        print(error, file=sys.stderr)
        return 2
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
