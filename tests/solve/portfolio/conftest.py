import pytest

from fleetplan import Fleet


@pytest.fixture(scope="module")
def hard():
    """Too large for the exact model, and first fit does not reach its bound."""
    machines = [
        {"name": f"m{i}", "allocatable": {"cpu": 90 + i % 23, "disk_mb": 110 - i % 19}, "price": 100 + i * 7 % 31}
        for i in range(150)
    ]
    workloads = [
        {"name": f"w{i}", "requests": {"cpu": 11 + i * 5 % 29, "disk_mb": 9 + i * 11 % 37}, "running": [f"m{i // 2}"]}
        for i in range(300)
    ]
    return Fleet.model_validate({"policy": {"goals": ["cost"]}, "machines": machines, "workloads": workloads})
