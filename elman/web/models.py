"""What a request may say, in its path, query and body. Anything else is refused."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticCustomError

from elman.audit.record import Action
from elman.policy.decide import Reason, State
from elman.policy.guard import Hold
from elman.topics import exempt, grow, lanes, records

MOST_TOPICS = 1000
MOST_PARTITIONS = 10_000


def _not_dots(name: str) -> str:
    if name in (".", ".."):
        raise PydanticCustomError("dots", "no topic can be called . or ..")
    return name


Name = Annotated[
    str,
    Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=249, examples=["events.acme.firewall"]),
    AfterValidator(_not_dots),
]
Pattern = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9._*?\[\]!-]+$", max_length=249, examples=["events.acme.*"])
]
Word = Annotated[str, Field(max_length=249)]
Long = Annotated[int, Field(ge=0, le=2**63 - 1)]
Index = Annotated[int, Field(ge=0, le=2**31 - 1)]
PartitionCount = Annotated[int, Field(ge=1, le=MOST_PARTITIONS)]
ReplicaCount = Annotated[int, Field(ge=1, le=2**15 - 1)]
Span = Annotated[int, Field(ge=1, le=exempt.LONGEST_MS)]
Why = Annotated[str, Field(min_length=1, max_length=exempt.LONGEST_REASON)]
Value = str | int | float | bool
Cursor = Annotated[str | None, Field(max_length=2000, description="The `next` of the page before.")]
Consent = Annotated[bool, Field(description="Go ahead although records would be lost.")]
Rehearsal = Annotated[bool, Field(description="Say what would happen, and change nothing.")]


class Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)


class Body(Model):
    """JSON has types, so `"acceptLoss": "no"` is refused rather than guessed at."""

    model_config = ConfigDict(strict=True)


class Nothing(Model):
    pass


class OfNode(Model):
    id: Annotated[str, Field(min_length=1, max_length=249)]


class OfTopic(Model):
    name: Name


class OfPartition(OfTopic):
    index: Index


class Paging(Model):
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    cursor: Cursor = None


class LeaseQuery(Paging):
    node: Word | None = Field(None, description="Only the leases that this node holds.")


class LaneQuery(Paging):
    tenant: Word | None = None
    stream: Word | None = None


class TopicQuery(Paging):
    prefix: Word = ""
    tenant: Word | None = None
    state: State | None = None


class PartitionQuery(OfTopic, Paging):
    pass


class RecordQuery(OfPartition):
    offset: Long | None = None
    timestamp: Long | None = Field(None, description="Start at the first record at or after this time.")
    limit: Annotated[int, Field(ge=1, le=500)] = records.LIMIT
    cursor: Cursor = None


class RecordDeletion(OfPartition):
    before_offset: Long = Field(description="The first offset to keep.")
    accept_loss: Consent = False


class AuditQuery(Paging):
    topic: Pattern | None = None
    since: Long | None = Field(None, description="Lines of this time and later.")
    reason: Reason | Hold | None = None
    action: Action | None = None
    order: Literal["asc", "desc"] = "asc"


class ExemptionRemoval(Model):
    id: Word | None = Field(None, description="Give this or `pattern`.")
    pattern: Pattern | None = None


class Exempting(Body):
    exempt_for_ms: Span | None = Field(None, description="Keep a retention outside the bounds for this long.")
    reason: Why | None = Field(None, description="Why; it goes with `exemptForMs`.")


class TopicCreation(Exempting):
    name: Name
    partitions: PartitionCount | None = None
    replication_factor: ReplicaCount | None = None
    configs: dict[str, Value] = Field({}, max_length=100, examples=[{"retention.ms": "3d"}])


class ConfigPatch(Exempting):
    configs: dict[str, Value | None] = Field(
        min_length=1, max_length=100, description="`null` resets a key.", examples=[{"retention.ms": "5d"}]
    )
    accept_loss: Consent = False
    validate_only: Rehearsal = False


class Expansion(Body):
    count: PartitionCount = Field(description="The final total.")
    assignments: list[list[Index]] | None = Field(None, description="Broker ids for each added partition.")
    timeout_ms: Annotated[int, Field(ge=1, le=300_000)] = grow.TIMEOUT_MS
    validate_only: Rehearsal = False


class NewLane(Body):
    tenant: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$", max_length=249, examples=["acme"])]
    stream: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=249, examples=["firewall"])]
    partitions: PartitionCount = lanes.PARTITIONS
    replication_factor: ReplicaCount | None = None


class Echo(Body):
    """Part of an answer that is sent back, so it may have more fields than count."""

    model_config = ConfigDict(extra="ignore")


class ShownGroup(Echo):
    group: str
    unread: Long
    at_risk: Long


class ShownImpact(Echo):
    records: Long
    records_within_hour: Long
    undated_records: Long = 0
    unread_groups: list[str]
    groups: list[ShownGroup]


class ShownCut(Echo):
    target_ms: Long
    impact: ShownImpact | None
    current_ms: int | None = Field(None, ge=-1)
    hold: str | None = None


class SweepOrder(Body):
    topics: list[Pattern] = Field([], max_length=MOST_TOPICS, description="With none, every managed topic.")
    accept_loss: bool = Field(False, description="End the holds of `topics`, which must then be names.")
    shown: dict[str, ShownCut] | None = Field(
        None,
        max_length=MOST_TOPICS,
        description="For each of `topics`, its item as it was shown. A cut that differs from it stays held.",
    )


class NewExemption(Body):
    pattern: Pattern
    for_ms: Span
    reason: Why
    may_shorten: list[Word] | None = Field(
        None,
        max_length=100,
        description="Ids. With this, a longer exemption of the pattern that is not among them answers 409.",
    )
