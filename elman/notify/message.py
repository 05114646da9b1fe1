"""Words a digest for people: what has happened, the worst few, and the next step."""

import shlex
import uuid
from dataclasses import dataclass

from elman.audit.record import AuditRecord, Outcome
from elman.audit.wording import cause_of, expired_records, format_change
from elman.clock import format_time
from elman.notify.digest import Digest, Section
from elman.policy.actions import Action
from elman.policy.decide import Reason
from elman.text import count, printable

MAX_SENTENCE_CHARS = 500
_HEADLINES: dict[str, tuple[str, str]] = {
    Action.HOLD: ("cut", "held"),
    Action.RISK: ("warning", "raised"),
    Action.RISK_END: ("warning", "ended"),
    Action.ADJUST: ("adjustment", ""),
    Action.CORRECT: ("correction", ""),
    Action.OBSERVED: ("change", "by someone else"),
    Action.APPEARED: ("topic", "first seen"),
    Action.DELETED: ("topic", "deleted"),
    Action.REVERT: ("revert", ""),
    Action.EXEMPT_ADD: ("new exemption", ""),
    Action.EXEMPT_REMOVE: ("exemption", "removed"),
    Action.EXEMPT_EXPIRE: ("exemption", "expired"),
    Action.RELOAD: ("reload", ""),
    Action.CONFIG_SET: ("config change", ""),
    Action.CONFIG_RESET: ("config reset", ""),
    Action.TOPIC_CREATE: ("topic creation", ""),
    Action.PARTITIONS_CREATE: ("addition", "of partitions"),
    Action.RECORDS_DELETE: ("deletion", "of records"),
    Action.START: ("first start", ""),
    Action.SUMMARY: ("daily summary line", ""),
}
"""A noun to count, and what follows it."""
_SENTENCES: dict[str, str] = {
    Action.OBSERVED: "{topic} went from {change}",
    Action.APPEARED: "{topic} has appeared",
    Action.DELETED: "{topic} was deleted",
    Action.REVERT: "{who} reverted {topic}: {change}",
    Action.EXEMPT_ADD: "{who} exempted {topic} {change}",
    Action.EXEMPT_REMOVE: "{who} ended the exemption of {topic}",
    Action.EXEMPT_EXPIRE: "The exemption of {topic} has expired",
    Action.RELOAD: "Node {node} took a changed configuration: {change}",
    Action.CONFIG_SET: "{who} changed {topic}: {change}",
    Action.CONFIG_RESET: "{who} reset {topic}: {change}",
    Action.TOPIC_CREATE: "{who} created {topic}",
    Action.PARTITIONS_CREATE: "{who} added partitions to {topic}: {change}",
    Action.RECORDS_DELETE: "{who} deleted records of {topic}: {change}",
}
"""The note of any other line is a sentence by itself."""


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
    noun, rest = _HEADLINES[section.action]
    return f"{count(section.count, noun)} {rest}".rstrip()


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
    change, expired = format_change(record).replace(" -> ", " to "), expired_records(record)
    if record.action == Action.HOLD:
        loss = f" It would expire {expired}." if expired else ""
        return f"The cut of {record.topic} from {change} was held, because {cause_of(record)}.{loss}"
    if record.action in (Action.ADJUST, Action.CORRECT):
        what = f"elman changed {record.topic} from {change}, because {cause_of(record)}"
        detail = f"That expires {expired}" if expired else None
    else:
        template, detail = _SENTENCES.get(record.action, ""), record.note
        what = template.format(who=record.principal, topic=record.topic, node=record.node, change=change)
    if record.outcome not in (None, Outcome.APPLIED):
        result = "This failed" if record.outcome == Outcome.FAILED else "This may or may not have happened"
        what, detail = f"{result}: {what}", record.error
    return " ".join(f"{part.removesuffix('.')}." for part in (what, detail) if part)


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
    if section.action in (Action.SUMMARY, Action.START, Action.RISK_END):
        return (
            f"for the whole picture, see: elman {'risks' if section.action == Action.RISK_END else 'report'}"
        )
    history = f"--topic {topic}" if is_one and worst.topic else f"--since {since}"
    return f"check that it was meant: elman audit list {history}"
