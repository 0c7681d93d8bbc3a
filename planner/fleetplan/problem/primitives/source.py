"""Where a rule was written."""

from typing import NamedTuple

from fleetplan_models.resolved import ResolvedWorkload


class Source(NamedTuple):
    """A rule's name, and the arguments of `Fleet.locate` that find where it was written."""

    rule: str
    section: str
    key: str
    field: str
    # Which entry it is, where the rule is written as a list.
    position: int | None = None

    @classmethod
    def of(cls, rule: str, workload: ResolvedWorkload, field: str = "") -> "Source":
        """Return the source of a workload's rule. Its field has the rule's name, unless another is given."""
        return cls(rule, "workloads", workload.name, field or rule)

    @classmethod
    def of_entry(cls, rule: str, workload: ResolvedWorkload, position: int) -> "Source":
        """Return the source of one entry in a workload's list, such as `spread[0]`."""
        return cls(rule, "workloads", workload.name, f"{rule}[{position}]", position)

    @property
    def workload(self) -> str | None:
        """The name of the workload that it was written on, if any."""
        return self.key if self.section == "workloads" else None
