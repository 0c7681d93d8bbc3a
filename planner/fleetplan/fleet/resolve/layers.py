"""Fold constraint layers from the outside in, keeping where each key came from."""

from collections.abc import Iterable
from typing import Literal

from fleetplan_models.constraints import DroppedKey, Kind, Layer, Resolution, parse_pairs


class _Fold:
    """The constraints in force after some layers, with the layer that set or dropped each key."""

    def __init__(self, start: Resolution) -> None:
        self.kind: Kind = start.kind
        self.values = dict(start.constraints)
        self.set_by = dict(start.set_by)
        self.dropped = list(start.dropped)

    def add(self, name: str, kind: Kind, text: str) -> None:
        """Lay one more layer over the others."""
        if kind != self.kind:
            for key in list(self.values):
                self._drop(key, name, "replaced")
            self.kind = kind
        for key, value in parse_pairs(text).items():
            if key in self.values:
                self._drop(key, name, "overridden" if value else "cleared")
            if value:
                self.values[key] = value
                self.set_by[key] = name

    def _drop(self, key: str, layer: str, how: Literal["overridden", "cleared", "replaced"]) -> None:
        value, origin = self.values.pop(key), self.set_by.pop(key)
        self.dropped.append(DroppedKey(key=key, value=value, set_by=origin, dropped_by=layer, how=how))


def fold_layers(layers: Iterable[tuple[str, Layer]], onto: Resolution | None = None) -> Resolution:
    """Fold layers into one set of constraints.

    Args:
        layers: Each with its name, outermost first.
        onto: The result of layers further out, if there are any.
    """
    fold = _Fold(onto or Resolution(constraints={}, set_by={}))
    for name, layer in layers:
        if layer.constraints is not None:
            fold.add(name, "portable", layer.constraints)
        elif layer.provider_constraints is not None:
            fold.add(name, "provider", layer.provider_constraints)
    return Resolution(kind=fold.kind, constraints=fold.values, set_by=fold.set_by, dropped=tuple(fold.dropped))
