"""Load the rules of the Python modules that the user names. Nothing else ever imports a user's code."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from zlib import crc32

from fleetplan.fleet.formats.outputs import refuse_if_output
from fleetplan_models.custom import DIVERT_PRINTS, CustomRule, PluginError, calling


def _from_file(path: Path) -> ModuleType:
    # Named by its whole path, so that it never stands in for an installed module of the same name.
    name = f"fleetplan_plugin_{crc32(bytes(path.resolve())):08x}"
    spec = spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _load(name: str) -> ModuleType:
    is_file = name.endswith(".py")
    if is_file and not Path(name).is_file():
        raise PluginError(f"plug-in {name}: there is no such file")
    folder = str(Path(name).resolve().parent if is_file else Path.cwd())
    sys.path.insert(0, folder)
    try:
        with calling(name):
            return _from_file(Path(name)) if is_file else import_module(name)
    finally:
        sys.path.remove(folder)


def load_plugins(modules: Sequence[str]) -> tuple[CustomRule, ...]:
    """Return the rules at the top level of each module, in order. A module is a dotted name or a `.py` file."""
    DIVERT_PRINTS.set(True)
    rules: dict[int, CustomRule] = {}
    for name in dict.fromkeys([modules] if isinstance(modules, str) else modules):
        module = _load(name)
        refuse_if_output(module.__file__ or name)
        found = {id(value): value for value in vars(module).values() if isinstance(value, CustomRule)}
        if not found:
            raise PluginError(f"plug-in {name} defines no rule; use custom_filter, custom_limit or sorter")
        rules |= found
    return tuple(rules.values())
