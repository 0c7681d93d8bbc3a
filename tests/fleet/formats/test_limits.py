"""Input past a limit is refused by a process that has little memory and CPU time."""

import json
import os
import re
import subprocess
import sys
import zipfile
from io import BytesIO
from pathlib import Path

from openpyxl import Workbook

from fleetplan_models import limits
from fleetplan_models.limits import (
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_FILE_BYTES,
    MAX_FLOWS,
    MAX_POOLS,
    MAX_ROWS,
)

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from fleetplan.fleet.formats.read import read_yaml_documents
from fleetplan.importers.csv import import_csv
from fleetplan.fleet.documents.read import read_fleet
from fleetplan_models.errors import InputError
from fleetplan.operations.forecast.outlook import read_outlook
from pathlib import Path
readers = {".yaml": read_yaml_documents, ".csv": import_csv, ".xlsx": import_csv, ".forecast": read_outlook}
for path in map(Path, sys.argv[1:]):
    try:
        readers.get(path.suffix, read_fleet)(path)
        print(json.dumps("accepted"))
    except InputError as error:
        print(json.dumps(str(error)))
"""


def alias_bomb(pattern):
    levels = (f"l{n}: &l{n} " + pattern.format(", ".join([f"*l{n - 1}"] * 9)) for n in range(1, 12))
    return "l0: &l0 {a: 1}\n" + "\n".join(levels)


def workbook(path, rows):
    """Save a workbook whose one sheet has this XML for its rows."""
    empty = BytesIO()
    Workbook().save(empty)
    with zipfile.ZipFile(empty) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for part in source.namelist():
            target.writestr(
                part,
                re.sub(
                    rb"<sheetData ?/>|<sheetData></sheetData>",
                    lambda _: b"<sheetData>%b</sheetData>" % rows,
                    source.read(part),
                ),
            )
    return path


def assert_refused_under_a_cap(words_by_path):
    # Each thread of the numeric library reserves address space, so the cap would depend on the machine's cores.
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", CAPPED, *words_by_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=variables)
    assert done.returncode == 0, done.stderr
    for (path, words), line in zip(words_by_path.items(), done.stdout.splitlines(), strict=True):
        assert words in json.loads(line), path.name


def test_input_past_each_limit_is_refused_under_a_cap(write):
    machines = [{"name": f"m{n}", "count": 200_000} for n in range(1000)]
    cases = {
        "huge.toml": ("", "larger than the limit of 128 MiB"),
        "deep.json": ("[" * 10**6, "nested past the limit"),
        "just-too-deep.json": ('{"a":' * 65 + "1" + "}" * 65, "nested past the limit"),
        "just-deep-enough.json": ('{"a":' * 64 + "1" + "}" * 64, "unknown key"),
        "deep.toml": ("a = " + "[" * 10**6, "nested past the limit"),
        "dotted.toml": ("a" + ".a" * 10**6 + " = 1", "nested past the limit"),
        "dotted-30KB.toml": ("a" + ".a" * 15_000 + " = 1", "nested past the limit"),
        "dotted-table.toml": ("[a" + ".a" * 15_000 + "]", "nested past the limit"),
        "deep.yaml": ("- " * 10**5 + "x", "nested past the limit"),
        "aliases.yaml": (alias_bomb("[{}]"), "aliases expand past the limit"),
        "merges.yaml": (alias_bomb("{{<<: [{}]}}"), "aliases expand past the limit"),
        "digits.json": ('{"format": ' + "9" * 10**6 + "}", "too many digits"),
        "digits.toml": ("format = " + "9" * 10**5, "too many digits"),
        "count.toml": ('machines = [{ name = "a", count = 1_000_000_000_000 }]', "at most 200,000"),
        "counts.json": (json.dumps({"machines": machines}), "200,000,000 machines in all"),
        "name.json": (json.dumps({"machines": [{"name": "x" * 10**6, "count": 200_000}]}), "1,000 characters"),
        "replicas.toml": ('workloads = [{ name = "a", replicas = 1_000_000_000 }]', "at most 2,000,000"),
        "size.toml": ('workloads = [{ name = "a", requests.cpu = 1e300 }]', "past the limit"),
        "gpus.toml": ('machines = [{ name = "a", gpus.count = 1_000_000 }]', "at most 62"),
        "wide.csv": ("machine,cpu\n" + "a," * (MAX_COLUMNS + 1), "more columns than the limit"),
        "long.csv": ("machine,cpu\n" + "a,1\n" * (MAX_ROWS + 1), "more rows than the limit"),
        "cell.csv": ("machine,cpu\n" + "a" * 10**6, "field limit"),
        "pools.json": (json.dumps({"pools": [{"name": "p"}] * (MAX_POOLS + 1)}), "limit of 1,000 entries"),
        "flows.json": (json.dumps({"traffic": [{}] * (MAX_FLOWS * 10)}), "limit of 100,000 entries"),
        "months.forecast": ('fleet = "f.toml"\nmonths = 1_000_000_000', "at most 120"),
        "futures.forecast": ('fleet = "f.toml"\n' + '[[futures]]\nname = "f"\n' * 10**4, "limit of 20 entries"),
    }
    paths = [write(name, text) for name, (text, _) in cases.items()]
    with paths[0].open("wb") as sparse:
        sparse.truncate(MAX_FILE_BYTES + 1)
    assert_refused_under_a_cap({path: words for path, (_, words) in zip(paths, cases.values(), strict=True)})


def test_a_workbook_past_each_limit_is_refused_under_a_cap(tmp_path):
    header = b'<row><c t="inlineStr"><is><t>machine</t></is></c></row>'
    cases = {
        "rows": (b"<row><c><v>1</v></c></row>" * MAX_ROWS, "more rows than the limit"),
        "cells": (b"<row>" + b"<c/>" * MAX_CELLS + b"</row>", "more cells than the limit"),
        "formatted": (b'<row><c r="XFD2"/></row>' * 10**4, "more cells than the limit"),
        "columns": (b'<row><c r="XFD2"><v>1</v></c></row>', "more columns than the limit"),
    }
    paths = {workbook(tmp_path / f"{name}.xlsx", header + rows): words for name, (rows, words) in cases.items()}
    assert_refused_under_a_cap(paths)


def test_the_docs_state_every_limit():
    page = (Path(__file__).parents[3] / "docs" / "limits.md").read_text(encoding="utf-8")
    stated = {name: value for name, value in vars(limits).items() if name.startswith("MAX_")}
    stated["MAX_FILE_BYTES"] //= 2**20
    stated["MAX_WORKBOOK_BYTES"] //= 2**20
    stated["MAX_PRICE_LIST_BYTES"] //= 2**30
    assert [name for name, value in stated.items() if f"| {value:,} " not in page] == []
