"""Formats audit records for people, in the process log and in `elman audit list`."""

from elman.audit.record import Action, AuditRecord, Outcome
from elman.policy.durations import format_duration
from elman.policy.retention import Retention
from elman.text import count

MAX_DURATION_DIGITS = 15
"""A longer number, such as the largest long, means "never" and is shown as it is."""


def format_value(key: str, value: str | None) -> str:
    if value is None:
        return "default"
    if key == "retention.ms" and value.removeprefix("-").isdecimal():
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


def log_line(record: AuditRecord) -> str:
    line = " ".join(filter(None, (record.action, record.topic)))
    if change := format_change(record):
        line += f": {change}"
    details = [word for word in (record.hold, record.reason) if word]
    if record.rule:
        details.append(f"rule {record.rule}")
    if record.impact and record.impact.get("records") and record.action != Action.HOLD:
        details.append(f"expires about {count(record.impact['records'], 'record')}")
    if record.principal and record.action not in (Action.CORRECT, Action.HOLD):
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
