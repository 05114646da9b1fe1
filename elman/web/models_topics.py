"""The answers about topics, partitions, records and lanes."""

from typing import Any, Literal

from pydantic import Field

from elman.policy.decide import State
from elman.policy.loss import Cause
from elman.web.models import Model
from elman.web.models_plan import Bounds, Decision, Impact, Page, Placed


class Topic(Placed):
    state: State | None = Field(description="Null for a topic that is not managed, or not yet swept.")
    rule: str | None
    partitions: int | None
    replication_factor: int | None
    retention_ms: int | None
    inherited: bool | None
    cleanup_policy: str | None
    bytes: int | None
    error: str | None


class Topics(Page[Topic]):
    total: int = Field(description="Items on all pages.")


class ConfigEntry(Model):
    key: str
    value: str | None
    default: bool
    read_only: bool
    sensitive: bool


class GroupProgress(Model):
    group: str
    committed: int | None
    lag: int | None
    vanished: bool


class Partition(Model):
    index: int
    leader: int | None
    replicas: list[int]
    in_sync: list[int]
    earliest_offset: int | None
    latest_offset: int | None
    last_stable_offset: int | None
    bytes: int | None
    groups: list[GroupProgress]


class Partitions(Page[Partition]):
    topic: str
    warnings: list[str]


class TopicDetail(Topic):
    why: str = Field(description="Why this rule applies, or why none does.")
    bounds: Bounds | None
    decision: Decision | None
    configs: list[ConfigEntry]
    partition_states: list[Partition]
    warnings: list[str]


class Outcome(Model):
    topic: str
    exempted: bool
    notes: list[str]
    error: str | None
    audit_id: str | None


class Creation(Outcome):
    created: bool
    existed: bool
    partitions: int | None
    replication_factor: int | None
    config: dict[str, str]


class Edit(Model):
    key: str
    before: str | None
    after: str | None
    was_inherited: bool
    reset: bool
    sensitive: bool


class Loss(Model):
    cause: Cause
    impact: Impact | None
    at_most: bool
    message: str


class ConfigChange(Outcome):
    changed: int
    edits: list[Edit]
    impact: Impact | None
    losses: list[Loss]


class Growth(Model):
    topic: str
    before: int
    count: int
    validate_only: bool
    notes: list[str]
    audit_id: str | None


class Payload(Model):
    data: str
    encoding: Literal["utf-8", "base64"]
    bytes: int
    truncated: bool


class Header(Model):
    key: str
    value: Payload | None


class Record(Model):
    offset: int
    timestamp_at_ms: int | None
    headers: list[Header]
    key: Payload | None
    value: Payload | None
    row: Any = Field(description="The value parsed, if it is JSON; else null.")


class Records(Page[Record]):
    pass


class Cut(Model):
    topic: str
    partition: int
    before_offset: int
    records: int | None
    low_watermark: int | None
    impact: Impact | None
    error: str | None
    audit_id: str | None


class Lane(Model):
    tenant: str
    stream: str
    topics: list[str]
    missing: list[str]


class Lanes(Page[Lane]):
    pass


class LaneCreation(Model):
    tenant: str
    stream: str
    items: list[Creation]
