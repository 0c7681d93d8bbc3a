"""`python -m benchmarks.public`: write the fleets of docs/performance.md."""

import json
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from benchmarks.arguments import exit_status
from benchmarks.fleets import mixed
from benchmarks.fleets.packings import Document
from benchmarks.public import bytedance, packing, roadef, tianchi
from benchmarks.public.files import Downloads, MissingFile
from fleetplan_models.errors import InputError

_ROADEF_INSTANCES = ("a1_2", "a2_2", "a2_5", "b_1", "b_3")


def builders(files: Downloads) -> dict[str, Callable[[], Document]]:
    """Return what builds each fleet, by name."""
    return {
        **{f"cloud-{size}": partial(packing.cloud, files, size) for size in (100, 400, 1600)},
        "gpu-pack": partial(packing.gpu_pack, files),
        "gpu-models": partial(packing.gpu_pack, files, "gpuspec33"),
        "gpu-fill": partial(packing.gpu_fill, files),
        "lra": partial(tianchi.lra, files),
        "ec2": partial(tianchi.ec2, files),
        "m3": partial(bytedance.m3, files),
        "m3-traffic": partial(bytedance.m3_traffic, files),
        **{f"roadef-{name}": partial(roadef.roadef, files, name) for name in _ROADEF_INSTANCES},
        **{f"mixed-{size}": partial(mixed.mixed, size) for size in (200, 2000)},
        **{f"drain-{size}": partial(mixed.draining, size) for size in (200, 2000)},
        "survive-200": partial(mixed.surviving, 200),
        **{f"vector-{path.stem}": partial(packing.vector_packing, path) for path in files.with_suffix(".vbp")},
    }


def _built(name: str, build: Callable[[], Document]) -> Document:
    try:
        return build()
    except InputError:
        raise
    except (KeyError, ValueError, IndexError, StopIteration, RuntimeError) as error:
        raise InputError(f"the files of {name} are not in their published format: {error!r}") from None


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 1 if the files of some fleet are missing. The others are still written."""
    parser = ArgumentParser(prog="python -m benchmarks.public", description="Build fleets from public data sets.")
    parser.add_argument("downloads", type=Path, help="holds the files or clones, at any depth")
    parser.add_argument("folder", type=Path, help="receives one JSON file for each fleet")
    parser.add_argument("--fleets", default="*", metavar="A,B*", help="only the fleets with these names")
    options = parser.parse_args(arguments)
    every = builders(Downloads(options.downloads))
    chosen = [name for name in every if any(fnmatch(name, pattern) for pattern in options.fleets.split(","))]
    if not chosen:
        raise InputError(f"no fleet is named {options.fleets}; there are {', '.join(every)}")
    options.folder.mkdir(parents=True, exist_ok=True)
    status = 0
    for name in chosen:
        try:
            text = json.dumps(_built(name, every[name]))
        except MissingFile as error:
            print(f"{name} is not built: {error}", file=sys.stderr)
            status = 1
        else:
            path = options.folder / f"{name}.json"
            path.write_text(text, encoding="utf-8")
            print(path)
    return status


if __name__ == "__main__":
    sys.exit(exit_status(main))
