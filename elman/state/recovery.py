"""Whether `_elman.state` has lost its content, and what the local copy can give back."""

from collections.abc import Collection, Mapping

from elman.clock import now_ms
from elman.policy.events import Restored, next_state
from elman.policy.exemptions import Exemption
from elman.state.entries import EXEMPTION, TOPIC, exemption_of, topic_entry, topic_state_of
from elman.state.warnings import WarningText
from elman.storage.compacted_topic import Entry, Origin
from elman.text import count


def may_be_lost(then: Origin | None, now: Origin) -> bool:
    """False if this is known to be the log that the copy was made from, with none of it cut off."""
    if then is None or then.topic_id is None or then.topic_id != now.topic_id:
        return True
    return now.start > then.start or now.end < then.end


def is_as_far(one: Origin | None, other: Origin | None) -> bool:
    """Whether `one` is known to reach at least as far along the same log."""
    return bool(one and other and one.topic_id and one.topic_id == other.topic_id and one.end >= other.end)


def was_lost(copy: Mapping[str, Entry], then: Origin | None, now: Origin, mentioned: Collection[str]) -> bool:
    """`mentioned` has the keys of all the topic's records, deletions too.

    A missing key alone proves no loss, because compaction removes a deletion after a day. It is all there is
    to go by where a topic id is not known.
    """
    if not mentioned or (then and then.topic_id and now.topic_id):
        return may_be_lost(then, now)
    return any(key not in mentioned for key in _exemptions_in_force(copy))


def recovered(
    copy: Mapping[str, Entry], published: Mapping[str, Entry], mentioned: Collection[str]
) -> dict[str, Entry]:
    """The entries to write back: those of which the topic says nothing.

    No last good retention among them counts as proof. Nor does a published one that differs from the copy's,
    since the topic may have been filled from an old backup.
    """
    entries = {}
    for key, entry in copy.items():
        if not key.startswith(f"{TOPIC}:"):
            kept = None if key in mentioned else entry
        elif key not in mentioned:
            kept = _doubted(entry)
        elif key in published and published[key].get("lastGoodMs") not in (None, entry.get("lastGoodMs")):
            kept = _doubted(published[key])
        else:
            kept = None
        if kept:
            entries[key] = kept
    return entries


def _doubted(entry: Entry) -> Entry | None:
    return topic_entry(next_state(topic_state_of(entry), Restored()))


def recovery_in_words(topic: str, entries: Mapping[str, Entry]) -> str:
    exemptions = count(len(_exemptions_in_force(entries)), "exemption")
    return WarningText(
        f"{topic} was deleted or emptied",
        f"elman restores it from this node's copy, which has {exemptions}. "
        "Check `elman exempt list`, and renew any that the copy had missed. Cuts that would expire records "
        "are held until their topics have been seen within bounds again.",
        logged=True,
    )


def _exemptions_in_force(entries: Mapping[str, Entry]) -> list[str]:
    found = {
        key: exemption_of(key, entry) for key, entry in entries.items() if key.startswith(f"{EXEMPTION}:")
    }
    return [
        key for key, one in found.items() if not isinstance(one, Exemption) or one.expires_at_ms > now_ms()
    ]
