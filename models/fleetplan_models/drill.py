"""What failures do to a fleet: every single loss in turn, or several over time."""

from typing import Literal

from fleetplan_models.base import Model
from fleetplan_models.conflict import Cause
from fleetplan_models.display import Displayed
from fleetplan_models.fleet import Format
from fleetplan_models.limits import FORMAT

# Back at its former count; running with fewer replicas; not running at all.
Fate = Literal["replaced", "degraded", "lost"]


class Effect(Model):
    """What one failure does to one workload, or to one set."""

    workload: str
    service: str | None = None
    essential: bool = True
    fate: Fate
    # Replicas: before the failure, taken by it, and once the replacements run.
    before: int
    failed: int
    after: int
    # The machines of the replacements.
    machines: tuple[str, ...] = ()
    # Unless it is replaced: `on_failure`, `max_restarts_per_hour`, `essential`, or the rule that leaves it no room.
    rule: str | None = None
    cause: str | None = None
    # If `workload` names a set: the members that the failure touched.
    members: tuple[str, ...] | None = None
    # In a drill, where only room is lacking: the pools that could buy a machine for it outside the lost domain.
    pools: tuple[str, ...] | None = None


class Aftermath(Model):
    """One failure, once all that can be replaced is."""

    machines: tuple[str, ...] = ()
    # Whether every essential workload runs, regains its minimum unless it is dropped, and keeps its quorum.
    survived: bool
    # In the order of replacement.
    effects: tuple[Effect, ...] = ()
    # Workloads, sets and sovereign groups.
    quorums_fallen: tuple[str, ...] = ()
    services_ended: tuple[str, ...] = ()

    def workloads(self, fate: Fate) -> tuple[str, ...]:
        """Return the names of the workloads that meet one fate.

        Args:
            fate: `replaced`, `degraded` or `lost`.
        """
        return tuple(effect.workload for effect in self.effects if effect.fate == fate)


class Loss(Aftermath):
    """The failure of every machine in one domain."""

    domain: str
    # The equivalent loss whose solution this one shares.
    same_as: str | None = None


class Drill(Displayed, Model):
    """The loss of each domain in turn."""

    format: Format = FORMAT
    kind: Literal["drill"] = "drill"
    # The domain key: `machine`, `zone`, `region`, `provider`, `pool` or a label's key.
    lose: str
    # Whether every loss was tried and survived, and nothing is `standing`.
    survived: bool
    # What is essential, and out of service before any loss.
    standing: tuple[Cause, ...] = ()
    # How many losses were solved; the rest are equivalent to one of them.
    solved: int
    losses: tuple[Loss, ...] = ()
    # The domains that the time limit, or Ctrl-C, came before.
    untried: tuple[str, ...] = ()
    interrupted: bool = False

    @property
    def failed(self) -> bool:
        """Whether the answer is no, whatever the losses that were not tried would show."""
        return bool(self.standing) or not all(loss.survived for loss in self.losses)

    def to_json(self) -> str:
        """Return it as the JSON that `--json` prints."""
        return self.model_dump_json(exclude_none=True)


class Event(Aftermath):
    """One step of a timeline, and its aftermath."""

    # Seconds from the start.
    at: int
    # `machines` are lost, or come back; or replicas crash.
    action: Literal["lose", "return", "crash"]

    @property
    def time(self) -> str:
        """`at` for people: `0s`, `1h30m`."""
        parts = zip((self.at // 3600, self.at // 60 % 60, self.at % 60), "hms", strict=True)
        return "".join(f"{count}{unit}" for count, unit in parts if count) or "0s"


class Timeline(Model):
    """Timed failures, played on a plan's end state."""

    survived: bool
    events: tuple[Event, ...] = ()
