"""Every check that makes a fleet unusable."""

from weakref import WeakValueDictionary

from fleetplan.fleet.validate import devices, names, policy, pools, totals, vocabulary, workloads
from fleetplan.fleet.validate.survey import Gaps, Survey
from fleetplan_models.errors import Diagnostic
from fleetplan_models.fleet import Fleet

_CHECKS = (
    totals.absurd_counts,
    names.duplicates,
    names.duplicate_groups,
    names.undeclared_machines,
    names.undeclared_workloads,
    names.undeclared_services,
    names.undeclared_types,
    names.unsized_by_mistake,
    pools.undeclared_pools,
    pools.pool_limits,
    vocabulary.taints,
    vocabulary.resources,
    vocabulary.provider_keys,
    workloads.said_both_ways,
    workloads.appliances,
    workloads.daemons,
    workloads.clashing_ports,
    workloads.among_running,
    workloads.set_members,
    devices.committed_devices,
    devices.running_devices,
    policy.repeated_goals,
    policy.shares,
    policy.transient,
    policy.survive_keys,
)
# Fleets that have passed. They are frozen, so reading one and then using it takes one check.
_SOUND: WeakValueDictionary[int, Fleet] = WeakValueDictionary()


def find_errors(fleet: Fleet, gaps: Gaps | None = None) -> list[Diagnostic]:
    """Return every error of a fleet whose catalogs are expanded, but for those that `gaps` may have caused."""
    if id(fleet) in _SOUND:
        return []
    survey = Survey(fleet, gaps or Gaps())
    errors = [error for check in _CHECKS for error in check(survey)]
    if not errors and survey.gaps == Gaps():
        _SOUND[id(fleet)] = fleet
    return errors
