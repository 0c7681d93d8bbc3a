import logging
import re
import threading

import pytest

from fleetplan.operations import load

FLEET = {"machines": [{"name": "a", "allocatable": {"cpu": 2}}], "workloads": [{"name": "web"}]}


@pytest.fixture
def logs_a_name(monkeypatch):
    """Have a thread log a name that holds a line break and a control code, as the fleet is loaded."""
    real, logger = load.load_with_warnings, logging.getLogger("fleetplan.part")

    def speak():
        logger.info("found %s", "a\nerror: \x1b[2J[bold]")
        logger.debug("detail")

    def loading(*args, **keywords):
        thread = threading.Thread(target=speak)
        thread.start()
        thread.join()
        return real(*args, **keywords)

    monkeypatch.setattr(load, "load_with_warnings", loading)


FOUND, DETAIL = r"info  part: found a\nerror: \x1b[2J[bold]", "debug part: detail"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([], [], []),
        ([], ["-v"], [FOUND]),
        (["--verbose"], [], [FOUND]),
        ([], ["-vv"], [FOUND, DETAIL]),
        (["-v"], ["-v"], [FOUND, DETAIL]),
    ],
)
def test_each_record_is_one_line_of_text_on_standard_error(run, logs_a_name, before, after, expected):
    result = run(*before, "validate", FLEET, "--json", *after)
    assert re.findall(r"^ *\d+\.\d\ds (\w+ +part: .*)", result.stderr, re.MULTILINE) == expected
    assert result.answer["errors"] == []


def test_the_logger_is_left_as_it_was_even_after_bad_input(run):
    logger = logging.getLogger("fleetplan")
    before = logger.level, list(logger.handlers)
    assert run("plan", "missing.toml", "-vv").exit_code == 2
    assert (logger.level, logger.handlers) == before
