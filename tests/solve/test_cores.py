import pytest

from fleetplan.solve import cores


@pytest.fixture
def count_cores(tmp_path, monkeypatch):
    """Count on a machine of 64 cores, whose cgroup files are as given."""
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(cores, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cores, "_CGROUPS", tmp_path)

    def count(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return cores.available_cores()

    return count


@pytest.mark.parametrize(
    ("limit", "expected"),
    [("200000 100000", 2), ("150000 100000", 2), ("10000 100000", 1), ("max 100000", 64), ("9900000 100000", 64)],
)
def test_a_v2_quota_is_rounded_up_and_adds_no_cores(count_cores, limit, expected):
    assert count_cores({"membership": "0::/", "cpu.max": limit}) == expected


def test_the_tightest_quota_of_the_ancestors_binds(count_cores):
    limits = {"pods/cpu.max": "800000 100000", "pods/a/cpu.max": "300000 100000", "pods/a/b:c/cpu.max": "max 100000"}
    assert count_cores({"membership": "0::/pods/a/b:c", "other/cpu.max": "1000 100000", **limits}) == 3


@pytest.mark.parametrize("folder", ["cpu", "cpu/docker/abc"])
@pytest.mark.parametrize(("quota", "expected"), [(200000, 4), (-1, 64)])
def test_a_v1_quota_is_found_from_inside_a_container_and_from_its_host(count_cores, folder, quota, expected):
    membership = "5:cpuset:/elsewhere\n4:cpu,cpuacct:/docker/abc\n0::/docker/abc"
    files = {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 50000}
    assert count_cores({"membership": membership, **files}) == expected


def test_a_system_without_cgroups_has_all_its_cores(count_cores):
    assert count_cores({}) == 64


@pytest.mark.parametrize(
    ("system", "machine", "expected"), [("darwin", "arm64", 1), ("darwin", "x86_64", 8), ("linux", "aarch64", 8)]
)
def test_cpsat_has_one_worker_on_apple_silicon(monkeypatch, system, machine, expected):
    with monkeypatch.context() as patch:
        patch.setattr(cores.sys, "platform", system)
        patch.setattr(cores.platform, "machine", lambda: machine)
        workers = cores.cpsat_workers(8)
    assert workers == expected
