"""The steps that lead from what is running to a plan's placement."""

from typing import Literal

from fleetplan_models.base import Model

# Stands in `replica_names` for a replica whose name is not known.
UNNAMED = "-"


class Action(Model):
    """One step of a wave."""

    action: Literal["buy", "start", "stop", "release", "maintain"]
    machine: str
    workload: str | None = None
    devices: tuple[int, ...] | None = None
    # On a stop: it ends a replica of an older size or revision.
    outdated: bool | None = None
    # On a stop: the replica's own name, where the fleet gives one.
    replica: str | None = None


class Detour(Model):
    """A replica's stay on a machine that is neither its origin nor its end."""

    workload: str
    machine: str


class Downtime(Model):
    """A time with no replica of a workload running: from its last stop to its next start. Waves count from 1."""

    workload: str
    stops_in_wave: int
    starts_in_wave: int
    # For an appliance that changes machine: its data is copied meanwhile.
    copy_from: str | None = None
    copy_to: str | None = None


class Migration(Model):
    """What `migrate` was asked for. It lets an appliance move that is immovable only by default."""

    workload: str
    to: str


class Job(Model):
    """What `drain`, `migrate` or `maintain` was asked to do. Its plan need not mend what was broken before."""

    kind: Literal["drain", "migrate", "maintain"]
    # The machines that are emptied or taken down, and whether they stay on.
    machines: tuple[str, ...] = ()
    keep: bool = False
    # For a maintenance: the `serial` of the state that it follows, which tells it from an equal one done before.
    after_serial: int | None = None
