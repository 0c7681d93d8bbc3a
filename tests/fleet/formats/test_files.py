"""YAML, validation of any model, and atomic writes."""

import errno
import os
import stat

import pytest
from pydantic import BaseModel, ConfigDict, Field

from fleetplan.fleet.formats.read import read_yaml_documents
from fleetplan.fleet.formats.validation import validate
from fleetplan.fleet.formats.write import write_atomically


def test_yaml_gives_plain_data(write):
    text = "---\n---\nbase: &b {port: 22:22, at: 2024-01-02, op: =}\ncopy: {<<: *b, on: no}\n---\n[1]\n"
    base = {"port": "22:22", "at": "2024-01-02", "op": "="}
    assert read_yaml_documents(write("a.yaml", text)) == [{"base": base, "copy": base | {"on": "no"}}, [1]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: 1\na: 2", "line 2, column 1: is not valid YAML: found duplicate key"),
        ("a: !!python/tuple [1]", "could not determine a constructor"),
        ("a: !!int x", "not valid YAML"),
        ("a:\n\tb: 1", "spaces, not tabs"),
        ("a:\u00a01\nb: 2", "invisible no-break space"),
        ("```yaml\na: 1\n```", "Markdown fences"),
        ("a: *nowhere", "undefined alias"),
        ("a: &a [*a]", "nested past the limit"),
    ],
)
def test_bad_yaml(write, refusal, text, words):
    assert words in str(refusal(read_yaml_documents, write("a.yaml", text))[0])


def test_validate_follows_aliases_and_adds_the_prefix(refusal):
    class Inner(BaseModel):
        model_config = ConfigDict(extra="forbid")
        node_name: str = Field(alias="nodeName")

    class Outer(BaseModel):
        items: list[Inner]

    errors = refusal(validate, Outer, {"items": [{"nodeName": 1}, {"nodName": "a"}]}, "f.json", "pods")
    assert [str(error) for error in errors] == [
        "f.json: pods.items[0].nodeName: should be text, not 1; put it in quotes",
        "f.json: pods.items[1].nodName: unknown key; did you mean 'nodeName'?",
    ]


def test_a_write_keeps_permissions_and_links(write, tmp_path):
    real = write("real.toml", "old")
    real.chmod(0o640)
    link = tmp_path / "link.toml"
    link.symlink_to(real)
    write_atomically(link, "new")
    assert (link.is_symlink(), real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (True, "new", 0o640)


def test_a_new_file_has_the_usual_permissions(write, tmp_path):
    write_atomically(tmp_path / "new", "text")
    assert (tmp_path / "new").stat().st_mode == write("plain", "text").stat().st_mode


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(pipe, "text")
    assert os.read(reader, 10) == b"text"
    os.close(reader)


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(write, tmp_path, monkeypatch, fault):
    def fail(_):
        raise fault

    path = write("plan.json", "old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(ValueError if isinstance(fault, OSError) else KeyboardInterrupt):
        write_atomically(path, "new")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_write_to_nowhere_names_the_file(refusal, tmp_path):
    (error,) = refusal(write_atomically, tmp_path / "none" / "plan.json", "text")
    assert str(error) == f"{tmp_path}/none/plan.json: cannot be written: No such file or directory"
