"""Which columns and rows of a price list are read: as a catalog says, or as a vendor's list needs."""

from collections.abc import Mapping, Sequence

from fleetplan.fleet.formats.hardware_columns import HARDWARE_COLUMNS
from fleetplan.fleet.formats.headings import Heading, parse_heading, synonyms
from fleetplan.fleet.formats.read import FilePath, file_error
from fleetplan.fleet.formats.sheet import Sheet
from fleetplan.fleet.formats.table import RowChoice, read_table
from fleetplan_models.base import matches
from fleetplan_models.errors import did_you_mean
from fleetplan_models.machine import Catalog

# Where a list has several of these, the first names the type: "Name" is often prose beside an "API Name".
NAMES = ("api_name", "instance_type", "name", "type")
COLUMNS = HARDWARE_COLUMNS | synonyms(
    api_name="",
    instance_type="machine type,server type,instance name,instance,vm size,arm sku name,flavor,flavour",
    name="",
    type="sku,size,plan,slug",
    spot_price="spot,spot cost,spot rate,price spot,linux spot,linux spot cost,linux spot average cost,preemptible,"
    "preemptible price",
    least_spot_price="linux spot minimum cost",
    max_count="quota",
    family="",
    lead_time="",
)
_UNREAD = Heading("unread")

# AWS's bulk list has a row for every term, tenancy and licence. These are the shared Linux machines on demand.
_AWS_MARKS = {"termtype", "priceperunit", "instance type"}
_AWS_WHERE = {
    "TermType": ("OnDemand",),
    "Tenancy": ("Shared",),
    "Operating System": ("Linux",),
    "Pre Installed S/W": ("NA",),
    "CapacityStatus": ("Used", ""),
    "License Model": ("No License required", ""),
    "MarketOption": ("OnDemand", ""),
    "Location Type": ("AWS Region",),
    "Unit": ("Hrs",),
    "Instance Type": ("?*",),
}
_AWS_COLUMNS = {
    "name": "Instance Type",
    "price": "PricePerUnit",
    "currency": "Currency",
    "region": "Region Code",
    "cpu": "vCPU",
    "memory": "Memory",
    "local disk (GB)": "Storage",
    "gpus": "GPU",
    "processor": "Physical Processor",
}


def is_aws_bulk(header: Sequence[str]) -> bool:
    """Whether a header is that of AWS's bulk price list."""
    return {title.lower() for title in header} >= _AWS_MARKS


class _Layout:
    """Reads one catalog's file."""

    def __init__(self, catalog: Catalog, path: FilePath) -> None:
        self._catalog, self._path = catalog, path
        self._own_titles = {title.lower() for title in (*catalog.columns.values(), *catalog.where)}

    def is_heading(self, text: str) -> bool:
        return text.lower() in self._own_titles or parse_heading(text).stem in COLUMNS

    def _position(self, header: Sequence[str], title: str, key: str) -> int:
        titles = [each.lower() for each in header]
        if title.lower() not in titles:
            raise file_error(self._path, f"has no column {title!r}, which `{key}` names{did_you_mean(title, header)}")
        return titles.index(title.lower())

    def choose(self, header: list[str]) -> RowChoice | None:
        titles = [title.lower() for title in header]
        # A workbook's other sheets are passed over later, and need not have these columns.
        where = {title.lower(): wanted for title, wanted in self._catalog.where.items() if title.lower() in titles}
        needle = ""
        if is_aws_bulk(header):
            needle = "" if "termtype" in where else "OnDemand"
            where = {title.lower(): wanted for title, wanted in _AWS_WHERE.items() if title.lower() in titles} | where
        tests = [(titles.index(title), wanted, dict[str, bool]()) for title, wanted in where.items()]

        def keeps(cells: list[str]) -> bool:
            for position, wanted, verdicts in tests:
                cell = cells[position] if position < len(cells) else ""
                if cell not in verdicts:
                    verdicts[cell] = matches(cell.strip(), wanted)
                if not verdicts[cell]:
                    return False
            return True

        return RowChoice(keeps, needle) if tests else None

    def _named(self, header: Sequence[str], columns: Mapping[str, str]) -> dict[int, Heading]:
        named = {}
        for ours, title in columns.items():
            heading, position = parse_heading(ours), self._position(header, title, "columns")
            if heading.stem not in COLUMNS:
                hint = did_you_mean(ours, set(COLUMNS.values()))
                raise file_error(self._path, f"`columns` has {ours!r}, which is not a column of a price list{hint}")
            stem = parse_heading(NAMES[0]).stem if COLUMNS[heading.stem] in NAMES else heading.stem
            named[position] = Heading(stem, heading.units or parse_heading(title).units)
        return named

    def renamed(self, header: Sequence[str]) -> dict[int, Heading]:
        """Return the headings that take the place of the list's own. A column that is named has no rival."""
        for title in self._catalog.where:
            self._position(header, title, "where")
        headings = dict(enumerate(map(parse_heading, header)))
        if is_aws_bulk(header):
            titles = {title.lower() for title in header}
            present = {ours: title for ours, title in _AWS_COLUMNS.items() if title.lower() in titles}
            headings = dict.fromkeys(headings, _UNREAD) | self._named(header, present)
        named = self._named(header, self._catalog.columns)
        taken = {COLUMNS[heading.stem] for heading in named.values()}
        return {
            at: _UNREAD if COLUMNS.get(heading.stem) in taken else heading for at, heading in headings.items()
        } | named


def open_price_list(catalog: Catalog, path: FilePath) -> Sheet:
    """Return the rows of a catalog's file that it chooses, with its columns recognised."""
    layout = _Layout(catalog, path)
    table = read_table(path, layout.is_heading, layout.choose, sheet=catalog.sheet)
    return Sheet(table, COLUMNS, layout.renamed(table.header))
