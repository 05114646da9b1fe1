"""`@json_property`: a property of a `Shape` that is also a field of its JSON."""

from typing import TYPE_CHECKING

from pydantic import computed_field

__all__ = ["json_property"]

if TYPE_CHECKING:
    from builtins import property as json_property
else:
    # pydantic marks a computed field as `readOnly` in the schema, which no other field of an answer is.
    json_property = computed_field(json_schema_extra=lambda schema: schema.pop("readOnly", None))
