"""`python -m conformance`: exit 0 if imports agree with Kubernetes, 1 if not, 2 if its programs cannot run."""

import json
import sys
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from tempfile import mkdtemp

from conformance.client import ControlPlaneError, Object
from conformance.comparison import PODS_PER_CLUSTER, Comparison, compare_random_cluster
from conformance.conda import InstallError
from conformance.control_plane import VERSION, install
from conformance.differences import DIFFERENCES
from conformance.evictions import compare_evictions
from conformance.oracle import Oracle, oracle


def _saved(objects: list[Object]) -> Path:
    file = Path(mkdtemp(prefix="conformance-"), "cluster.json")
    file.write_text(json.dumps(objects, indent=1))
    return file


def _report(title: str, comparison: Comparison) -> None:
    file = _saved(comparison.objects)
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


def _eviction_failures(seeds: range) -> int:
    evictions = list(compare_evictions(seeds))
    failed = {each.seed: each for each in reversed(evictions) if not each.agrees}
    for seed, each in sorted(failed.items()):
        answers = f"the API {'allows' if each.allowed else 'refuses'} it; the fleet objects: {each.objections or 'no'}"
        print(f"FAILED budget seed {seed}, evicting {', then '.join(each.pods)}: {answers}")
        print(f"  the objects are in {_saved(each.objects)}")
    print(f"{len(seeds) - len(failed):,} of {len(seeds):,} budget cases agree with the eviction API {VERSION}")
    print(f"{sum(each.allowed for each in evictions):,} of their {len(evictions):,} evictions are allowed")
    return len(failed)


def main() -> int:
    parser = ArgumentParser(prog="python -m conformance", description="Compare imports with a real control plane.")
    parser.add_argument("--clusters", type=int, default=300, help=f"random clusters, of {PODS_PER_CLUSTER} pods each")
    parser.add_argument("--budgets", type=int, default=200, help="random namespaces with disruption budgets")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first cluster, and of the first namespace")
    options = parser.parse_args()
    if min(options.clusters, options.budgets) < 0 or not (options.clusters or options.budgets):
        parser.error("--clusters and --budgets cannot be negative, or both 0")
    failures = 0
    try:
        install()
        if options.clusters:
            with oracle() as scheduler:
                failures += _random_failures(scheduler, range(options.seed, options.seed + options.clusters))
                failures += _difference_failures(scheduler)
        if options.budgets:
            failures += _eviction_failures(range(options.seed, options.seed + options.budgets))
    except (ControlPlaneError, InstallError) as error:
        print(error, file=sys.stderr)
        return 2
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
