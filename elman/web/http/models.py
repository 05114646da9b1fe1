"""The base models and field types that validate a request's path, query and body."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticCustomError

from elman.topics.change import exempt

MAX_NEW_PARTITIONS = 10_000

_NAME, _TENANT, _PATTERN = r"^[A-Za-z0-9._-]+$", r"^[A-Za-z0-9_-]+$", r"^[A-Za-z0-9._*?\[\]!-]+$"
PATTERNS_IN_WORDS = {
    _NAME: "a name of ASCII letters, digits, '.', '_' and '-'",
    _TENANT: "a name of ASCII letters, digits, '_' and '-'",
    _PATTERN: "one topic's name, or a pattern such as events.acme.*",
}


def _not_dots(name: str) -> str:
    if name in (".", ".."):
        raise PydanticCustomError("dots", "no topic can be called . or ..")
    return name


Name = Annotated[
    str,
    Field(pattern=_NAME, max_length=249, examples=["events.acme.firewall"]),
    AfterValidator(_not_dots),
]
Pattern = Annotated[str, Field(pattern=_PATTERN, max_length=249, examples=["events.acme.*"])]
Tenant = Annotated[str, Field(pattern=_TENANT, max_length=249, examples=["acme"])]
Stream = Annotated[str, Field(pattern=_NAME, max_length=249, examples=["firewall"])]
ShortText = Annotated[str, Field(max_length=249)]
Long = Annotated[int, Field(ge=0, le=2**63 - 1)]
Index = Annotated[int, Field(ge=0, le=2**31 - 1)]
PartitionCount = Annotated[int, Field(ge=1, le=MAX_NEW_PARTITIONS)]
ReplicaCount = Annotated[int, Field(ge=1, le=2**15 - 1)]
ExemptionMs = Annotated[int, Field(ge=1, le=exempt.MAX_EXEMPTION_MS)]
ExemptionReason = Annotated[str, Field(min_length=1, max_length=exempt.MAX_REASON_LENGTH)]
Cursor = Annotated[str | None, Field(max_length=2000, description="The `next` of the page before.")]
AcceptLoss = Annotated[bool, Field(description="Go ahead although records would be lost.")]
ValidateOnly = Annotated[bool, Field(description="Say what would happen, and change nothing.")]


class Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)


class Body(Model):
    """JSON has types, so `"acceptLoss": "no"` is refused rather than guessed at."""

    model_config = ConfigDict(strict=True)


class NoParams(Model):
    pass


class TopicParams(Model):
    name: Name


class Paging(Model):
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    cursor: Cursor = None
