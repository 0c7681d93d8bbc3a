"""A catalog as the nodes that a cluster could have, for an input that has none."""

from collections.abc import Iterator, Mapping, Sequence
from string import ascii_lowercase

from fleetplan.importers.kubernetes.labels import ARCH, INSTANCE_TYPE, MARKET_LABELS, OS, REGION, ZONE
from fleetplan.importers.kubernetes.nodes.type_labels import is_burstable, is_named, type_labels
from fleetplan.importers.kubernetes.report import Site
from fleetplan.importers.kubernetes.schema.pods import PodSpec
from fleetplan_models.machine import Catalog, InstanceType

_LABEL_VALUES = ((OS, "linux"), (ARCH, "{arch}"), (INSTANCE_TYPE, "{name}"))
_USUAL_ZONES = 3


def node_keys(spec: PodSpec) -> Iterator[tuple[str, Sequence[str]]]:
    """Yield each node label that a pod reads, with the values that it asks for."""
    affinity = spec.affinity.node_affinity
    terms = [each.preference for each in affinity.preferred]
    terms += affinity.required.node_selector_terms if affinity.required else ()
    yield from ((key, (value,)) for key, value in spec.node_selector.items())
    for term in terms:
        yield from ((test.key, test.values if test.operator == "In" else ()) for test in term.match_expressions)
    yield from ((each.topology_key, ()) for each in spec.topology_spread_constraints)
    for pods in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity):
        yield from ((each.topology_key, ()) for each in pods.terms)


def asked_labels(specs: Sequence[PodSpec]) -> dict[str, set[str]]:
    """Return each node label that some pod reads, with the values that pods ask for."""
    asked: dict[str, set[str]] = {}
    for spec in specs:
        for key, values in node_keys(spec):
            asked.setdefault(key, set()).update(filter(None, values))
    return asked


def without_burstable(catalog: Catalog, types: Sequence[InstanceType], asked: Mapping[str, set[str]]) -> Catalog:
    """Take the burstable types that no pod asks for off sale, unless the catalog was narrowed to such types."""
    unasked = [kind.name for kind in types if is_burstable(kind.name) and not is_named(type_labels(kind), asked)]
    if catalog.include or len(unasked) in (0, len(types)):
        return catalog
    return catalog.replace(exclude=(*catalog.exclude, *unasked))


def describe_as_nodes(catalog: Catalog, specs: Sequence[PodSpec], site: Site) -> Catalog:
    """Give a catalog's types the labels that a kubelet would, and the region and zones that the pods call for."""
    asked = asked_labels(specs)
    labels = {key: value for keys, value in _LABEL_VALUES for key in keys if key == keys[0] or key in asked}
    markets = {key: values for key, values in MARKET_LABELS.items() if key in asked}
    labels |= {key: values.on_demand for key, values in markets.items() if values.on_demand}
    catalog = catalog.replace(labels=labels | catalog.labels)
    if markets:
        catalog = catalog.replace(
            spot_labels={key: values.spot for key, values in markets.items()} | catalog.spot_labels
        )

    regions = {value for key in REGION for value in asked.get(key, ())}
    if catalog.region is None and len(regions) == 1:
        catalog = catalog.replace(region=regions.pop())
        site.note("", f"is taken to be for {catalog.region}, the one region that the pods name")

    if not catalog.zones and not asked.keys().isdisjoint(ZONE):
        named = sorted({value for key in ZONE for value in asked.get(key, ())})
        spreads = [each for spec in specs for each in spec.topology_spread_constraints if each.topology_key in ZONE]
        count = max(_USUAL_ZONES, len(named), *(each.min_domains for each in spreads))
        stem = named[0][:-1] if named and named[0][-1].isalpha() else catalog.region or "zone-"
        zones = list(dict.fromkeys([*named, *(stem + letter for letter in ascii_lowercase)]))[:count]
        catalog = catalog.replace(zones=sorted(zones))
        site.note("", f"names no zones, and the pods need them; every type is offered in {', '.join(catalog.zones)}")
    return catalog
