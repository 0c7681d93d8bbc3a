"""One row of a machine inventory."""

from collections.abc import Mapping
from typing import Any

from fleetplan.fleet.formats.hardware_columns import HARDWARE_COLUMNS, given, hardware_fields, price_fields
from fleetplan.fleet.formats.headings import synonyms
from fleetplan.fleet.formats.record import Record
from fleetplan.importers.csv import extras

COLUMNS = HARDWARE_COLUMNS | synonyms(
    name="",
    machine="machine name,host,hostname,node,node name,server,server name,vm,vm name,instance name",
    count="quantity,qty",
    instance_type="type,machine type,server type,flavor,flavour,sku,vm size",
    mesh_tags="tags",
    taints="taint",
    labels="",
    rack="",
    sovereign_group="",
    sovereign_role="",
    committed_cpu="reserved cpu",
    committed_memory="reserved memory",
    committed_disk="reserved disk",
    market="lifecycle,capacity type",
    keep="",
    pool="node pool,node group",
    down="",
    retires_after="retires,retirement",
)
# In the order in which they are taken for the name.
NAMES: tuple[str, ...] = ("name", "machine")


def machine_fields(record: Record, labels: Mapping[str, int], resources: Mapping[str, int]) -> dict[str, Any]:
    """Return the fields of a machine that a row fills in.

    Args:
        record: The row.
        labels: The position of each `label: KEY` column, by key.
        resources: The same for `resource: KEY`.
    """
    fields = hardware_fields(record) | price_fields(record.price("price"))
    if own := extras.resources(record, resources):
        fields["allocatable"] = fields.get("allocatable", {}) | own
    market = extras.keyword(record, "market")
    return fields | given(
        count=record.number("count", whole=True),
        instance_type=record.text("instance_type"),
        zone=record.text("zone"),
        mesh_tags=record.words("mesh_tags"),
        taints=record.words("taints"),
        labels=given(rack=record.text("rack")) | extras.labels(record, labels),
        sovereign_group=record.text("sovereign_group"),
        sovereign_role=extras.keyword(record, "sovereign_role"),
        committed=given(
            cpu=record.cpu("committed_cpu"), memory=record.size("committed_memory"), disk=record.size("committed_disk")
        ),
        market="on-demand" if market == "ondemand" else market,
        keep=record.flag("keep"),
        pool=record.text("pool"),
        down=record.flag("down"),
        retires_after_month=record.number("retires_after", whole=True, units=("month",)),
    )
