import pytest

from fleetplan.fleet.documents.read import read_fleet
from fleetplan_models.errors import InputError


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def refusal():
    """The errors that a call raises."""

    def refusal(function, *arguments, **options):
        with pytest.raises(InputError) as caught:
            function(*arguments, **options)
        return caught.value.errors

    return refusal


@pytest.fixture
def mistakes(write, refusal):
    """The errors of a TOML fleet, as messages by field."""

    def mistakes(text):
        errors = refusal(read_fleet, write("fleet.toml", text))
        assert len({error.field for error in errors}) == len(errors), errors
        return {error.field: error.message for error in errors}

    return mistakes
