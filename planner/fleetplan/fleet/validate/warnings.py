"""What is legal, but probably not what was meant."""

from collections.abc import Iterator

from fleetplan.fleet.validate import pools, selectors
from fleetplan.fleet.validate.commitments import idle_commitments
from fleetplan.fleet.validate.lookalikes import lookalikes
from fleetplan.fleet.validate.survey import Survey, markets
from fleetplan_models.errors import Diagnostic, Speller
from fleetplan_models.fleet import Fleet
from fleetplan_models.quantities import BUILT_IN_KEYS, CORES, amounts, resource_of, show_amount


def _emptiness(survey: Survey) -> Iterator[Diagnostic]:
    if not survey.machine_total and not any(map(markets, survey.fleet.instance_types)):
        yield survey.at("machines", "", "", "the fleet has no machines, and no instance type is on offer")
    if not survey.fleet.workloads:
        yield survey.at("workloads", "", "", "the fleet has no workloads")


def _sizes(survey: Survey) -> Iterator[Diagnostic]:
    speller = Speller(BUILT_IN_KEYS)
    asked = {name for workload in survey.fleet.workloads for name in workload.requests}
    for section, key, entry in survey.hardware:
        allocatable = survey.size(entry)
        if allocatable is None:
            yield survey.at(
                section, key, "", "has no allocatable or nominal size, so it accepts any requests but a GPU"
            )
            continue
        for name in entry.allocatable or ():
            if name not in BUILT_IN_KEYS and name not in asked and (hint := speller.hint(name)):
                yield survey.at(section, key, f"allocatable.{name}", f"is read as a resource of your own{hint}")
        for resource, amount in amounts(entry.committed).items():
            if resource not in ("gpu", CORES) and amount > (size := amounts(allocatable).get(resource, 0)):
                message = f"{show_amount(resource, amount)} is more than the allocatable {show_amount(resource, size)}"
                yield survey.at(section, key, "committed", message)


def _absent_resources(survey: Survey) -> Iterator[Diagnostic]:
    tables = [survey.size(entry) for _, _, entry in survey.hardware]
    if not tables or None in tables:
        return
    present = {resource_of(name) for table in tables for name in table}
    present |= {"gpu" for _, _, entry in survey.hardware if entry.gpus and entry.gpus.count}
    absent = {name for name in BUILT_IN_KEYS if resource_of(name) not in present}
    for key, workload in survey.workloads.items():
        for resource, amount in () if absent.isdisjoint(workload.requests) else amounts(workload.requests).items():
            if amount and resource_of(resource) not in present:
                yield survey.at("workloads", key, "requests", f"no machine or instance type has any {resource}")


def _unpriced_types(survey: Survey) -> Iterator[Diagnostic]:
    for key, kind in survey.types.items():
        if kind.on_offer and not markets(kind):
            yield survey.at("instance_types", key, "", "has no price, so it describes machines but is not on offer")


def _idle_caps(survey: Survey) -> Iterator[Diagnostic]:
    categories = {workload.category for workload in survey.fleet.workloads if workload.category}
    speller = Speller(categories)
    for cap in survey.fleet.policy.caps:
        if cap.category not in categories:
            message = f"no workload has the category {cap.category!r}{speller.hint(cap.category)}"
            yield survey.at("policy", "caps", "", message)


_CHECKS = (
    _emptiness,
    _sizes,
    _absent_resources,
    _unpriced_types,
    pools.idle_pools,
    _idle_caps,
    idle_commitments,
    lookalikes,
    selectors.unmatched_machines,
    selectors.unmatched_workloads,
    selectors.unknown_domains,
)


def find_warnings(fleet: Fleet) -> list[Diagnostic]:
    """Return the warnings for a fleet that has no errors and whose catalogs are expanded."""
    survey = Survey(fleet)
    return [*fleet.notices, *(warning for check in _CHECKS for warning in check(survey))]
