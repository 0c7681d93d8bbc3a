"""What a machine or a unit asks for once Juju's rules are applied, in the terms of a fleet."""

from dataclasses import dataclass, field
from typing import Any

from fleetplan.importers.findings import Findings
from fleetplan.importers.juju.affinities import Affinities, read_affinities
from fleetplan.importers.juju.constraints import Constraints, parse_constraints, show_size
from fleetplan_models.errors import did_you_mean
from fleetplan_models.fleet import Origin
from fleetplan_models.resolved import ResolvedMachine

# What Juju assumes when it picks an instance type with no `instance-type` to go by.
DEFAULT_MEMORY = 2048
_DEFAULT_ARCH = "amd64"
MILLICORES = 1000
_NO_COUNTERPART = ("cpu-power", "spaces", "virt-type")
_READ_FOR_PODS = ("arch", "cpu-power", "mem", "tags", "zones")
_SET_UP_ONLY = ("allocate-public-ip", "container", "image-id", "instance-role", "root-disk-source")


@dataclass(frozen=True)
class Needs:
    """The sizes, type and places that one set of constraints asks for."""

    # Millicores and MiB, by resource.
    sizes: dict[str, int] = field(default_factory=dict)
    arch: str = ""
    instance_type: str = ""
    zones: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    affinities: Affinities = field(default_factory=Affinities)

    def layer(self, *, with_sizes: bool) -> dict[str, str]:
        """Return the constraint layer, in the provider's language if a type is named."""
        pairs = {"arch": self.arch, "instance-type": self.instance_type}
        if with_sizes and not self.instance_type:
            sizes = written(self.sizes)
            pairs |= {"cores": sizes.get("cpu", ""), "mem": sizes.get("memory", ""), "root-disk": sizes.get("disk", "")}
        text = " ".join(f"{key}={value}" for key, value in pairs.items() if value)
        return {"provider_constraints" if self.instance_type else "constraints": text} if text else {}


def written(sizes: dict[str, int]) -> dict[str, Any]:
    """Return sizes as a fleet file spells them."""
    return {key: _show_cpu(size) if key == "cpu" else show_size(size) for key, size in sizes.items() if size > 0}


def _show_cpu(millicores: int) -> int | str:
    return f"{millicores}m" if millicores % MILLICORES else millicores // MILLICORES


@dataclass
class Cloud:
    """Where the machines come from: a catalog's offers, or none for machines made to measure."""

    offers: tuple[ResolvedMachine, ...]
    findings: Findings
    model: Constraints = field(default_factory=lambda: Constraints({}))
    # Whether units are pods, whose constraints mean something else.
    kubernetes: bool = False

    def read(self, text: str | None, where: Origin) -> Constraints:
        """Read and check one level of constraints."""
        try:
            own = parse_constraints(text or "")
        except ValueError as error:
            self.findings.error(where, str(error))
            return Constraints({})
        name, arch = own.text("instance-type"), own.text("arch")
        if name and self.offers:
            types = {str(offer.instance_type): offer for offer in self.offers}
            if name not in types:
                self.findings.error(where, f"the catalog has no instance type {name!r}{did_you_mean(name, types)}")
            elif arch and types[name].arch not in (None, arch):
                self.findings.error(where, f"ambiguous constraints: {name} is {types[name].arch}, not {arch}")
        return own

    def needs(self, own: Constraints, where: Origin) -> Needs:
        """Merge a level with the model's, and report the result and whatever cannot be carried."""
        merged, dropped = own.with_fallback(self.model)
        if merged.values:
            conflict = f"; the model's {dropped} conflicts with it and is dropped" if dropped.values else ""
            self.findings.note(where, f"resolves to {merged}{conflict}")
        if self.kubernetes:
            return self._pod_needs(merged, where)
        tags = [tag for tag in merged.items("tags") if not tag.startswith("^")]
        self._report_unchecked(merged, tags, where)
        named_type = merged.text("instance-type")
        sizes = {
            "cpu": MILLICORES * merged.amount("cores"),
            "memory": self._memory(merged),
            "disk": self._disk(merged, where),
        }
        return Needs(
            sizes={key: amount for key, amount in sizes.items() if amount},
            arch=self._arch(merged.text("arch"), where) if merged.text("arch") or not named_type else "",
            instance_type=named_type,
            zones=tuple(merged.items("zones")),
            tags=() if self.offers else tuple(tags),
        )

    def _pod_needs(self, merged: Constraints, where: Origin) -> Needs:
        """A pod requests its `mem` and its `cpu-power`, in millicores, and nothing by default."""
        if ignored := [key for key in merged.values if merged.text(key) and key not in _READ_FOR_PODS]:
            self.findings.note(where, f"left out, as Juju puts it in no pod: {', '.join(ignored)}")
        sizes = {"cpu": merged.amount("cpu-power"), "memory": merged.amount("mem")}
        return Needs(
            sizes={key: amount for key, amount in sizes.items() if amount},
            arch=self._arch(merged.text("arch"), where),
            zones=tuple(merged.items("zones")),
            affinities=read_affinities(merged.items("tags"), where, self.findings, buying=bool(self.offers)),
        )

    def _report_unchecked(self, merged: Constraints, tags: list[str], where: Origin) -> None:
        for key in _NO_COUNTERPART:
            if merged.text(key):
                self.findings.lose(where, f"{key}={merged.text(key)} is not checked: a fleet has no such field")
        if excluded := [tag for tag in merged.items("tags") if tag.startswith("^")]:
            self.findings.lose(where, f"tags={','.join(excluded)} is not checked: a workload cannot exclude a tag")
        if tags and self.offers:
            self.findings.lose(where, f"tags={','.join(tags)} is not checked: a catalog's types have no tags")
        if set_up := [key for key in _SET_UP_ONLY if merged.text(key)]:
            self.findings.note(where, f"left out, as it does not choose a machine: {', '.join(set_up)}")

    def _memory(self, merged: Constraints) -> int:
        if merged.amount("mem") or merged.text("instance-type"):
            return merged.amount("mem")
        arch = merged.text("arch") or _DEFAULT_ARCH
        fitting = (
            offer.nominal.get("memory", 0)
            for offer in self.offers
            if offer.nominal.get("cpu", 0) >= MILLICORES * merged.amount("cores") and offer.arch in (None, arch)
        )
        return min(DEFAULT_MEMORY, max(fitting, default=DEFAULT_MEMORY))

    def _disk(self, merged: Constraints, where: Origin) -> int:
        """Juju checks the disk only of types that declare one. The others boot from a volume of the size asked."""
        size = merged.amount("root-disk")
        if not size or all("disk" in offer.nominal for offer in self.offers):
            return size
        if any(0 < offer.nominal.get("disk", 0) < size for offer in self.offers):
            self.findings.lose(where, f"root-disk={show_size(size)} is not checked: only some types declare a disk")
        else:
            self.findings.note(where, f"root-disk={show_size(size)} rules out no type; its volume is not priced")
        return 0

    def _arch(self, asked: str, where: Origin) -> str:
        if not self.offers or any(offer.arch for offer in self.offers):
            return asked or _DEFAULT_ARCH
        if asked:
            self.findings.lose(where, f"arch={asked} is not checked: the catalog gives no architectures")
        return ""
