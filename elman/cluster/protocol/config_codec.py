"""DescribeConfigs requests and replies, versions 1 and 2."""

import struct
from collections.abc import Iterator, Sequence
from types import MappingProxyType
from typing import NamedTuple

from elman.cluster.model import ConfigValue, TopicConfig
from elman.cluster.protocol.wire import INT16, INT32, Reader, array, string

TOPIC_RESOURCE = b"\x02"

_SET_ON_TOPIC = 1
_FLAGS = struct.Struct(">BbB")  # read-only, source, sensitive
_LENGTH = struct.Struct(">H")
_FINE = (b"\0\0\0\0\x02", b"\0\0\xff\xff\x02")  # no error, an empty or null message, a topic
_SHARED_BYTES = 512 * 1024


class ResourceError(NamedTuple):
    code: int
    words: str | None


def request(topics: Sequence[str], keys: Sequence[str] | None) -> bytes:
    # To a broker an empty list means every key, so none is asked for as one that does not exist.
    wanted = array(None if keys is None else map(string, keys or [""]))
    length = INT16.pack
    resources = [TOPIC_RESOURCE + length(len(raw)) + raw + wanted for raw in map(str.encode, topics)]
    return INT32.pack(len(resources)) + b"".join(resources) + b"\0"  # without synonyms


class ConfigDecoder:
    """Most topics have one of a few configs. Each is decoded once and then known by its bytes."""

    def __init__(self) -> None:
        self._shared: dict[bytes, TopicConfig] = {}
        self._shared_bytes = 0

    def read(self, reader: Reader) -> Iterator[tuple[str, TopicConfig | ResourceError]]:
        topics = reader.items()
        data, at = reader.data, reader.position
        starts, length_at = data.startswith, _LENGTH.unpack_from
        raw = b""
        config: TopicConfig = {}
        for _ in topics:
            refusal = None
            if starts(_FINE, at):
                at += 7
            else:
                reader.position = at
                refusal = ResourceError(reader.int16(), reader.optional_string())
                if reader.take(1) != TOPIC_RESOURCE:
                    raise ValueError("not a topic")
                at = reader.position + 2
            end = at + length_at(data, at - 2)[0]
            name = data[at:end].decode()
            # A list of entries says where it ends, so one that starts with the last one's bytes is that one.
            if not (raw and starts(raw, end)):
                raw = data[end : _end_of_entries(reader, end)]
                config = self._config(raw)
            at = end + len(raw)
            yield name, refusal if refusal and refusal.code else config
        reader.position = at
        reader.end()

    def _config(self, raw: bytes) -> TopicConfig:
        config = self._shared.get(raw)
        if config is None:
            config = _read_entries(Reader(raw))
            if self._shared_bytes > _SHARED_BYTES:
                self._shared.clear()
                self._shared_bytes = 0
            self._shared[raw] = config
            self._shared_bytes += len(raw)
        return config


def _end_of_entries(reader: Reader, at: int) -> int:
    """Only finds the end. Whatever is wrong on the way, `_read_entries` refuses."""
    reader.position = at
    entries = reader.items()
    data, at = reader.data, at + 4
    for _ in entries:
        at += 2 + (data[at] << 8 | data[at + 1])
        size = data[at] << 8 | data[at + 1]
        at += 9 if size == 0xFFFF else 9 + size
        if not data.startswith(b"\0\0\0\0", at - 4):
            reader.position = at - 4
            _skip_synonyms(reader)
            at = reader.position
    return at


def _read_entries(reader: Reader) -> TopicConfig:
    config = {}
    for _ in reader.items():
        key, value = reader.string(), reader.optional_string()
        read_only, source, sensitive = reader.fields(_FLAGS)
        if read_only > 1 or sensitive > 1:
            raise ValueError("a flag is neither true nor false")
        _skip_synonyms(reader)
        config[key] = ConfigValue(value, source != _SET_ON_TOPIC, bool(read_only), bool(sensitive))
    reader.end()
    return MappingProxyType(config)


def _skip_synonyms(reader: Reader) -> None:
    for _ in reader.items():
        reader.string()
        reader.optional_string()
        reader.take(1)
