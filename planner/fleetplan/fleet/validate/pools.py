"""Pools that are named but not declared, and those that can buy nothing."""

from collections.abc import Iterator

from fleetplan.fleet.validate.survey import Survey
from fleetplan_models.base import matches
from fleetplan_models.errors import Diagnostic, Speller
from fleetplan_models.quantities import CORES


def undeclared_pools(survey: Survey) -> Iterator[Diagnostic]:
    if survey.gaps.touch("pools", "name"):
        return
    declared = {pool.name for pool in survey.fleet.pools}
    speller = Speller(declared)
    for key, machine in survey.machines.items():
        if machine.pool is not None and machine.pool not in declared:
            hint = speller.hint(machine.pool) or "; declare it under `pools`, where its name is enough"
            yield survey.at("machines", key, "pool", f"no pool is named {machine.pool!r}{hint}")


def pool_limits(survey: Survey) -> Iterator[Diagnostic]:
    for position, pool in enumerate(survey.fleet.pools):
        if CORES in pool.limits:
            yield survey.at("pools", str(position), "limits.cores", "a pool's vCPUs are limited by `cpu`")


def idle_pools(survey: Survey) -> Iterator[Diagnostic]:
    zones = {zone for kind in survey.fleet.instance_types for zone in kind.sold_in}
    for field, noun, known in (("types", "instance type", survey.types.keys()), ("zones", "offer's zone", zones)):
        speller = Speller(known)
        for position, pool in enumerate(survey.fleet.pools if known else ()):
            for pattern in getattr(pool, field) or ():
                if pattern not in known and not any(matches(name, [pattern]) for name in known):
                    message = f"no {noun} matches {pattern!r}{speller.hint(pattern)}"
                    yield survey.at("pools", str(position), field, message)
