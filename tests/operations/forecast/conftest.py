from contextlib import nullcontext

import pytest

from fleetplan.operations.forecast import forecast as module
from fleetplan.operations.whatif.lanes import LocalLane


@pytest.fixture
def here(monkeypatch):
    """Plan every period in this process, which spares each test the start of others."""
    monkeypatch.setattr(module, "open_lanes", lambda *_, **__: nullcontext(([LocalLane()], 1)))
