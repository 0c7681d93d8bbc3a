"""The steps that lead from what is running to a plan's placement."""

from typing import Literal

from fleetplan_models.base import Model


class Action(Model):
    """One step of a wave."""

    action: Literal["buy", "start", "stop", "release"]
    machine: str
    workload: str | None = None
    devices: tuple[int, ...] | None = None
    # On a stop: it ends a replica of an older size or revision.
    outdated: bool | None = None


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
