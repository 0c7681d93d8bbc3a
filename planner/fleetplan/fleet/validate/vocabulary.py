"""Words that a fleet defines for itself: taints, resources and the keys of provider constraints."""

from collections.abc import Iterable, Iterator, Mapping

from fleetplan.fleet.validate.survey import Survey
from fleetplan_models.constraints import PORTABLE_KEYS, PROVIDER_KEYS, Layer, parse_pairs
from fleetplan_models.errors import Diagnostic, Speller
from fleetplan_models.fleet import Fleet
from fleetplan_models.machine import Hardware
from fleetplan_models.policy import BUILT_IN_TAINTS
from fleetplan_models.pool import Pool
from fleetplan_models.quantities import BUILT_IN_KEYS


def taints(survey: Survey) -> Iterator[Diagnostic]:
    for name, effect in survey.fleet.taints.items():
        if BUILT_IN_TAINTS.get(name, effect) != effect:
            yield survey.at("taints", name, "", f"is built in, and always {BUILT_IN_TAINTS[name]}")
    if survey.gaps.touch("taints", key="") or survey.gaps.touch(""):
        return
    classed = BUILT_IN_TAINTS | survey.fleet.taints
    speller = Speller(classed)
    pools = [("pools", str(position), pool) for position, pool in enumerate(survey.fleet.pools)]
    tainted: list[tuple[str, str, Hardware | Pool]] = [*survey.hardware, *pools]
    for section, key, entry in tainted:
        for name in entry.taints:
            if name not in classed and not survey.gaps.touch("taints", key=name):
                message = f'the taint {name!r} would have no effect until `taints` classes it as "repels" or "attracts"'
                yield survey.at(section, key, "taints", message + speller.hint(name))


def _demands(survey: Survey) -> Iterator[tuple[str, str, str, Iterable[str]]]:
    for section in ("headroom", "soft_limit", "transient"):
        yield "policy", section, "", getattr(survey.fleet.policy, section)
    for position, quota in enumerate(survey.fleet.policy.quotas):
        yield "policy", "quotas", f"{position}.requests.", quota.requests
    for position, pool in enumerate(survey.fleet.pools):
        yield "pools", str(position), "limits.", pool.limits
    for section, key, entry in survey.hardware:
        yield section, key, "committed.", entry.committed
        yield section, key, "soft_limit.", entry.soft_limit
    for key, workload in survey.workloads.items():
        yield "workloads", key, "requests.", workload.requests
        for position, old in enumerate(workload.outdated):
            yield "workloads", key, f"outdated[{position}].requests.", old.requests


def resources(survey: Survey) -> Iterator[Diagnostic]:
    known = {*BUILT_IN_KEYS, *survey.resources}
    speller = Speller(known)
    for section, key, prefix, table in _demands(survey):
        for name in table:
            if name in known or (name == "pods" and survey.gaps.touch("catalogs")):
                continue
            if not survey.gaps.touch_hardware("allocatable", f"allocatable.{name}"):
                message = f"no machine or instance type has the resource {name!r} in its allocatable"
                yield survey.at(section, key, prefix + name, message + speller.hint(name))


def _provider_keys(fleet: Fleet) -> dict[str, None]:
    listed = (key for entry in (*fleet.machines, *fleet.instance_types) for key in entry.provider_spec)
    # A constraint reads `cores` as `cpu`, whichever of the two a machine lists.
    return dict.fromkeys((*PROVIDER_KEYS, *("cpu" if key == "cores" else key for key in listed)))


def _key_faults(text: str, legal: Mapping[str, None], speller: Speller) -> Iterator[str]:
    for key in parse_pairs(text):
        if key in legal:
            continue
        if key in PORTABLE_KEYS:
            yield f"{key!r} is a portable constraint; it belongs in constraints, not in provider_constraints"
        else:
            kinds = f"{', '.join(PROVIDER_KEYS)}, or a key of some machine's provider_spec"
            yield f"{key!r} is not a provider constraint ({kinds}){speller.hint(key)}"


def provider_key_faults(fleet: Fleet, text: str) -> list[str]:
    """Return what is wrong with one layer of provider constraints, in a fleet whose catalogs are expanded."""
    legal = _provider_keys(fleet)
    try:
        return list(_key_faults(text, legal, Speller(legal)))
    except ValueError as error:
        return [str(error)]


def provider_keys(survey: Survey) -> Iterator[Diagnostic]:
    if survey.gaps.touch_hardware("provider_spec"):
        return
    legal = _provider_keys(survey.fleet)
    speller = Speller(legal)
    sections: dict[str, Mapping[str, Layer]] = {
        "defaults": {"": survey.fleet.defaults},
        "services": survey.fleet.services,
        "workloads": survey.workloads,
    }
    for section, layers in sections.items():
        for key, layer in layers.items():
            for fault in _key_faults(layer.provider_constraints, legal, speller) if layer.provider_constraints else ():
                yield survey.at(section, key, "provider_constraints", fault)
