"""Keeps an audit line small. What is cut from a field is counted in the line's `omitted`."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from elman.audit.record import AuditRecord

MAX_LIST_ITEMS = 50
MAX_TEXT_CHARS = 4000
MAX_SETTINGS_BYTES = 64 * 1024
"""Of `before` and `after` together."""
_BARE_CHARS = 250
_TEXT_FIELDS = ("note", "error", "group", "path", "principal")


def capped(record: AuditRecord) -> AuditRecord:
    """Nearly every record is small enough, and is returned as it is."""
    omitted: dict[str, int] = {}
    changes = _cut_texts(record, MAX_TEXT_CHARS, omitted) | _cut_settings(record, omitted)
    if record.impact:
        changes["impact"] = _cut_impact(record.impact, omitted)
    return replace(record, **changes, omitted={**(record.omitted or {}), **omitted}) if omitted else record


def bare(record: AuditRecord) -> AuditRecord:
    """What a topic with a very low `max.message.bytes` gets of a line: who did what to which topic."""
    omitted = {name: len(getattr(record, name) or ()) for name in ("impact", "summary")}
    changes = _cut_texts(record, _BARE_CHARS, omitted) | _cut_settings(record, omitted, _BARE_CHARS)
    omitted = {name: cut for name, cut in omitted.items() if cut}
    return replace(
        record, **changes, impact=None, summary=None, omitted={**(record.omitted or {}), **omitted}
    )


def _cut_texts(record: AuditRecord, max_chars: int, omitted: dict[str, int]) -> dict[str, Any]:
    changes = {}
    for name in _TEXT_FIELDS:
        if (text := getattr(record, name)) and len(text) > max_chars:
            changes[name], omitted[name] = text[:max_chars], len(text) - max_chars
    return changes


def _cut_settings(
    record: AuditRecord, omitted: dict[str, int], max_bytes: int = MAX_SETTINGS_BYTES
) -> dict[str, Any]:
    """Whole keys are left out, the longest first. Half a value could be taken for the value."""
    before, after = record.before, record.after
    sizes = {key: len(json.dumps([key, before.get(key), key, after.get(key)])) for key in {**before, **after}}
    dropped, total = set(), sum(sizes.values())
    for key in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if total <= max_bytes:
            break
        dropped.add(key)
        total -= sizes[key]
    if not dropped:
        return {}
    omitted["after"] = len(dropped)
    return {
        "before": {key: value for key, value in before.items() if key not in dropped},
        "after": {key: value for key, value in after.items() if key not in dropped},
        "inherited_keys": tuple(key for key in record.inherited_keys if key not in dropped),
    }


def _cut_impact(impact: Mapping[str, Any], omitted: dict[str, int]) -> dict[str, Any]:
    """The groups that are furthest behind stay, as far as they fit. A name can have 32,767 bytes."""
    cut = dict(impact)
    for name, items in impact.items():
        if isinstance(items, list):
            kept = sorted(items, key=_lag_of, reverse=True)[:MAX_LIST_ITEMS]
            while kept and len(json.dumps(kept)) > 4 * MAX_TEXT_CHARS:
                kept = kept[: len(kept) // 2]
            if len(kept) < len(items):
                cut[name], omitted[f"impact.{name}"] = kept, len(items) - len(kept)
    return cut


def _lag_of(item: object) -> int:
    unread = item.get("unread") if isinstance(item, dict) else None
    return unread if isinstance(unread, int) else 0
