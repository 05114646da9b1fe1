"""An audit record in words, for the process log and `elman audit list`."""

from elman.audit.record import Action, AuditRecord, Outcome
from elman.policy.durations import format_duration
from elman.policy.retention import Retention
from elman.text import count


def value_in_words(key: str, value: str | None) -> str:
    if value is None:
        return "default"
    if key == "retention.ms" and value.removeprefix("-").isdecimal():
        return str(Retention.from_kafka(value))
    if key.endswith(".ms") and value.isascii() and value.isdecimal() and len(value) < 16:
        return format_duration(int(value))
    return value


def change_in_words(record: AuditRecord) -> str:
    """`30d -> 3d` for retention alone, `key old -> new` for anything else."""
    keys = list({**record.before, **record.after})
    parts = []
    for key in keys:
        sides = [value_in_words(key, side[key]) for side in (record.before, record.after) if key in side]
        if key in record.inherited_keys:
            sides[0] += " (inherited)"
        parts.append(("" if keys == ["retention.ms"] else f"{key} ") + " -> ".join(sides))
    return ", ".join(parts)


def log_line(record: AuditRecord) -> str:
    line = " ".join(filter(None, (record.action, record.topic))) + f": {change_in_words(record)}"
    line = line.removesuffix(": ")
    why = [word for word in (record.hold, record.reason, record.rule and f"rule {record.rule}") if word]
    if record.impact and record.impact.get("records") and record.action != Action.HOLD:
        why.append(f"expires about {count(record.impact['records'], 'record')}")
    if record.principal and record.action not in (Action.CORRECT, Action.HOLD):
        why.append(f"by {record.principal}")
    sentences = [f"{line} ({', '.join([*why, f'audit id {record.id}'])})"]
    if record.error:
        sentences.append(f"Outcome {record.outcome}: {record.error}")
    if record.note:
        sentences.append(record.note)
    if (record.action, record.reason, record.outcome) == (Action.CORRECT, "above_max", Outcome.APPLIED):
        sentences.append(f"If it must keep more: elman exempt add {record.topic} --for 48h --reason TEXT")
    return ". ".join(sentence.removesuffix(".") for sentence in sentences)
