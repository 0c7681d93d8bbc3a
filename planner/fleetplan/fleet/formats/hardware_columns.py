"""The columns that describe a machine, which price lists and inventories share."""

import re
from decimal import Decimal
from typing import Any

from fleetplan.fleet.formats.headings import synonyms
from fleetplan.fleet.formats.record import Record

HARDWARE_COLUMNS = synonyms(
    provider="cloud,cloud provider",
    region="location,region code",
    zone="zones,az,azs,availability zone,availability zones",
    arch="architecture,cpu architecture,cpu arch,processor architecture",
    cpu="cpus,vcpu,vcpus,vcpu(s),cpu(s),cores,cpu cores,cpu count,vcpu count,number of cores,number of vcpus,num cpus",
    memory="mem,ram,instance memory,memory size",
    disk="storage,disk size,ssd,root disk,disk space",
    local_disk="local nvme,nvme,local ssd,local storage,instance storage",
    allocatable_cpu="cpu allocatable,allocatable vcpu,allocatable vcpus",
    allocatable_memory="memory allocatable,allocatable mem,allocatable ram",
    allocatable_disk="disk allocatable,allocatable storage",
    pods="max pods,allocatable pods",
    gpus="gpu,gpu count,number of gpus,num gpus,accelerator count",
    gpu_model="gpu name,gpu type,accelerator,accelerator type,accelerator name",
    processor="physical processor,cpu model",
    performance="relative performance",
    currency="currency code",
    price="cost,rate,on demand,on demand price,price on demand,on demand cost,on demand rate,list price,unit price,"
    "price per unit,linux on demand,linux on demand cost,on demand linux,linux price,retail price,pay as you go",
)
_ARCHES = dict.fromkeys(("amd64", "x86_64", "x86-64", "x64", "x86_64_mac"), "amd64")
_ARCHES |= dict.fromkeys(("arm64", "aarch64", "arm64_mac"), "arm64")
_PROCESSORS = {
    "arm64": re.compile(r"graviton|ampere|apple|axion|cobalt|grace", re.IGNORECASE),
    "amd64": re.compile(r"intel|xeon|\bamd\b|epyc", re.IGNORECASE),
}


def given(**fields: Any) -> dict[str, Any]:
    """Return the fields that have a value."""
    return {key: value for key, value in fields.items() if value is not None and value != {}}


def price_fields(price: tuple[Decimal, str] | None, factor: Decimal = Decimal(1)) -> dict[str, Any]:
    if price is None:
        return {}
    return {"price" if price[1] == "hour" else "price_per_month": tidy_price(price[0] * factor)}


def tidy_price(amount: Decimal) -> Decimal:
    """Round off what a division or a spreadsheet's floating point left behind."""
    return Decimal(f"{amount:.12f}".rstrip("0"))


def _drive_size(advertised: str | None) -> str | None:
    """Return what a drive holds: its makers count in powers of 1000."""
    if advertised is None or not advertised.endswith(("Gi", "Ti")):
        return advertised
    size = Decimal(advertised[:-2]) * (10**9 if advertised.endswith("Gi") else 10**12)
    return f"{int(size) // 2**20}Mi"


def _arch(record: Record) -> str | None:
    stated, processor = record.text("arch"), record.text("processor") or ""
    # AWS's own list says `64-bit` of x86 and Arm alike.
    if stated and "bit" not in stated.lower():
        known = (_ARCHES[word] for word in re.split(r"[\s,]+", stated.lower()) if word in _ARCHES)
        return next(known, stated)
    return next((arch for arch, makers in _PROCESSORS.items() if makers.search(processor)), None)


def hardware_fields(record: Record) -> dict[str, Any]:
    """Return a row's fields for a machine or an instance type, apart from its name, zones and price."""
    disk, local = record.size("disk"), record.size("local_disk")
    advertised = given(cpu=record.cpu("cpu"), memory=record.size("memory"), disk=disk or local)
    usable = given(
        cpu=record.cpu("allocatable_cpu"),
        memory=record.size("allocatable_memory"),
        disk=record.size("allocatable_disk") or disk or _drive_size(local),
        pods=record.number("pods", whole=True),
    )
    allocatable = advertised | usable
    devices = record.number("gpus")
    # A slice of a device, which some lists give as 0 or as a fraction, is not a device.
    whole_devices = int(devices or 0)
    return given(
        provider=record.text("provider"),
        region=record.text("region"),
        arch=_arch(record),
        performance=record.number("performance"),
        allocatable=allocatable,
        nominal=advertised if advertised.items() - allocatable.items() else None,
        gpus=given(count=whole_devices, model=record.text("gpu_model")) if whole_devices else None,
    )
