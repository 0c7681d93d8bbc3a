"""Input past a limit is refused by a process that has little memory and CPU time."""

import json
import subprocess
import sys
from pathlib import Path

from fleetplan_models import limits
from fleetplan_models.limits import MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROWS

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from fleetplan.fleet.formats.read import read_yaml_documents
from fleetplan.importers.csv import import_csv
from fleetplan.fleet.documents.read import read_fleet
from fleetplan_models.errors import InputError
for path in sys.argv[1:]:
    try:
        {"yaml": read_yaml_documents, ".csv": import_csv}.get(path[-4:], read_fleet)(path)
        print(json.dumps("accepted"))
    except InputError as error:
        print(json.dumps(str(error)))
"""


def alias_bomb(pattern):
    levels = (f"l{n}: &l{n} " + pattern.format(", ".join([f"*l{n - 1}"] * 9)) for n in range(1, 12))
    return "l0: &l0 {a: 1}\n" + "\n".join(levels)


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
    }
    paths = [write(name, text) for name, (text, _) in cases.items()]
    with paths[0].open("wb") as sparse:
        sparse.truncate(MAX_FILE_BYTES + 1)
    done = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    for (name, (_, words)), line in zip(cases.items(), done.stdout.splitlines(), strict=True):
        assert words in json.loads(line), name


def test_the_docs_state_every_limit():
    page = (Path(__file__).parents[3] / "docs" / "limits.md").read_text(encoding="utf-8")
    stated = {name: value for name, value in vars(limits).items() if name.startswith("MAX_")}
    stated["MAX_FILE_BYTES"] //= 2**20
    stated["MAX_WORKBOOK_BYTES"] //= 2**20
    stated["MAX_PRICE_LIST_BYTES"] //= 2**30
    assert [name for name, value in stated.items() if f"| {value:,} " not in page] == []
