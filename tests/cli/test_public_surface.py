"""What has been released keeps working. `public_surface.txt` pins it: additions pass, and removals fail.

To pin what has been added since, run this file as a script.
"""

import ast
import inspect
import re
import typing
from pathlib import Path

import pytest
import typer
from pydantic import BaseModel

import fleetplan
from fleetplan.cli.app import app

PIN = Path(__file__).with_name("public_surface.txt")
DOCS = Path(__file__).parents[2] / "docs"


def parameters(name, function):
    """Yield how each parameter may be passed. `needs` changes if a call that worked would lack an argument."""
    found = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(found):
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.POSITIONAL_ONLY, each.VAR_POSITIONAL):
            yield f"{name}(): {position}={each.name}"
        elif each.kind is each.KEYWORD_ONLY:
            yield f"{name}(): {each.name}="
        elif typing.get_origin(each.annotation) is typing.Unpack:
            (keywords,) = typing.get_args(each.annotation)
            yield from (f"{name}(): {keyword}=" for keyword in keywords.__annotations__)
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    yield f"{name}(): needs={sum(each.default is each.empty and each.kind not in variadic for each in found)}"


def models_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from models_in(argument)


def fields(public):
    """Yield the fields of the public models and of those inside them. They are also the keys of files and JSON."""
    waiting, seen = [model for value in public for model in models_in(value)], set()
    while waiting:
        if (model := waiting.pop()) not in seen:
            seen.add(model)
            for name, field in model.model_fields.items():
                yield f"{model.__name__}: {name}"
                waiting += models_in(field.annotation)


def python_surface():
    public = {name: getattr(fleetplan, name) for name in fleetplan.__all__}
    for name, value in public.items():
        yield f"fleetplan: {name}"
        if inspect.isfunction(value):
            yield from parameters(name, value)
        elif inspect.isclass(value):
            for member, method in inspect.getmembers_static(value):
                if not member.startswith(("_", "model_")) and isinstance(method, property | classmethod | type(fields)):
                    yield f"{name}: {member}"
    yield from fields(public.values())


def commands():
    group = typer.main.get_command(app)
    return {name: group.get_command(None, name) for name in group.list_commands(None)}


def flags(command):
    return [flag for each in command.params if each.param_type_name == "option" for flag in each.opts]


def surface():
    return {*python_surface(), *(f"$ {name}: {flag}" for name, each in commands().items() for flag in flags(each))}


def pinned():
    rows = (row.partition(": ") for row in PIN.read_text().splitlines())
    return {f"{owner}: {item}" for owner, _, items in rows for item in items.split()}


def test_nothing_released_is_gone():
    assert sorted(pinned() - surface()) == []


def test_every_name_that_type_checkers_see_is_public():
    stub = ast.parse(Path(fleetplan.__file__).with_suffix(".pyi").read_text())
    assert sorted(alias.asname for node in stub.body for alias in node.names) == sorted(dir(fleetplan))


def test_no_public_name_is_also_a_submodule_that_would_replace_it():
    assert not {path.stem for path in Path(fleetplan.__file__).parent.iterdir()} & set(fleetplan.__all__)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="plna"):
        _ = fleetplan.plna


def test_the_docs_list_every_name_command_and_flag():
    names = set(re.findall(r"`(\w+)[`(]", (DOCS / "python-api.md").read_text(encoding="utf-8")))
    assert sorted(set(fleetplan.__all__) - names) == []
    page = (DOCS / "commands.md").read_text(encoding="utf-8")
    assert [name for name in commands() if not re.search(f"`{name}[ `]", page)] == []
    assert {flag for each in commands().values() for flag in flags(each)} - set(
        re.findall(r"--[\w-]+|-[vy]\b", page)
    ) == set()


if __name__ == "__main__":
    items = {}
    for entry in sorted(surface() | (pinned() if PIN.exists() else set())):
        owner, _, item = entry.partition(": ")
        items.setdefault(owner, []).append(item)
    PIN.write_text("".join(f"{owner}: {' '.join(found)}\n" for owner, found in items.items()))
