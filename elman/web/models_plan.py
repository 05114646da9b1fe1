"""The answers about the policy's work. They describe what `to_json` gives; no answer is converted again."""

from typing import Any, Generic, Literal, TypeVar

from pydantic import Field

from elman.policy.decide import Reason, State
from elman.policy.guard import Hold
from elman.web.models import Model

T = TypeVar("T")


class Error(Model):
    error: str


class Page(Model, Generic[T]):
    items: list[T]
    next: str | None = Field(description="Pass it back as `cursor`. Null on the last page.")


class GroupImpact(Model):
    group: str
    unread: int
    at_risk: int
    vanished: bool


class Impact(Model):
    records: int
    bytes: int | None
    unread_groups: list[str]
    records_within_hour: int
    groups: list[GroupImpact]
    undated_records: int = Field(0, description="Of unknown age, behind a future stamp. Left out when 0.")


class Summary(Model):
    ok: int
    drift: int
    corrected: int
    held: int
    skipped: int
    failed: int


class Bounds(Model):
    min_ms: int
    optimal_ms: int | None
    max_ms: int = Field(description="Unlimited is -1, as for every retention.")


class Placed(Model):
    topic: str
    lane: str | None
    tenant: str | None
    stream: str | None


class Decision(Model):
    topic: str
    state: State
    reason: Reason | None
    hold: Hold | None
    error: str | None
    current_ms: int | None = Field(description="As it was before the sweep.")
    target_ms: int | None
    inherited: bool | None
    rule: str
    impact: Impact | None
    notes: list[str]


class PlanItem(Bounds, Placed, Decision):
    pass


class Plan(Page[PlanItem]):
    total: int = Field(description="Items on all pages.")
    summary: Summary = Field(description="Of the whole sweep, whatever the filters.")
    warnings: list[str]
    swept_at_ms: int


class Exemption(Model):
    id: str
    pattern: str
    reason: str
    principal: str
    created_at_ms: int
    expires_at_ms: int


class AddedExemption(Exemption):
    warnings: list[str]


class Exemptions(Page[Exemption]):
    warnings: list[str]


class AuditLine(Model):
    v: Literal[1]
    id: str
    at_ms: int
    cluster_id: str | None
    node: str | None
    principal: str | None
    kafka_user: str | None
    action: str
    topic: str | None
    reason: str | None
    rule: str | None
    hold: str | None
    before: dict[str, str | None]
    after: dict[str, str | None]
    inherited: bool
    inherited_keys: list[str]
    impact: dict[str, Any] | None
    outcome: str | None
    error: str | None
    note: str | None


class Audit(Page[AuditLine]):
    warnings: list[str] = Field(description="Says when other nodes' lines may be missing.")
