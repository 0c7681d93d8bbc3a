"""JSON Schema of the files that users write, for editors."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from fleetplan_models.quantities import BUILT_IN_KEYS

Schema = dict[str, Any]

_QUANTITY = {"type": ["number", "string"], "minimum": 0}
_QUANTITIES = {
    "type": "object",
    "properties": dict.fromkeys(BUILT_IN_KEYS, _QUANTITY),
    "additionalProperties": _QUANTITY,
}
_QUANTITY_FIELDS = ("requests", "allocatable", "nominal", "committed")
# The short forms that validators expand, and that pydantic therefore cannot see: by model, and by field.
_SHORT_MODELS = {"Catalog": "string", "Colocation": "string", "Separation": "string"}
_SHORT_FIELDS = {"spot": "boolean", "revision": "integer"}
# Pydantic leaves the limits of a decimal under its own names.
_LIMITS = {"ge": "minimum", "le": "maximum", "lt": "exclusiveMaximum"}


class _ForEditors(GenerateJsonSchema):
    """Leaves out the titles of fields, and any default but a plain one."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> Schema:
        described = super().default_schema(schema)
        if not isinstance(schema.get("default"), bool | int | str):
            described.pop("default", None)
        return described


def _field(name: str, schema: Schema) -> Schema:
    schema = {_LIMITS.get(key, key): value for key, value in schema.items()}
    if "anyOf" in schema:
        schema["anyOf"] = [_field(name, branch) for branch in schema["anyOf"]]
    elif name in _QUANTITY_FIELDS and schema.get("additionalProperties") is True:
        schema |= _QUANTITIES
    elif name in _SHORT_FIELDS and schema.get("type") in ("number", "string"):
        schema["type"] = [schema["type"], _SHORT_FIELDS[name]]
    return schema


def json_schema(model: type[BaseModel]) -> Schema:
    """Return a model's schema, with the short forms that its files may use."""
    schema = model.model_json_schema(schema_generator=_ForEditors)
    for name, definition in [("", schema), *schema.get("$defs", {}).items()]:
        if "properties" in definition:
            definition["properties"] = {key: _field(key, value) for key, value in definition["properties"].items()}
        if name in _SHORT_MODELS:
            definition["type"] = ["object", _SHORT_MODELS[name]]
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema}
