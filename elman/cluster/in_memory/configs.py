"""Topic configs as a Kafka 4 broker without tiered storage knows them: defaults, types and ranges."""

import re
from collections.abc import Callable, Mapping

from elman.cluster.codes import ErrorCode, topic_error

_MAX_INT, _MAX_LONG = 2**31 - 1, 2**63 - 1

_Parser = Callable[[str], str]
"""Returns a value as the broker would show it, or raises ValueError."""


def _number(minimum: int, maximum: int = _MAX_LONG) -> _Parser:
    def parse(text: str) -> str:
        if not re.fullmatch(r"[+-]?[0-9]{1,64}", text):
            raise ValueError("not a whole number")
        if int(text) < minimum:
            raise ValueError(f"must be at least {minimum}")
        if int(text) > maximum:
            raise ValueError(f"must be at most {maximum}")
        return str(int(text))

    return parse


def _one_of(*choices: str) -> _Parser:
    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError(f"must be one of: {', '.join(choices)}")
        return text

    return parse


def _boolean(text: str) -> str:
    return _one_of("true", "false")(text.lower())


def _ratio(text: str) -> str:
    if not re.fullmatch(r"\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?", text) or float(text) > 1:
        raise ValueError("must be a number from 0 to 1")
    return str(float(text))


def _policies(text: str) -> str:
    named = [_one_of("compact", "delete")(policy.strip()) for policy in text.split(",")] if text else []
    return ",".join(dict.fromkeys(named))


def _tiering(text: str) -> str:
    if _boolean(text) == "true":
        raise ValueError("the broker has no tiered storage")
    return "false"


_KEYS: dict[str, tuple[object, _Parser]] = {
    "cleanup.policy": ("delete", _policies),
    "compression.type": ("producer", _one_of("uncompressed", "zstd", "lz4", "snappy", "gzip", "producer")),
    "delete.retention.ms": (86_400_000, _number(0)),
    "file.delete.delay.ms": (60_000, _number(0)),
    "flush.messages": (_MAX_LONG, _number(1)),
    "flush.ms": (_MAX_LONG, _number(0)),
    "index.interval.bytes": (4096, _number(0, _MAX_INT)),
    "local.retention.bytes": (-2, _number(-2)),
    "local.retention.ms": (-2, _number(-2)),
    "max.compaction.lag.ms": (_MAX_LONG, _number(1)),
    "max.message.bytes": (1_048_588, _number(0, _MAX_INT)),
    "message.timestamp.after.max.ms": (3_600_000, _number(0)),
    "message.timestamp.before.max.ms": (_MAX_LONG, _number(0)),
    "message.timestamp.type": ("CreateTime", _one_of("CreateTime", "LogAppendTime")),
    "min.cleanable.dirty.ratio": (0.5, _ratio),
    "min.compaction.lag.ms": (0, _number(0)),
    "min.insync.replicas": (1, _number(1, _MAX_INT)),
    "preallocate": ("false", _boolean),
    "remote.storage.enable": ("false", _tiering),
    "retention.bytes": (-1, _number(-_MAX_LONG - 1)),
    "retention.ms": (604_800_000, _number(-1)),
    "segment.bytes": (1_073_741_824, _number(1_048_576, _MAX_INT)),
    "segment.index.bytes": (10_485_760, _number(4, _MAX_INT)),
    "segment.jitter.ms": (0, _number(0)),
    "segment.ms": (604_800_000, _number(1)),
    "unclean.leader.election.enable": ("false", _boolean),
}
"""Each key's default and parser."""

DEFAULTS: Mapping[str, str] = {key: str(default) for key, (default, _) in _KEYS.items()}


def apply_changes(
    topic: str, overrides: Mapping[str, str], changes: Mapping[str, str | None]
) -> dict[str, str]:
    """A topic's own values after `changes`, where None resets a key. Raises INVALID_CONFIG."""
    result = dict(overrides)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif key not in _KEYS:
            raise topic_error(ErrorCode.INVALID_CONFIG, topic, detail=f"Unknown topic config name: {key}")
        else:
            _, parse = _KEYS[key]
            try:
                result[key] = parse(value.strip())
            except ValueError as error:
                detail = f"Invalid value {value} for {key}: {error}"
                raise topic_error(ErrorCode.INVALID_CONFIG, topic, detail=detail) from None
    in_force = {**DEFAULTS, **result}
    if int(in_force["min.compaction.lag.ms"]) > int(in_force["max.compaction.lag.ms"]):
        detail = "min.compaction.lag.ms is above max.compaction.lag.ms"
        raise topic_error(ErrorCode.INVALID_CONFIG, topic, detail=detail)
    return result
