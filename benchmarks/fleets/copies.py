"""One fleet several times over. Each copy keeps its own rules and running state, and all share the machines."""

from collections.abc import Container, Iterable
from typing import Any

from benchmarks.fleets.packings import Document
from fleetplan_models.fleet import Fleet

# The keys under which a machine or workload is named, at any depth.
_NAMING = {"name", "workload", "workloads", "machine", "running", "nodes", "colocate_with", "separate_from"}
_OF_THE_USER = {"labels", "provider_spec", "selector"}


def _renamed(value: Any, prefix: str, daemons: Container[str], key: str = "") -> Any:
    if isinstance(value, dict) and key not in _OF_THE_USER:
        return {inner: _renamed(each, prefix, daemons, inner) for inner, each in value.items()}
    if isinstance(value, list | tuple):
        return [_renamed(each, prefix, daemons, key) for each in value]
    return prefix + value if key in _NAMING and isinstance(value, str) and value not in daemons else value


def _multiply(tables: Iterable[Document], keys: Iterable[str], times: int) -> None:
    for table in tables:
        for key in table.keys() & set(keys):
            if isinstance(table[key], dict):
                table[key] = {end: count * times for end, count in table[key].items()}
            else:
                table[key] *= times


def _copied(entries: Iterable[Document], daemons: Container[str], times: int) -> list[Document]:
    entries = list(entries)
    return [_renamed(entry, f"c{copy}.", daemons) for copy in range(times) for entry in entries]


def copies(fleet: Fleet, times: int) -> Fleet:
    """Daemons are not copied. Ceilings and commitments grow in step."""
    document = fleet.model_dump(exclude_unset=True, exclude_none=True)
    daemons = {each.name for each in fleet.workloads if each.declared_replicas == "every"}
    for section in ("machines", "disruption_budgets"):
        document[section] = _copied(document.get(section, ()), daemons, times)
    workloads = document.get("workloads", ())
    shared = [each for each in workloads if each["name"] in daemons]
    own = [each for each in workloads if each["name"] not in daemons]
    document["workloads"] = shared + _copied(own, daemons, times)
    policy = document.get("policy", {})
    _multiply([policy], ("budget", "max_moves"), times)
    _multiply(policy.get("caps", ()), ("max",), times)
    _multiply(document.get("instance_types", ()), ("max_count",), times)
    _multiply(document.get("commitments", ()), ("count", "spend"), times)
    return Fleet.model_validate(document)
