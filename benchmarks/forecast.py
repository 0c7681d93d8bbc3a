"""`python -m benchmarks.forecast`: a year of a running cloud fleet, with commitments to size."""

import json
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.arguments import count, exit_status, seconds
from benchmarks.fleets.packings import FAMILIES, ZONES, Document, hardware
from benchmarks.fleets.services import running_on
from benchmarks.table import markdown
from benchmarks.timing import FLEETPLAN, run_command
from fleetplan_models.forecast import Forecast

WANTED_GAP = 0.02
_FULLNESS = 0.8
_SERVICES = ("shop", "search", "office")
_RESERVED = "general-32"
_RESERVED_PRICE_SHARE = 0.62

YEAR: Document = {
    "months": 12,
    "growth": [{"service": "shop", "per_month": 0.04}, {"service": "search", "per_month": 0.01}],
    "profiles": [
        {"name": "day", "hours": 16},
        {"name": "night", "hours": 8, "edits": [{"scale_replicas": {"service": "shop", "by": 0.4}}]},
    ],
    "events": [{"name": "sale", "month": 11, "hours": 96, "edits": [{"scale_replicas": {"service": "shop", "by": 2}}]}],
}


def cloud_fleet(random: Random, machines: int) -> Document:
    """Return rented machines that run three services, with a reservation and a spend that may be committed to."""
    sizes = {
        f"{family}-{cpus}": hardware(family, cpus, random.uniform(0.95, 1.15))
        for family in FAMILIES
        for cpus in (8, 16, 32)
    }
    rented = [
        {
            "name": f"m{number}",
            "zone": ZONES[number % len(ZONES)],
            "instance_type": kind,
            "mesh_tags": [],
            **sizes[kind],
        }
        for number, kind in enumerate(random.choices([*sizes], k=machines))
    ]
    fleet = running_on(random, rented, _FULLNESS, ssd_share=0)
    for workload in fleet["workloads"]:
        if workload["replicas"] != "every":
            workload["service"] = random.choice(_SERVICES)
    price = round(_RESERVED_PRICE_SHARE * sizes[_RESERVED]["price"], 4)
    return fleet | {
        "services": {name: {} for name in _SERVICES},
        "instance_types": [
            {"name": name, "provider": "nimbus", "zones": ZONES, **size} for name, size in sizes.items()
        ],
        "machines": [{key: machine[key] for key in ("name", "zone", "instance_type")} for machine in rented],
        "commitments": [
            {"instance_type": _RESERVED, "count": {"min": 0, "max": machines // 4}, "price": price},
            {"provider": "nimbus", "spend": {"min": 0, "max": 2 * machines}, "discount": 0.28},
        ],
    }


def write_year(folder: Path, machines: int, seed: int) -> Path:
    """Write a fleet and its forecast file, and return the latter."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "fleet.json").write_text(json.dumps(cloud_fleet(Random(seed), machines)), encoding="utf-8")
    (folder / "year.json").write_text(json.dumps(YEAR | {"fleet": "fleet.json"}), encoding="utf-8")
    return folder / "year.json"


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 1 unless the forecast ends within its time limit, and near enough to its bound."""
    parser = ArgumentParser(prog="python -m benchmarks.forecast", description="Time the forecast of a year.")
    parser.add_argument("--machines", type=count, default=200, help="of the generated fleet; default: 200")
    parser.add_argument("--seconds", type=seconds, default=120, help="the time limit; default: 120")
    parser.add_argument("--seed", type=int, default=0, help="of the generated fleet")
    options = parser.parse_args(arguments)
    with TemporaryDirectory() as folder:
        year = write_year(Path(folder), options.machines, options.seed)
        run = run_command(*FLEETPLAN, "forecast", year, "--json", "--time-limit", options.seconds)
    if run.status:
        print(f"the forecast failed: {run.complaint}", file=sys.stderr)
        return 1
    found = Forecast.model_validate_json(run.stdout)
    row = {
        "Machines": options.machines,
        "Limit, s": options.seconds,
        "Took, s": f"{run.seconds:.1f}",
        "Peak MiB": round(run.peak_mib),
        "No commitment": f"{found.uncommitted_total:,.0f}",
        "Total": f"{found.total:,.0f}",
        "Bound": "none" if found.bound is None else f"{found.bound:,.0f}",
        "Gap": "" if found.gap is None else f"{found.gap:.2%}",
    }
    print(markdown(list(row), [list(row.values())]))
    return int(run.seconds > options.seconds or found.gap is None or found.gap > WANTED_GAP)


if __name__ == "__main__":
    sys.exit(exit_status(main))
