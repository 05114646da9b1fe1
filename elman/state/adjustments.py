"""Encodes and decodes a topic's entry of the kind `adjustment`. docs/audit.md describes it.

It is apart from the topic's own entry, which an earlier release rewrites without the fields it does not know.
"""

from contextlib import suppress
from typing import Any

from elman.audit.record import optional_text
from elman.policy.adjust.adjustment import Adjustment, DiskUse, Restore
from elman.policy.decide import ADJUSTMENT_REASONS, Reason
from elman.policy.retention import Retention
from elman.state.entries import BAD_SHAPE
from elman.storage.compacted_topic import Entry, is_known_version


def decode_adjustments(entry: Entry) -> tuple[Adjustment | None, Adjustment | None]:
    """The one in force, and the intended one. What cannot be understood leaves the topic to the policy."""
    if not is_known_version(entry):
        return None, None
    return _decode(entry.get("inForce")), _decode(entry.get("intended"))


def encode_adjustments(in_force: Adjustment | None, intended: Adjustment | None) -> Entry | None:
    entry = {"inForce": in_force, "intended": intended}
    return {key: _encode(adjustment) for key, adjustment in entry.items() if adjustment} or None


def _decode(fields: Any) -> Adjustment | None:
    with suppress(*BAD_SHAPE):
        if fields["reason"] in ADJUSTMENT_REASONS:
            disk, restore = fields.get("disk"), fields.get("restore")
            return Adjustment(
                reason=Reason(fields["reason"]),
                baseline=Retention.from_kafka(fields["baselineMs"]),
                retention=Retention.from_kafka(fields["retentionMs"]),
                since_ms=int(fields["sinceMs"]),
                changed_at_ms=int(fields["changedAtMs"]),
                baseline_inherited=bool(fields.get("baselineInherited")),
                topic_id=optional_text(fields.get("topicId")),
                group=optional_text(fields.get("group")),
                disk=DiskUse(int(disk["broker"]), str(disk["path"]), float(disk["share"])) if disk else None,
                read_until_ms=int(fields.get("readUntilMs", 0)) or None,
                restore=Restore(Retention.from_kafka(restore["retentionMs"]), int(restore["atMs"]))
                if restore
                else None,
            )
    return None


def _encode(adjustment: Adjustment) -> Entry:
    restore = adjustment.restore
    fields = {
        "reason": adjustment.reason.value,
        "baselineMs": adjustment.baseline.to_kafka(),
        "baselineInherited": adjustment.baseline_inherited or None,
        "retentionMs": adjustment.retention.to_kafka(),
        "sinceMs": adjustment.since_ms,
        "changedAtMs": adjustment.changed_at_ms,
        "topicId": adjustment.topic_id,
        "group": adjustment.group,
        "disk": adjustment.disk._asdict() if adjustment.disk else None,
        "readUntilMs": adjustment.read_until_ms,
        "restore": {"retentionMs": restore.retention.to_kafka(), "atMs": restore.at_ms} if restore else None,
    }
    return {key: value for key, value in fields.items() if value is not None}
