"""How a value becomes JSON, and the JSON objects that audit lines, commands and the API have in common.

A `Shape` is a dataclass whose fields are the JSON object's fields, in camel case. pydantic derives both the
JSON and its OpenAPI schema from that one declaration, so the two cannot differ.
"""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

from pydantic import ConfigDict, Field, GetPydanticSchema, PlainSerializer, TypeAdapter, computed_field
from pydantic.alias_generators import to_camel

from elman.policy.guard import Impact
from elman.policy.retention import Retention
from elman.policy.rules import Bounds, parse_lane_topic

T = TypeVar("T")

_OPAQUE = GetPydanticSchema(lambda _, schema_of: schema_of(Any))
"""Keeps pydantic from describing a type whose own fields never appear in JSON."""

NotInJson = Annotated[T, _OPAQUE, Field(exclude=True)]
AsText = Annotated[T, _OPAQUE, PlainSerializer(str, return_type=str)]
"""A value, such as an error, that JSON shows as its `str()`."""
RetentionMs = Annotated[Retention, _OPAQUE, PlainSerializer(Retention.to_kafka, return_type=int)]
"""JSON shows it in milliseconds, with -1 for unlimited."""

# `@json_property` marks a property of a shape that is also a field of its JSON.
if TYPE_CHECKING:
    json_property = property
else:
    # pydantic marks a computed field as `readOnly` in the schema, which no other field of an answer is.
    json_property = computed_field(json_schema_extra=lambda schema: schema.pop("readOnly", None))


class Shape:
    """Set `schema_name` on a subclass that has another name in the OpenAPI document."""

    __slots__ = ()
    __pydantic_config__ = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        json_schema_serialization_defaults_required=True,
        model_title_generator=lambda shape: vars(shape).get("schema_name", shape.__name__),
    )

    def to_json(self) -> dict[str, Any]:
        shape: type = type(self)
        document: dict[str, Any] = _adapter(shape).dump_python(self, mode="json", by_alias=True)
        return document


@cache
def _adapter(shape: type) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


@dataclass(frozen=True)
class GroupImpact(Shape):
    group: str
    unread: int
    at_risk: int
    vanished: bool


@dataclass(frozen=True)
class ImpactJson(Shape):
    schema_name = "Impact"

    records: int
    bytes: int | None
    unread_groups: list[str]
    records_within_hour: int
    groups: list[GroupImpact]
    freed_min_bytes: Annotated[
        int | None, Field(description="The least that one replica's disk gets back. Null if unknown.")
    ]
    freed_max_bytes: Annotated[
        int | None, Field(description="The most that one replica's disk gets back. Null if unknown.")
    ]
    at_most: Annotated[
        bool, Field(description="The record counts are upper limits, as on a compacted topic.")
    ]
    undated_records: Annotated[
        int,
        Field(
            description="Of unknown age, behind a future stamp. Left out when 0.",
            exclude_if=lambda records: records == 0,
        ),
    ] = 0

    @classmethod
    def of(cls, impact: Impact | None) -> Self | None:
        if impact is None:
            return None
        return cls(
            records=impact.records,
            bytes=impact.bytes,
            unread_groups=[lag.group for lag in impact.unread_groups],
            records_within_hour=impact.records_soon,
            groups=[GroupImpact(lag.group, lag.unread, lag.at_risk, lag.vanished) for lag in impact.lags],
            freed_min_bytes=impact.freed.least if impact.freed else None,
            freed_max_bytes=impact.freed.most if impact.freed else None,
            at_most=impact.at_most,
            undated_records=impact.undated,
        )


def impact_json(impact: Impact | None) -> dict[str, Any] | None:
    """An impact as an audit line holds it."""
    shape = ImpactJson.of(impact)
    return shape.to_json() if shape else None


@dataclass(frozen=True)
class BoundsJson(Shape):
    schema_name = "Bounds"

    min_ms: RetentionMs
    optimal_ms: RetentionMs | None
    max_ms: Annotated[RetentionMs, Field(description="Unlimited is -1, as for every retention.")]

    @staticmethod
    def of_bounds(bounds: Bounds) -> "BoundsJson":
        return BoundsJson(bounds.min, bounds.optimal, bounds.max)


@dataclass(frozen=True)
class LaneParts(Shape):
    """The parts of a topic's name. All are None for a topic that is not in a lane."""

    lane: str | None
    tenant: str | None
    stream: str | None

    @staticmethod
    def of_topic(topic: str) -> "LaneParts":
        parts = parse_lane_topic(topic)
        return LaneParts(parts.lane, parts.tenant, parts.stream) if parts else LaneParts(None, None, None)
