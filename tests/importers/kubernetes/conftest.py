from functools import partial

import pytest

from support.kubernetes import import_objects


@pytest.fixture
def read(tmp_path):
    return partial(import_objects, tmp_path)
