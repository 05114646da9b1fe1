"""Encodes requests and decodes replies by aiokafka's schemas, with named fields at every depth.

Only the schemas are aiokafka's. Its own codec takes nested structures as unnamed tuples, reads a negative
length as an empty value, and accepts null anywhere, so a garbled reply could pass for a real one. The
requests that name thousands of topics have faster, hand-written codecs instead.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from aiokafka.protocol.types import Array, Boolean, Bytes, Int8, Int16, Int32, Int64, Schema, String

from elman.cluster.protocol import wire

_NUMBERS = {
    Int8: wire.INT8,
    Int16: wire.INT16,
    Int32: wire.INT32,
    Int64: wire.INT64,
    Boolean: struct.Struct(">?"),
}
_NULLABLE_FIELDS = frozenset(
    {"error_message", "batch_index_error_message", "aborted_transactions", "group_protocol", "leader_id"}
    | {"instance_id", "rack_id", "subscribed_regex", "topology", "subtopologies", "user_endpoint"}
    | {"config_value", "topic_configs"}
)
"""The fields of replies that may be null, which aiokafka's schemas have no way to say."""


def structure(**fields: Any) -> Schema:
    """Declares a layout that aiokafka lacks. `read` adds the compact lengths and tags of a flexible reply."""
    return Schema(*fields.items())


def item_schema(schema: Schema, array_name: str) -> Any:
    """The layout of one item of an array in `schema`."""
    array: Any = schema.fields[schema.names.index(array_name)]
    return array.array_of


def encode(schema: Schema, **fields: Any) -> bytes:
    """Encodes part or all of a request that is not flexible. Nested structures are given as dicts.

    Raises ValueError for a value that does not fit its field.
    """
    values = [(kind, fields[name]) for name, kind in zip(schema.names, schema.fields, strict=True)]
    numbers = [(kind, value) for kind, value in values if kind in _NUMBERS]
    # Packing the numbers together first makes an error name them all, such as a topic's two counts.
    wire.pack("".join(_NUMBERS[kind].format[1:] for kind, _ in numbers), *(value for _, value in numbers))
    return b"".join(_encode(kind, value) for kind, value in values)


@contextmanager
def decoded(reply: wire.Reply, *, of_write: bool = False) -> Iterator[Any]:
    """Gives the whole reply with its fields as attributes. The block runs inside `wire.decoding`."""
    layout = [known for known in reply.api.layouts if reply.version >= known.API_VERSION][-1]
    with wire.decoding(reply, of_write=of_write) as reader:
        reader.position = 0  # The schema includes the throttle time.
        answer = read(reader, layout.RESPONSE_TYPE.SCHEMA)
        reader.end()
        yield answer


def read(reader: wire.Reader, kind: Any, *, nullable: bool = False) -> Any:
    """Reads one value. A structure has its fields as attributes, and a null array or blob is empty.

    `kind` is one of aiokafka's types, or a function that reads the value itself.
    """
    if isinstance(kind, String):
        return reader.optional_string() if nullable else reader.string()
    if isinstance(kind, Array):
        if kind.array_of is Int32:
            return reader.int32s()
        return [read(reader, kind.array_of) for _ in reader.items(nullable=nullable)]
    if isinstance(kind, Schema):
        is_null = nullable and read(reader, Int8) < 0
        return None if is_null else _read_structure(reader, kind)
    if kind in _NUMBERS:
        return reader.fields(_NUMBERS[kind])[0]
    return reader.blob() if kind is Bytes else kind(reader)


def _read_structure(reader: wire.Reader, schema: Schema) -> SimpleNamespace:
    fields = {
        name: read(reader, kind, nullable=name in _NULLABLE_FIELDS)
        for name, kind in zip(schema.names, schema.fields, strict=True)
    }
    if reader.flexible:
        reader.skip_tags()
    return SimpleNamespace(**fields)


def _encode(kind: Any, value: Any) -> bytes:
    if isinstance(kind, String):
        return wire.string(value)
    if isinstance(kind, Array):
        return wire.array(None if value is None else (_encode(kind.array_of, item) for item in value))
    if isinstance(kind, Schema):
        return encode(kind, **value)
    return Bytes.encode(value) if kind is Bytes else wire.pack(_NUMBERS[kind].format[1:], value)
