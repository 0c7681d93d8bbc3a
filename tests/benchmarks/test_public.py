"""The builders of public fleets, on tiny files of our own in each published format."""

import json

import pytest

from benchmarks.public.__main__ import main
from fleetplan import load, plan
from fleetplan_models.errors import InputError

# One transient resource; two machines; two services, the second depending on the first; three processes.
ROADEF_MODEL = "1  1 10   2  0 0 100 50 0 1  0 1 100 50 1 0   2  2 0  1 1 0   3  0 10 1  0 10 1  1 45 1   0  1 10 100"
KARPENTER_TYPE = """### `{}`
#### Labels
 | Label | Value |
 |--|--|
 |karpenter.k8s.aws/instance-cpu|2|
 |karpenter.k8s.aws/instance-memory|4096|
 |kubernetes.io/arch|amd64|
#### Resources
 | Resource | Quantity |
 |--|--|
 |cpu|1930m|
 |memory|3055Mi|
 |pods|29|
"""


def built(tmp_path, name, files):
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    assert main([str(tmp_path), str(tmp_path / "out"), "--fleets", name]) == 0
    return load(tmp_path / "out" / f"{name}.json")


def test_a_roadef_instance_keeps_its_rules_and_its_load_cost(tmp_path):
    fleet = built(tmp_path, "roadef-a1_2", {"model_a1_2.txt": ROADEF_MODEL, "assignment_a1_2.sol": "0 1 0"})
    first, _, last = fleet.workloads
    assert (first.spread[0].min_domains, len(first.separate_from), last.colocate_with[0].over) == (2, 1, "hood")
    assert (fleet.policy.transient, plan(fleet).goals["overload"]) == (("r0",), 5)


def test_ec2_joins_priced_types_that_do_not_burst(tmp_path):
    files = {
        "instance-types.md": "".join(map(KARPENTER_TYPE.format, ["c5.large", "t3.medium", "x9.unpriced"])),
        "zz_generated.pricing_aws.go": '"us-east-1": {\n"c5.large": 0.085000, "t3.medium": 0.041600,\n},',
        "TClab_dataset_2D.csv": "app_id\tnb_instances\tcore\tmemory\tinter_degree\tinter_aff\n1\t2\t1\t1\t0\t[]\n",
    }
    fleet = built(tmp_path, "ec2", files)
    assert [each.name for each in fleet.instance_types] == ["c5.large"]
    assert plan(fleet).goals["cost"] == pytest.approx(0.17)


def test_a_vector_packing_counts_its_items(tmp_path):
    assert plan(built(tmp_path, "vector-tiny", {"tiny.vbp": "2\n10 10\n2\n6 1 3\n4 9 2\n"})).goals["machines"] == 3


def test_a_missing_file_is_named_and_the_other_fleets_are_written(tmp_path, capsys):
    assert main([str(tmp_path), str(tmp_path), "--fleets", "m3,drain-200"]) == 1
    assert "has no M3.json" in capsys.readouterr().err
    machines = json.loads((tmp_path / "drain-200.json").read_text())["machines"]
    assert sum("draining" in machine["taints"] for machine in machines) == 20


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    with pytest.raises(InputError, match="not in their published format"):
        built(tmp_path, "roadef-a1_2", {"model_a1_2.txt": ROADEF_MODEL[:30]})
