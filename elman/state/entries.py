"""Encodes and decodes the entries of `_elman.state`. docs/audit.md describes them.

An entry that cannot be understood is never ignored. It decodes to a value that makes the guard hold cuts.
"""

from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, urlencode

from elman.audit.record import optional_text
from elman.policy.decide import Reason
from elman.policy.exemptions import PATTERN, Exemption, UnreadableExemption
from elman.policy.measured import CommittedOffsets
from elman.policy.recorded import (
    NOT_KNOWN,
    NOT_RECORDED,
    UNKNOWN_VALUES,
    Presence,
    Recorded,
    Values,
    from_stored,
    to_stored,
)
from elman.policy.retention import Retention
from elman.policy.topic_state import EMPTY_STATE, Doubt, StaleValue, TopicState
from elman.storage.compacted_topic import Entry, is_known_version

TOPIC = "topic"
EXEMPTION = "exemption"
READER = "reader"
"""Named `<topic>:<group>`. One entry for a whole group would be too large at a few thousand topics."""
ADJUSTMENT = "adjustment"
START = "start"
"""Named after a group of nodes. It is there once the group's first start is in the audit log."""
DAY = "day"
"""Named after a group of nodes. Its leader rewrites it every few sweeps, with how long it has watched."""
KINDS = (TOPIC, EXEMPTION, READER, ADJUSTMENT)

BAD_SHAPE = (ValueError, KeyError, TypeError, AttributeError, OverflowError)


def decode_exemption(name: str, entry: Entry) -> Exemption | UnreadableExemption:
    pattern = entry.get("pattern")
    if not (isinstance(pattern, str) and PATTERN.fullmatch(pattern)):
        return UnreadableExemption(name, "*")
    reason, principal = entry.get("reason"), entry.get("principal")
    created, expires = entry.get("createdAtMs"), entry.get("expiresAtMs")
    if not (is_known_version(entry) and isinstance(reason, str) and isinstance(principal, str)):
        return UnreadableExemption(name, pattern)
    if type(created) is int and type(expires) is int and expires >= 0:  # `isinstance` would accept a bool.
        return Exemption(name, pattern, reason, principal, created, expires)
    return UnreadableExemption(name, pattern)


def decode_offsets(entry: Entry) -> CommittedOffsets:
    """An entry that cannot be understood still shows that the group reads the topic, perhaps all of it."""
    with suppress(*BAD_SHAPE):
        if is_known_version(entry):
            offsets = {int(partition): int(offset) for partition, offset in entry["offsets"].items()}
            if entry["vanishedAtMs"]:
                return CommittedOffsets(offsets).vanished(int(entry["vanishedAtMs"]))
            return CommittedOffsets(offsets)
    return CommittedOffsets({})


def encode_offsets(position: CommittedOffsets) -> Entry:
    offsets = {str(partition): offset for partition, offset in position.offsets.items()}
    return {"offsets": offsets, "vanishedAtMs": position.vanished_at_ms}


def decode_topic_state(entry: Entry) -> TopicState:
    """An entry that cannot be understood gives no last good retention."""
    if not is_known_version(entry):
        return EMPTY_STATE
    try:
        doubt = entry.get("doubt")
        return TopicState(
            topic_id=optional_text(entry.get("topicId")),
            last_good=_decode_retention(entry.get("doubtedGoodMs" if doubt else "lastGoodMs")),
            # Releases that stored no topic id did not store this either, so it may have been inherited.
            good_inherited=bool(entry.get("goodInherited", "topicId" not in entry)),
            doubt=Doubt(doubt) if doubt else None,
            last_seen=_decode_retention(entry.get("lastSeenMs")),
            hold=optional_text(entry.get("hold")),
            failure=optional_text(entry.get("failure")),
            corrected_at_ms=tuple(map(int, entry.get("correctedAtMs", ()))),
            stale_value=_decode_stale_value(entry.get("replaced")),
            group=optional_text(entry.get("group")),
            left_by=tuple(map(str, entry.get("leftBy", ()))),
            unaccepted=_decode_retention(entry.get("unacceptedMs")),
            unaccepted_until_ms=int(entry.get("unacceptedUntilMs", 0)) or None,
            future=tuple((int(partition), int(offset)) for partition, offset in entry.get("future", ())),
            overruled=Reason(entry["overruled"]) if "overruled" in entry else None,
            segment_unverified_at_ms=int(entry.get("segmentUnverifiedAtMs", 0)) or None,
            recorded=_decode_recorded(entry),
        )
    except BAD_SHAPE:
        return EMPTY_STATE


def encode_topic_state(state: TopicState) -> Entry | None:
    """Fields without a value are left out. An empty state gives None, which deletes the entry."""
    # An older release takes any `lastGoodMs` as proof of plain drift, so a doubted value has another key.
    last_good_key = "doubtedGoodMs" if state.doubt else "lastGoodMs"
    entry: dict[str, Any] = {
        "topicId": state.topic_id,
        last_good_key: _encode_retention(state.last_good),
        "goodInherited": True if state.last_good and state.good_inherited else None,
        "doubt": state.doubt.value if state.doubt else None,
        "lastSeenMs": _encode_retention(state.last_seen),
        "group": state.group,
        "leftBy": list(state.left_by) or None,
        "hold": state.hold,
        "failure": state.failure,
        "correctedAtMs": list(state.corrected_at_ms) or None,
        "replaced": _encode_stale_value(state.stale_value),
        "unacceptedMs": _encode_retention(state.unaccepted),
        "unacceptedUntilMs": state.unaccepted_until_ms,
        "future": [list(place) for place in state.future] or None,
        "overruled": state.overruled.value if state.overruled else None,
        "segmentUnverifiedAtMs": state.segment_unverified_at_ms,
    }
    recorded = state.recorded
    if recorded != NOT_RECORDED or any(value is not None for value in entry.values()):
        entry["recorded"] = _encode_values(recorded.values)
        entry["presence"] = None if recorded.presence is Presence.RECORDED else recorded.presence.value
        entry["unverifiedAtMs"] = recorded.unverified_at_ms
        entry["predecessor"] = _encode_values(recorded.replaced) if any(recorded.replaced) else None
    return {key: value for key, value in entry.items() if value is not None} or None


def _decode_recorded(entry: Entry) -> Recorded:
    """An earlier release leaves these fields out. Its last seen retention is what its lines have said."""
    text = entry.get("recorded")
    if text is None and (last_seen := entry.get("lastSeenMs")) is not None:
        return Recorded(Presence.RECORDED).updated({"retention.ms": str(int(last_seen))})
    presence, unverified_at_ms = entry.get("presence", Presence.RECORDED), int(entry.get("unverifiedAtMs", 0))
    return _recorded(presence, text, unverified_at_ms, entry.get("predecessor"))


@lru_cache(maxsize=256)
def _recorded(presence: str, text: str | None, unverified_at_ms: int, predecessor: str | None) -> Recorded:
    return Recorded(
        Presence(presence), _decode_values(text), unverified_at_ms or None, _decode_values(predecessor)
    )


def _decode_values(text: str | None) -> Values:
    if text in (None, NOT_KNOWN):
        return UNKNOWN_VALUES
    return from_stored(dict(parse_qsl(text, keep_blank_values=True)))


@lru_cache(maxsize=256)
def _encode_values(values: Values) -> str:
    """One text and not an object, because thousands of entries can share a text in memory."""
    return NOT_KNOWN if values == UNKNOWN_VALUES else urlencode(to_stored(values), safe=",?")


@lru_cache(maxsize=256)
def _decode_retention(value: int | str | None) -> Retention | None:
    return None if value is None else Retention.from_kafka(value)


def _encode_retention(retention: Retention | None) -> int | None:
    return retention.to_kafka() if retention else None


def _decode_stale_value(fields: Entry | None) -> StaleValue | None:
    if not fields:
        return None
    return StaleValue(Retention.from_kafka(fields["ms"]), bool(fields["inherited"]), int(fields["atMs"]))


def _encode_stale_value(stale: StaleValue | None) -> Entry | None:
    if stale is None:
        return None
    return {"ms": stale.retention.to_kafka(), "inherited": stale.inherited, "atMs": stale.at_ms}
