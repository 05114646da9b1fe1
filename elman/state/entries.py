"""The entries of `_elman.state`, to and from their values. docs/audit.md describes them.

An entry that cannot be understood never counts as none. Each kind has a reading that errs towards holding.
"""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from elman.audit.record import optional_text
from elman.policy.exemptions import PATTERN, Exemption, UnreadableExemption
from elman.policy.measured import CommittedOffsets
from elman.policy.retention import Retention
from elman.policy.topic_state import NOTHING, Doubt, TopicState
from elman.storage.compacted_topic import Entry, is_known_version

TOPIC = "topic"
EXEMPTION = "exemption"
READER = "reader"
"""Named `<topic>:<group>`. One entry for a whole group would outgrow a record at a few thousand topics."""
KINDS = (TOPIC, EXEMPTION, READER)

_BAD_SHAPE = (ValueError, KeyError, TypeError, AttributeError, OverflowError)


def exemption_of(name: str, entry: Entry) -> Exemption | UnreadableExemption:
    pattern = entry.get("pattern")
    if not (isinstance(pattern, str) and PATTERN.fullmatch(pattern)):
        return UnreadableExemption(name, "*")
    reason, principal = entry.get("reason"), entry.get("principal")
    created, expires = entry.get("createdAtMs"), entry.get("expiresAtMs")
    has_texts = isinstance(reason, str) and isinstance(principal, str)
    if (
        is_known_version(entry)
        and has_texts
        and type(created) is int
        and type(expires) is int
        and expires >= 0
    ):
        return Exemption(name, pattern, str(reason), str(principal), created, expires)
    return UnreadableExemption(name, pattern)


def position_of(entry: Entry) -> CommittedOffsets:
    """One that cannot be understood still names a reader, which may need the whole log."""
    with suppress(*_BAD_SHAPE):
        if is_known_version(entry):
            offsets = {int(partition): int(offset) for partition, offset in entry["offsets"].items()}
            if entry["vanishedAtMs"]:
                return CommittedOffsets(offsets).vanished(int(entry["vanishedAtMs"]))
            return CommittedOffsets(offsets)
    return CommittedOffsets({})


def position_entry(position: CommittedOffsets) -> Entry:
    offsets = {str(partition): offset for partition, offset in position.offsets.items()}
    return {"offsets": offsets, "vanishedAtMs": position.vanished_at_ms}


def topic_state_of(entry: Entry) -> TopicState:
    """One that cannot be understood gives no last good retention."""
    if not is_known_version(entry):
        return NOTHING
    try:
        replaced, doubt = entry.get("replaced"), entry.get("doubt")
        return TopicState(
            topic_id=optional_text(entry.get("topicId")),
            last_good=_retention(entry.get("doubtedGoodMs" if doubt else "lastGoodMs")),
            good_inherited=bool(entry.get("goodInherited", "topicId" not in entry)),
            doubt=Doubt(doubt) if doubt else None,
            last_seen=_retention(entry.get("lastSeenMs")),
            hold=optional_text(entry.get("hold")),
            failure=optional_text(entry.get("failure")),
            corrected_at_ms=tuple(map(int, entry.get("correctedAtMs", ()))),
            replaced=(
                Retention.from_kafka(replaced["ms"]),
                bool(replaced["inherited"]),
                int(replaced["atMs"]),
            )
            if replaced
            else None,
            group=optional_text(entry.get("group")),
            left_by=tuple(map(str, entry.get("leftBy", ()))),
            unaccepted=_retention(entry.get("unacceptedMs")),
            unaccepted_until_ms=int(entry.get("unacceptedUntilMs", 0)) or None,
            future=tuple((int(index), int(offset)) for index, offset in entry.get("future", ())),
        )
    except _BAD_SHAPE:
        return NOTHING


def topic_entry(state: TopicState) -> Entry | None:
    replaced = state.replaced
    entry: dict[str, Any] = {
        "topicId": state.topic_id,
        # A node that does not know `doubt` takes any `lastGoodMs` as proof, so a doubted one has another key.
        "doubtedGoodMs" if state.doubt else "lastGoodMs": state.last_good and state.last_good.to_kafka(),
        "goodInherited": bool(state.last_good and state.good_inherited) or None,
        "doubt": state.doubt and state.doubt.value,
        "lastSeenMs": state.last_seen and state.last_seen.to_kafka(),
        "group": state.group,
        "leftBy": list(state.left_by) or None,
        "hold": state.hold,
        "failure": state.failure,
        "correctedAtMs": list(state.corrected_at_ms) or None,
        "replaced": replaced
        and {"ms": replaced[0].to_kafka(), "inherited": replaced[1], "atMs": replaced[2]},
        "unacceptedMs": state.unaccepted and state.unaccepted.to_kafka(),
        "unacceptedUntilMs": state.unaccepted_until_ms,
        "future": [list(place) for place in state.future] or None,
    }
    return {key: value for key, value in entry.items() if value is not None} or None


@lru_cache(maxsize=256)
def _retention(value: int | str | None) -> Retention | None:
    return None if value is None else Retention.from_kafka(value)
