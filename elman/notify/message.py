"""Words a digest for people: what has happened, the worst few, and the next step."""

import shlex
import uuid
from dataclasses import dataclass

from elman.audit.record import AuditRecord, Outcome
from elman.audit.wording import expired_records, format_change
from elman.clock import format_time
from elman.notify.digest import Digest, Section
from elman.policy.actions import OTHERS_ACTIONS, Action
from elman.policy.decide import Reason
from elman.policy.guard import Hold
from elman.text import count, printable, some_of

MAX_SENTENCE_CHARS = 500
_HEADLINES: dict[str, tuple[str, str]] = {
    Action.HOLD: ("cut", "held"),
    Action.RISK: ("warning", "raised"),
    Action.RISK_END: ("warning", "ended"),
    Action.ADJUST: ("adjustment", "recorded"),
    Action.CORRECT: ("correction", "recorded"),
    Action.OBSERVED: ("change", "made by someone else"),
    Action.APPEARED: ("topic", "first seen"),
    Action.DELETED: ("topic", "deleted"),
}
_HOLD_CAUSES: dict[str | None, str] = {
    Hold.UNREAD: "a consumer group is behind",
    Hold.UNCONFIRMED: "nobody has confirmed it",
    Hold.IMPACT_UNKNOWN: "what it would expire could not be measured",
}
_CAUSES: dict[str | None, str] = {
    Reason.BELOW_MIN: "because it was below the minimum",
    Reason.ABOVE_MAX: "because it was above the maximum",
    Reason.NEW_TOPIC: "because the topic is new",
    Reason.SEGMENT_ABOVE_MAX: "because it was above its cap",
    Reason.RESTORED: "which ends its adjustment",
}


@dataclass(frozen=True, slots=True)
class Message:
    """Its texts hold no control character but the line breaks between sentences."""

    id: str
    title: str
    paragraphs: tuple[str, ...]
    digest: Digest

    @property
    def body(self) -> str:
        return "\n\n".join(self.paragraphs)


def message_of(digest: Digest, cluster_id: str) -> Message:
    """The same lines give the same id, by which a receiver can drop a repeat."""
    assert digest.first
    when = f"at {format_time(digest.oldest_ms)}"
    if digest.newest_ms // 1000 != digest.oldest_ms // 1000:
        when = f"from {format_time(digest.oldest_ms)} to {format_time(digest.newest_ms)}"
    since = format_time(digest.oldest_ms).replace(" ", "T")
    paragraphs = [_paragraph(section, since) for section in digest.sections]
    paragraphs.append(printable(f"Kafka cluster {cluster_id}, {when}."))
    title = "elman: " + ", ".join(map(_headline, digest.sections))
    return Message(
        printable(f"{digest.first.id}-{digest.count}"), printable(title), tuple(paragraphs), digest
    )


def trial_message(target: str, actions: tuple[str, ...], node: str) -> Message:
    text = f"This is a test of [notify:{target}], sent from {node}. Nothing needs doing."
    purpose = (
        f"A daemon with this section tells you here of audit lines of these actions: {', '.join(actions)}."
    )
    return Message(uuid.uuid4().hex[:16], "elman: a test", (printable(f"{text} {purpose}"),), Digest())


def _headline(section: Section) -> str:
    if section.action == Action.LOST:
        return f"{count(section.records, 'record')} lost unread"
    noun, verb = _HEADLINES.get(section.action, ("audit line", f"of {section.action}"))
    return f"{count(section.count, noun)} {verb}"


def _paragraph(section: Section, since: str) -> str:
    sentences = [_sentence(record) for record in section.worst]
    if (rest := section.count - len(section.worst)) > 0:
        sentences.insert(0, f"{_headline(section)}. The worst {len(section.worst)}:")
        sentences.append(
            f"The other {rest:,} are in: elman audit list --action {section.action} --since {since}"
        )
    if step := _next_step(section, since):
        sentences.append(f"Next: {step}")
    return "\n".join(map(_bounded, sentences))


def _bounded(sentence: str) -> str:
    """The middle is cut, since a long name is at the start of a sentence and the next step at its end."""
    text, half = printable(sentence), MAX_SENTENCE_CHARS // 2
    return text if len(text) <= MAX_SENTENCE_CHARS else f"{text[:half]} ... {text[-half:]}"


def _sentence(record: AuditRecord) -> str:
    if record.action in (Action.RISK, Action.RISK_END, Action.LOST, Action.SUMMARY, Action.START):
        return record.note or f"{record.reason} in {record.topic}"
    change = format_change(record).replace(" -> ", " to ")
    if record.action == Action.HOLD:
        return _about_hold(record, change)
    if record.action in (Action.ADJUST, Action.CORRECT):
        return _about_write(record, change)
    who = "" if record.action in OTHERS_ACTIONS or not record.principal else f" by {record.principal}"
    what = " ".join(
        filter(None, (f"{record.topic}:" if record.topic else "", record.action.replace("_", " ")))
    )
    parts = (f"{what}{who}, {change}" if change else f"{what}{who}", record.error, record.note)
    return " ".join(f"{part.removesuffix('.')}." for part in parts if part)


def _about_hold(record: AuditRecord, change: str) -> str:
    groups = (record.impact or {}).get("unreadGroups")
    cause = _HOLD_CAUSES.get(record.hold, str(record.hold))
    if isinstance(groups, list) and groups:
        cause = f"{some_of(list(map(str, groups)), 2)} {'has' if len(groups) == 1 else 'have'} unread records"
    expired = expired_records(record)
    loss = f" It would expire {expired}." if expired else ""
    return f"The cut of {record.topic} from {change} was held, because {cause}.{loss}"


def _about_write(record: AuditRecord, change: str) -> str:
    cause = _CAUSES.get(record.reason, "")
    if record.reason == Reason.LAGGING_CONSUMER:
        cause = f"because {record.group} is behind"
    elif record.reason == Reason.DISK_PRESSURE:
        cause = f"because a disk of broker {record.broker} is filling"
    what = f"{record.topic} from {change}" if "retention.ms" in record.after else f"{record.topic}, {change}"
    if record.outcome != Outcome.APPLIED:
        result = "That failed" if record.outcome == Outcome.FAILED else "Whether that worked is unknown"
        return f"elman tried to change {what}, {cause}. {result}: {record.error}"
    expired = expired_records(record)
    return f"elman changed {what}, {cause}." + (f" That expires {expired}." if expired else "")


def _next_step(section: Section, since: str) -> str | None:
    worst, is_one = section.worst[0], section.count == 1
    topic = shlex.quote(worst.topic or "")
    if section.action == Action.HOLD:
        command = f"elman explain {topic}" if is_one else "elman plan"
        return f"see whether {'it is' if is_one else 'they are'} still held, and what ends that: {command}"
    if section.action == Action.LOST:
        return "bring the consumer back before more expire. To see how far behind it is: elman lag"
    if section.action == Action.RISK:  # Each warning has its own advice.
        return None if is_one else "see which are still open: elman risks"
    if worst.error:
        return "find the cause: elman doctor"
    if section.action == Action.ADJUST:
        if is_one and worst.reason == Reason.RESTORED:
            return "nothing needs doing for this topic."
        return "an adjustment only gains time, so mend its cause. To see those in force: elman status"
    history = f"--topic {topic}" if is_one and worst.topic else f"--since {since}"
    return f"check that it was meant: elman audit list {history}"
