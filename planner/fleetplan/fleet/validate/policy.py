"""Fleet-wide settings that cannot mean anything as written."""

from collections import Counter
from collections.abc import Iterator

from fleetplan.fleet.validate.survey import FIELD_DOMAINS, Survey, markets
from fleetplan_models.base import matches
from fleetplan_models.errors import Diagnostic, did_you_mean
from fleetplan_models.goals import show_rank
from fleetplan_models.machine import Hardware, InstanceType, Machine
from fleetplan_models.quantities import resource_of
from fleetplan_models.words import listed

# Past this many entries that lack a key, as a price list's rows would, one error stands for them all.
_LISTED_SINGLY = 20
_NOT_OF_GPUS = {
    "headroom": "GPUs take no headroom; hold devices back with committed = { gpu = 1 } on the machine",
    "soft_limit": "GPUs are counted device by device, and take no soft limit",
}


def repeated_goals(survey: Survey) -> Iterator[Diagnostic]:
    for rank, count in Counter(map(show_rank, survey.fleet.policy.goals)).items():
        if count > 1:
            yield survey.at("policy", "goals", "", f"the goal {rank!r} is listed twice; each goal has one rank")


def shares(survey: Survey) -> Iterator[Diagnostic]:
    for section, advice in _NOT_OF_GPUS.items():
        first: dict[str, str] = {}
        for name in getattr(survey.fleet.policy, section):
            if name == "gpu":
                yield survey.at("policy", section, name, advice)
            elif (other := first.setdefault(resource_of(name), name)) != name:
                yield survey.at("policy", section, name, f"says the same thing as {other!r}; keep one")


def transient(survey: Survey) -> Iterator[Diagnostic]:
    if "gpu" in survey.fleet.policy.transient:
        yield survey.at("policy", "transient", "", "GPU devices are free once their replica stops, and cannot be held")


def _could_host(entry: Hardware) -> bool:
    if isinstance(entry, InstanceType):
        return markets(entry) > 0 and entry.max_count != 0
    return not isinstance(entry, Machine) or entry.count != 0


def _some(places: list[tuple[str, str]]) -> str:
    return listed((repr(key) for _, key in places), 3)


def survive_keys(survey: Survey) -> Iterator[Diagnostic]:
    """One key is needed on every machine. Each of several applies to the machines that have it."""
    keys = survey.fleet.policy.survive_keys
    for over in keys:
        yield from _lacking(survey, over, everywhere=len(keys) == 1)


def _has(survey: Survey, entry: Hardware, over: str) -> bool:
    if survey.domains(entry, over):
        return True
    if not isinstance(entry, InstanceType) or not survey.fleet.pools:
        return False
    pools = [pool for pool in survey.fleet.pools if pool.types is None or matches(entry.name, pool.types)]
    return all(over in pool.labels for pool in pools)


def _lacking(survey: Survey, over: str, *, everywhere: bool) -> Iterator[Diagnostic]:
    field = over if over in FIELD_DOMAINS else f"labels.{over}"
    sources = (field, "zones") if over == "zone" else (field, field.partition(".")[0])
    hosts = [(section, key, entry) for section, key, entry in survey.hardware if _could_host(entry)]
    lacking = [
        (section, key)
        for section, key, entry in hosts
        if not _has(survey, entry, over) and not survey.in_doubt(section, key, *sources)
    ]
    if not everywhere and len(lacking) < len(hosts):
        return
    if len(lacking) > _LISTED_SINGLY or len(lacking) == len(hosts) > 0:
        keys = {"machine", *FIELD_DOMAINS, *(label for _, _, entry in hosts for label in entry.labels)}
        hint = did_you_mean(over, keys - {over}) if len(lacking) == len(hosts) else ""
        message = f"needs a {over!r} on every machine and type on offer, but it is missing from {_some(lacking)}"
        yield survey.at("policy", "survive", "", message + hint)
        return
    for section, key in lacking:
        yield survey.at(section, key, field, f"is missing, and policy.survive = {over!r} needs it on every machine")
