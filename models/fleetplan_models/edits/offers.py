"""What is on sale, one offer at a time, and how some offers are withdrawn or repriced."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from fleetplan_models.base import matches
from fleetplan_models.errors import InputError
from fleetplan_models.machine import HOURS_PER_MONTH, InstanceType, Market, ZonePrice
from fleetplan_models.pool import Pool

if TYPE_CHECKING:
    from fleetplan_models.fleet import Fleet

# A price under the key that a machine would write it: `price` or `price_per_month`. Empty if there is none.
Price = dict[str, Decimal]
# Takes a price to its new value. The second argument is how many hours it pays for.
Repricing = Callable[[Decimal, int], Decimal]
HOURS = {"price": 1, "spot_price": 1, "price_per_month": HOURS_PER_MONTH}
_HOURLY_KEY: dict[Market, str] = {"on-demand": "price", "spot": "spot_price"}
_TYPE_KEYS: dict[Market, tuple[str, ...]] = {"on-demand": ("price", "price_per_month"), "spot": ("spot_price",)}
_AS_ELSEWHERE = ZonePrice()
_MONEY = Decimal("1e-12")


class Offer(NamedTuple):
    """One instance type, on sale in one zone and market, and into one pool if the fleet has any."""

    kind: str
    zone: str | None
    market: Market
    pool: str | None = None

    @property
    def listing(self) -> "Offer":
        """The same offer, whichever pool it is bought into."""
        return self._replace(pool=None)


def money(amount: Decimal) -> Decimal:
    """Round a computed price to what a file can hold."""
    return amount.quantize(_MONEY).normalize()


def listed_price(kind: InstanceType, zone: str | None, market: Market) -> Price:
    """Return what a type costs in one zone and market."""
    key = _HOURLY_KEY[market]
    for source in (kind.zone_prices.get(zone or "", _AS_ELSEWHERE), kind):
        if (price := getattr(source, key)) is not None:
            return {"price": price}
    if market == "on-demand" and kind.price_per_month is not None:
        return {"price_per_month": kind.price_per_month}
    return {}


def _hourly(kind: InstanceType, zone: str | None, market: Market) -> Decimal:
    ((key, price),) = listed_price(kind, zone, market).items()
    return money(price / HOURS[key])


def _listings(kind: InstanceType) -> Iterator[Offer]:
    zones: Sequence[str | None] = kind.sold_in or (None,)
    for zone in zones if kind.on_offer else ():
        yield from (Offer(kind.name, zone, market) for market in _HOURLY_KEY if listed_price(kind, zone, market))


def _offers_into(pool: Pool, kinds: Sequence[InstanceType]) -> Iterator[Offer]:
    named = {kind.name for kind in kinds}.intersection(pool.types or ())
    patterns = ("*",) if pool.types is None else [name for name in pool.types if name not in named]
    for kind in kinds:
        if kind.name in named or matches(kind.name, patterns):
            for offer in _listings(kind):
                in_zone = pool.zones is None or matches(offer.zone or "", pool.zones)
                if in_zone and (pool.markets is None or offer.market in pool.markets):
                    yield offer._replace(pool=pool.name)


def offers_of(fleet: "Fleet") -> list[Offer]:
    """Return all that a fleet may buy."""
    if not fleet.pools:
        return [offer for kind in fleet.instance_types for offer in _listings(kind)]
    return [offer for pool in fleet.pools for offer in _offers_into(pool, fleet.instance_types)]


def _in_every_pool(fleet: "Fleet", chosen: Collection[Offer]) -> dict[str, set[Offer]]:
    """Return, by type, the listings that are chosen whichever pool they are bought into."""
    spared = {offer.listing for offer in offers_of(fleet) if offer not in chosen}
    by_type = defaultdict(set)
    for offer in chosen:
        if offer.listing not in spared:
            by_type[offer.kind].add(offer.listing)
    return by_type


def _with_zone_prices(kind: InstanceType, market: Market, prices: Mapping[str, Decimal | None]) -> InstanceType:
    changed = {
        zone: kind.zone_prices.get(zone, _AS_ELSEWHERE).replace(**{_HOURLY_KEY[market]: price})
        for zone, price in prices.items()
    }
    return kind.replace(zone_prices=kind.zone_prices | changed)


def _withdrawn(kind: InstanceType, gone: Collection[Offer]) -> InstanceType:
    left = [offer for offer in _listings(kind) if offer not in gone]
    if not left:
        return kind.replace(on_offer=False)
    zones = tuple(dict.fromkeys(offer.zone for offer in left))
    if len(zones) < len(kind.sold_in):
        kind = kind.replace(zones=zones)
    # A market that is left in only some of these zones is priced zone by zone.
    for market in {offer.market for offer in gone if offer.zone in zones}:
        prices = {str(offer.zone): _hourly(kind, offer.zone, market) for offer in left if offer.market == market}
        kind = _with_zone_prices(kind, market, dict.fromkeys(kind.zone_prices) | prices)
        kind = kind.replace(**dict.fromkeys(_TYPE_KEYS[market]))
    return kind


def _narrowed(pool: Pool, kinds: Sequence[InstanceType], gone: Collection[Offer]) -> Pool:
    offers = list(_offers_into(pool, kinds))
    left = [offer for offer in offers if offer not in gone]
    if len(left) == len(offers):
        return pool
    if not left:
        return pool.replace(types=())
    zones = {offer.zone for offer in left}
    narrowed = pool.replace(
        types=tuple(dict.fromkeys(offer.kind for offer in left)),
        zones=pool.zones if None in zones else sorted(filter(None, zones)),
        markets=sorted({offer.market for offer in left}),
    )
    if any(offer in gone for offer in _offers_into(narrowed, kinds)):
        raise InputError(f"the pool {pool.name} cannot stop buying only that combination; add offers = false")
    return narrowed


def withdraw(fleet: "Fleet", gone: Collection[Offer]) -> dict[str, Any]:
    """Return a fleet's `instance_types` and `pools` once these offers are off sale."""
    by_type = _in_every_pool(fleet, gone)
    kinds = [_withdrawn(kind, by_type[kind.name]) if kind.name in by_type else kind for kind in fleet.instance_types]
    if not fleet.pools:
        return {"instance_types": kinds}
    return {"instance_types": kinds, "pools": [_narrowed(pool, kinds, gone) for pool in fleet.pools]}


def _repriced_in(kind: InstanceType, market: Market, chosen: Collection[Offer], new: Repricing) -> InstanceType:
    listings = [offer for offer in _listings(kind) if offer.market == market]
    zones = [offer.zone for offer in listings if offer in chosen]
    if not zones:
        return kind
    if len(zones) < len(listings):
        return _with_zone_prices(kind, market, {str(zone): new(_hourly(kind, zone, market), 1) for zone in zones})
    local = {zone: getattr(prices, _HOURLY_KEY[market]) for zone, prices in kind.zone_prices.items()}
    if own_zones := {zone: new(price, 1) for zone, price in local.items() if price is not None}:
        kind = _with_zone_prices(kind, market, own_zones)
    general = {key: getattr(kind, key) for key in _TYPE_KEYS[market]}
    return kind.replace(**{key: new(price, HOURS[key]) for key, price in general.items() if price is not None})


def reprice(fleet: "Fleet", chosen: Collection[Offer], new: Repricing) -> list[InstanceType]:
    """Return a fleet's instance types with new prices for these offers."""
    by_type = _in_every_pool(fleet, chosen)
    if shared := sorted(offer.kind for offer in chosen if offer.listing not in by_type.get(offer.kind, ())):
        raise InputError(f"{shared[0]} has one price in all its pools; choose them all, or add offers = false")
    kinds = []
    for kind in fleet.instance_types:
        repriced = kind
        for market in _HOURLY_KEY if kind.name in by_type else ():
            repriced = _repriced_in(repriced, market, by_type[kind.name], new)
        kinds.append(repriced)
    return kinds
