"""A fleet's price lists, read into instance types."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fleetplan.fleet.formats.hardware_columns import given, tidy_price
from fleetplan.fleet.formats.numbers import one_currency
from fleetplan.fleet.formats.price_list import FleetSoFar, Listing, PriceList
from fleetplan.fleet.formats.read import file_error
from fleetplan.fleet.formats.validation import validate
from fleetplan_models.commitments import Reservation
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Fleet, Origin
from fleetplan_models.machine import HOURS_PER_MONTH, InstanceType
from fleetplan_models.words import counted, listed

_PRICE_KEYS = ("price", "price_per_month", "spot_price")
# Two lists of the same types would otherwise give an error for each.
_MOST_ERRORS = 200
# A region and a zone, either of which may be unknown.
Place = tuple[str | None, str | None]


def _clash(first: Listing, second: Listing, one: dict[str, Any], other: dict[str, Any]) -> InputError:
    differing = " and ".join(sorted(key for key in one.keys() | other.keys() if one.get(key) != other.get(key)))
    if first.file == second.file and first.line != second.line:
        advice = "keep one row, or choose rows with `where`"
        message = f"{second.name!r} is also on line {first.line}, with another {differing}; {advice}"
    else:
        message = f"{second.name!r} is also in {first.file}; exclude it from one of the catalogs"
    return file_error(second.file, message, f"line {second.line}")


def _by_place(listings: Sequence[Listing]) -> dict[Place, Listing]:
    places: dict[Place, Listing] = {}
    for listing in listings:
        if listing.hardware != listings[0].hardware:
            raise _clash(listings[0], listing, listings[0].hardware, listing.hardware)
        for zone in listing.zones or (None,):
            first = places.setdefault((listing.region, zone), listing)
            if first.prices != listing.prices or first.file != listing.file:
                raise _clash(first, listing, first.prices, listing.prices)
    return places


def _hourly(prices: dict[str, Any]) -> dict[str, Any]:
    monthly = prices.get("price_per_month")
    price = prices.get("price") if monthly is None else tidy_price(monthly / HOURS_PER_MONTH)
    return given(price=price, spot_price=prices.get("spot_price"))


def _sale(listings: Sequence[Listing]) -> dict[str, Any]:
    """Return the fields that say where a type is sold, and at what prices."""
    places = _by_place(listings)
    regions, first = {region for region, _ in places}, listings[0]
    if len(regions) == 1 and all(listing.prices == first.prices for listing in listings):
        zones = [zone for _, zone in places if zone is not None]
        return first.prices | given(region=first.region, zones=zones or None)
    # Where a list gives a region no zones, the region is one zone of its own name.
    by_zone = {zone or region or "": listing for (region, zone), listing in places.items()}
    if "" in by_zone or len(by_zone) < len(places):
        raise _clash(first, listings[-1], first.prices, listings[-1].prices)
    local = {zone: _hourly(listing.prices) for zone, listing in by_zone.items()}
    if len(regions) > 1:
        return {"zone_prices": {zone: local[zone] | given(region=each.region) for zone, each in by_zone.items()}}
    # A machine in a zone that is not listed is taken to cost the most that any does.
    everywhere = (key for key in ("price", "spot_price") if all(key in prices for prices in local.values()))
    dearest = {key: max(prices[key] for prices in local.values()) for key in everywhere}
    return dearest | given(region=first.region, zones=list(local), zone_prices=local)


def _for_sale(listings: Sequence[Listing]) -> Sequence[Listing]:
    """Rows that are off sale count only for a type that has no others, and then those of one list."""
    return [each for each in listings if each.on_offer] or [each for each in listings if each.file == listings[0].file]


def _origin(listing: Listing) -> Origin:
    return Origin(listing.file, f"line {listing.line} ({listing.name})")


def _type(listings: Sequence[Listing], on_offer: bool) -> InstanceType:
    first = listings[0]
    fields = first.hardware | _sale(listings) | {"name": first.name} | ({} if on_offer else {"on_offer": False})
    return validate(InstanceType, fields, *_origin(first))


def _repriced(kind: InstanceType, listings: Sequence[Listing]) -> InstanceType:
    """Return a type that is described elsewhere, under the prices of a list that has nothing else."""
    sale = _sale(listings)
    stale = {"zone_prices"}
    if sale.keys() & {"price", "price_per_month", "zone_prices"}:
        stale |= {"price", "price_per_month"}
    if sale.keys() & {"zones", "zone_prices"}:
        stale |= {"zone", "zones"}
    kept = {name: getattr(kind, name) for name in kind.model_fields_set - stale}
    off_sale = {} if listings[0].on_offer else {"on_offer": False}
    return validate(InstanceType, listings[0].hardware | kept | sale | off_sale, *_origin(listings[0]))


def _so_far(fleet: Fleet) -> FleetSoFar:
    reserved = [deal.instance_type for deal in fleet.commitments if isinstance(deal, Reservation)]
    in_use = {*reserved, *(machine.instance_type for machine in fleet.machines if machine.instance_type)}
    regions = {machine.region for machine in fleet.machines if machine.region}
    return FleetSoFar({kind.name for kind in fleet.instance_types}, in_use, regions)


def _by_name(listings: Iterable[Listing]) -> dict[str, Sequence[Listing]]:
    rows = defaultdict(list)
    for listing in listings:
        rows[listing.name].append(listing)
    return {name: _for_sale(found) for name, found in rows.items()}


class _Expansion:
    """The types of one fleet, as its price lists add to them."""

    def __init__(self, fleet: Fleet) -> None:
        self._priced = {
            kind.name for kind in fleet.instance_types if kind.model_fields_set & {*_PRICE_KEYS, "zone_prices"}
        }
        self.types = list(fleet.instance_types)
        self.origins: dict[tuple[str, str], Origin] = {}
        self.errors: list[Diagnostic] = []
        self.unsized: list[str] = []
        self._positions = {kind.name: position for position, kind in enumerate(self.types)}

    def add(self, listings: Sequence[Listing], *, sized: bool) -> None:
        name = listings[0].name
        try:
            if name not in self._positions:
                self.types.append(_type(listings, on_offer=sized and listings[0].on_offer))
                self._positions[name] = len(self.types) - 1
                self.origins["instance_types", name] = _origin(listings[0])
                self.unsized += [] if sized else [name]
            elif name not in self._priced:
                self.types[self._positions[name]] = _repriced(self.types[self._positions[name]], listings)
        except InputError as error:
            self.errors += error.errors


def _currency(fleet: Fleet, lists: Sequence[PriceList]) -> str | None:
    seen = [fleet.currency] if fleet.currency else []
    for each in lists:
        seen += each.sheet.currencies
        try:
            one_currency(seen)
        except ValueError as error:
            message = f"with the rest of the fleet, it {error}; prices are never converted"
            raise file_error(each.sheet.table.file, message) from None
    return fleet.currency or one_currency(seen)


def expand_catalogs(fleet: Fleet, folder: Path = Path()) -> Fleet:
    """Return the fleet with its price lists, found from `folder`, read into `instance_types`.

    A type that the fleet declares wins over a row of the same name. A list of prices alone prices the types of the
    other lists, and the declared ones that state no price.
    """
    if not fleet.catalogs:
        return fleet
    expansion, so_far = _Expansion(fleet), _so_far(fleet)
    lists: list[tuple[PriceList, list[Listing]]] = []
    for catalog in fleet.catalogs:
        try:
            price_list = PriceList(catalog, folder / catalog.path, so_far)
            lists.append((price_list, price_list.listings()))
        except InputError as error:
            expansion.errors += error.errors
    for sized in (True, False):
        for listings in _by_name(row for each, rows in lists if each.sized == sized for row in rows).values():
            expansion.add(listings, sized=sized)
    if expansion.errors:
        raise InputError(*expansion.errors[:_MOST_ERRORS])
    currency = given(currency=_currency(fleet, [each for each, _ in lists]))
    expanded = fleet.replace(catalogs=(), instance_types=expansion.types, **currency).with_origins(expansion.origins)
    return expanded.with_notices(_unsized_notice(fleet, expansion.unsized))


def _unsized_notice(fleet: Fleet, names: Sequence[str]) -> list[Diagnostic]:
    if not names:
        return []
    file, field = fleet.locate("catalogs")
    message = f"{counted(len(names), 'type')} with a price and no size cannot be bought: {listed(names, 3)}"
    return [Diagnostic(file=file, field=field, message=message)]
