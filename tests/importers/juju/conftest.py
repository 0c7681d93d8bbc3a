import json

import pytest

from fleetplan_models.machine import Catalog

PRICES = """type,vcpu,memory_mib,arch,on_demand_usd_hour
nano,1,512,amd64,0.5
small,1,2048,amd64,1
arm,2,4096,arm64,2
medium,2,4096,amd64,3
large,8,16384,amd64,5
"""


@pytest.fixture
def catalog(tmp_path):
    path = tmp_path / "prices.csv"
    path.write_text(PRICES)
    return Catalog(path=str(path))


@pytest.fixture
def bundle(tmp_path):
    """Write a bundle from applications and other sections, or from text, and return its path."""

    def write(applications, file="bundle.yaml", **sections):
        path = tmp_path / file
        text = applications if isinstance(applications, str) else json.dumps({"applications": applications} | sections)
        path.write_text(text)
        return path

    return write
