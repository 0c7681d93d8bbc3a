"""Fold constraint layers from the outside in, keeping where each key came from."""

from collections.abc import Iterable
from typing import Literal

from fleetplan_models.constraints import DroppedKey, Kind, Layer, Resolution, parse_pairs


def fold_layers(layers: Iterable[tuple[str, Layer]], onto: Resolution | None = None) -> Resolution:
    """Fold named layers, outermost first, onto an earlier result."""
    kind: Kind = onto.kind if onto else "portable"
    values = dict(onto.constraints) if onto else {}
    set_by = dict(onto.set_by) if onto else {}
    dropped = list(onto.dropped) if onto else []

    def drop(key: str, layer_name: str, how: Literal["overridden", "cleared", "replaced"]) -> None:
        value, origin = values.pop(key), set_by.pop(key)
        dropped.append(DroppedKey(key=key, value=value, set_by=origin, dropped_by=layer_name, how=how))

    for name, layer in layers:
        text = layer.provider_constraints if layer.constraints is None else layer.constraints
        if text is None:
            continue
        layer_kind: Kind = "provider" if layer.constraints is None else "portable"
        if layer_kind != kind:
            for key in list(values):
                drop(key, name, "replaced")
            kind = layer_kind
        for key, value in parse_pairs(text).items():
            if key in values:
                drop(key, name, "overridden" if value else "cleared")
            if value:
                values[key], set_by[key] = value, name
    return Resolution(kind=kind, constraints=values, set_by=set_by, dropped=tuple(dropped))
