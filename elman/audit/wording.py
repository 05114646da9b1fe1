"""Formats audit records for people, in the process log and in `elman audit list`."""

from functools import lru_cache

from elman.audit.record import AuditRecord, Outcome, is_number
from elman.policy.actions import Action
from elman.policy.decide import Reason
from elman.policy.durations import format_duration
from elman.policy.guard import Hold
from elman.policy.retention import Retention
from elman.text import count, group_name, some_of

MAX_DURATION_DIGITS = 15
"""A longer number, such as the largest long, means "never" and is shown as it is."""
_CAUSES: dict[str | None, str] = {
    Hold.UNREAD: "a consumer group is behind",
    Hold.UNCONFIRMED: "nobody has confirmed it",
    Hold.IMPACT_UNKNOWN: "what it would expire could not be measured",
    Reason.BELOW_MIN: "it was below the minimum",
    Reason.ABOVE_MAX: "it was above the maximum",
    Reason.NEW_TOPIC: "the topic is new",
    Reason.SEGMENT_ABOVE_MAX: "it was above its cap",
    Reason.LAGGING_CONSUMER: "{group} is behind",
    Reason.DISK_PRESSURE: "a disk of broker {broker} is filling",
    Reason.RESTORED: "its adjustment is over",
}


@lru_cache(maxsize=256)
def format_value(key: str, value: str | None) -> str:
    if value is None:
        return "default"
    if key == "retention.ms" and is_number(value):
        return str(Retention.from_kafka(value))
    if key.endswith(".ms") and value.isascii() and value.isdecimal() and len(value) <= MAX_DURATION_DIGITS:
        return format_duration(int(value))
    return value


def format_change(record: AuditRecord) -> str:
    """Gives `30d -> 3d` if only the retention changed, and otherwise `key old -> new` for each key."""
    keys = list({**record.before, **record.after})
    parts = []
    for key in keys:
        values = [format_value(key, side[key]) for side in (record.before, record.after) if key in side]
        if key in record.inherited_keys:
            values[0] += " (inherited)"
        change = " -> ".join(values)
        parts.append(change if keys == ["retention.ms"] else f"{key} {change}")
    return ", ".join(parts)


def expired_records(record: AuditRecord) -> str | None:
    """Gives `about 7 records` or `up to 7 records`, or None if the line's impact expires none now."""
    impact = record.impact or {}
    records = impact.get("records")
    if not isinstance(records, int) or not records:
        return None
    return f"{'up to' if impact.get('atMost') else 'about'} {count(records, 'record')}"


def cause_of(record: AuditRecord) -> str:
    """Why a sweep has held or changed a topic, in words that can follow "because"."""
    groups = (record.impact or {}).get("unreadGroups")
    if record.hold and isinstance(groups, list) and groups:
        names = [group_name(str(group)) for group in groups]
        return f"{some_of(names, 2)} {'has' if len(groups) == 1 else 'have'} unread records"
    code = record.hold or record.reason
    return _CAUSES.get(code, "of {code}").format(
        code=code, group=group_name(record.group), broker=record.broker
    )


def log_line(record: AuditRecord) -> str:
    line = " ".join(filter(None, (record.action, record.topic)))
    if change := format_change(record):
        line += f": {change}"
    if record.action == Action.HOLD:
        return f"{line} ({record.hold}, audit id {record.id}). {_at_stake(record)}See elman explain"
    if record.action in (Action.RISK, Action.RISK_END, Action.LOST):  # The note names the topic or the disk.
        return f"{record.action} ({record.reason}, audit id {record.id}): {record.note}"
    details = [record.reason] if record.reason else []
    if record.rule:
        details.append(f"rule {record.rule}")
    if expired := expired_records(record):
        details.append(f"expires {expired}")
    if record.principal and record.action not in (
        Action.CORRECT,
        Action.ADJUST,
        Action.START,
        Action.SUMMARY,
    ):
        details.append(f"by {record.principal}")
    details.append(f"audit id {record.id}")
    sentences = [f"{line} ({', '.join(details)})"]
    if record.error:
        sentences.append(f"Outcome {record.outcome}: {record.error}")
    if record.note:
        sentences.append(record.note)
    if (record.action, record.reason, record.outcome) == (Action.CORRECT, "above_max", Outcome.APPLIED):
        sentences.append(f"If it must keep more: elman exempt add {record.topic} --for 48h --reason TEXT")
    return ". ".join(sentence.removesuffix(".") for sentence in sentences)


def _at_stake(hold: AuditRecord) -> str:
    """A hold's loss and who is behind, in short sentences. The audit line's note has the whole story."""
    facts = []
    if expired := expired_records(hold):
        facts.append(f"It would expire {expired}. ")
    if groups := (hold.impact or {}).get("unreadGroups"):
        facts.append(f"Behind: {some_of(groups, 1)}. ")
    return "".join(facts)
