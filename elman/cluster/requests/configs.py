"""Reads and changes topics' configs."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from elman.cluster.codes import ErrorCode, sendable, topic_error
from elman.cluster.connection.endpoint import Endpoint
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import KafkaError
from elman.cluster.model import TopicConfig
from elman.cluster.protocol import config_codec, wire
from elman.cluster.protocol.config_codec import TOPIC_RESOURCE, ConfigDecoder, ResourceError
from elman.cluster.requests.writes import (
    MAX_METADATA_RECORDS,
    TopicReply,
    WriteErrors,
    encode_each,
    write_batches,
)
from elman.tasks import DEFAULT_BATCH, batched, batched_by_weight, pipelined

_SET, _RESET = b"\0", b"\1"
_MAX_CACHED_CALLS = 4
_MAX_CACHED_REPLY_BYTES = 256 * 1024
_MAX_KEYS_IN_CACHED_REQUEST = 2
"""A sweep's request has two keys. A round's is large and seldom sent, and so is its reply."""
_CACHE_EXPIRY_S = 600.0

Configs = dict[str, TopicConfig | KafkaError]
_Keys = tuple[str, ...] | None


@dataclass(slots=True)
class _Batch:
    """One DescribeConfigs request, and the last reply to it that was small enough to keep."""

    names: list[str]
    request: bytes = b""
    reply_digest: bytes | None = None
    configs: dict[str, TopicConfig] = field(default_factory=dict)
    errors: dict[str, ResourceError] = field(default_factory=dict)


@dataclass(slots=True)
class _CachedCall:
    topics: tuple[str, ...]
    batches: list[_Batch]
    unsendable: list[str]
    used_at: float = 0.0


class ConfigReader:
    """Holds a cache of recent calls, one for each set of keys, so a sweep repeats no encoding or decoding.

    Every call still asks the broker. The cache is used only if the reply has the same bytes as last time.
    A call replaces the cached one if it names more than half as many topics, so small calls between two
    sweeps do not evict the sweep's. A cached call expires when unused, and the smallest is evicted first.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._decoder = ConfigDecoder()
        self._calls: dict[_Keys, _CachedCall] = {}

    async def describe(
        self, topics: Sequence[str], keys: Sequence[str] | None, broker: int | None
    ) -> Configs:
        wanted = None if keys is None else tuple(keys)
        call = self._call_for(tuple(topics), wanted)
        _, refused = sendable(call.unsendable)
        if not call.batches:
            return dict(refused)
        read_on = partial(self._read_batches, call.batches, wanted)
        if broker is None:
            return await self._pool.on_any(read_on) | refused
        return await read_on(await self._pool.endpoint(broker)) | refused

    async def scan(self, topics: Sequence[str], keys: Sequence[str]) -> Configs:
        """A batch stays with its broker, so that its reply repeats. Another steps in for one that fails."""
        brokers = sorted(self._pool.brokers)
        if len(brokers) < 2 or len(topics) <= DEFAULT_BATCH:
            return await self.describe(topics, keys, None)
        call = self._call_for(tuple(topics), tuple(keys))

        async def read_share(number: int) -> Configs:
            read_on = partial(self._read_batches, call.batches[number :: len(brokers)], tuple(keys))
            return await self._pool.on_any(read_on, prefer_winner=False, first=brokers[number])

        configs: Configs = dict(sendable(call.unsendable)[1])
        for share in await pipelined(range(min(len(brokers), len(call.batches))), read_share, len(brokers)):
            configs |= share
        return configs

    def _call_for(self, topics: tuple[str, ...], keys: _Keys) -> _CachedCall:
        now = time.monotonic()
        self._calls = {key: old for key, old in self._calls.items() if now - old.used_at < _CACHE_EXPIRY_S}
        cached = self._calls.get(keys)
        if cached and cached.topics == topics:
            call = cached
        else:
            names, unsendable = sendable(topics)
            call = _CachedCall(topics, _batches(names, cached.batches if cached else []), list(unsendable))
        call.used_at = now
        if cached is None or 2 * len(topics) > len(cached.topics):
            self._calls[keys] = call
        if len(self._calls) > _MAX_CACHED_CALLS:
            del self._calls[min(self._calls, key=lambda key: len(self._calls[key].topics))]
        return call

    async def _read_batches(self, batches: Sequence[_Batch], keys: _Keys, endpoint: Endpoint) -> Configs:
        configs: Configs = {}
        await pipelined(batches, partial(self._read_batch, endpoint, keys, configs))
        return configs

    async def _read_batch(self, endpoint: Endpoint, keys: _Keys, into: Configs, batch: _Batch) -> None:
        request = batch.request or config_codec.request(batch.names, keys)
        if is_cached := len(keys or ()) <= _MAX_KEYS_IN_CACHED_REQUEST:
            batch.request = request
        reply = await endpoint.ask(wire.DESCRIBE_CONFIGS, request)
        after_throttle_time = memoryview(reply.data)[wire.INT32.size :]
        digest = hashlib.sha256(after_throttle_time).digest()
        configs, errors = batch.configs, batch.errors
        if digest != batch.reply_digest:
            configs, errors = await self._decode(reply, batch.names)
            if is_cached and len(reply.data) <= _MAX_CACHED_REPLY_BYTES:
                batch.reply_digest, batch.configs, batch.errors = digest, configs, errors
        into.update(configs)
        if errors:
            # The exceptions are not cached, because one that is raised repeatedly grows its traceback.
            exceptions = (
                (name, topic_error(error.code, name, "DescribeConfigs", error.message))
                for name, error in errors.items()
            )
            into.update(await self._pool.pacer.collect(exceptions))

    async def _decode(
        self, reply: wire.Reply, names: list[str]
    ) -> tuple[dict[str, TopicConfig], dict[str, ResourceError]]:
        with wire.decoding(reply) as reader:
            answers = dict(await self._pool.pacer.collect(self._decoder.read(reader)))
            wire.expect(answers, names)
        configs = {name: answer for name in names if not isinstance(answer := answers[name], ResourceError)}
        if len(configs) == len(names):
            return configs, {}
        errors = {name: answer for name, answer in answers.items() if isinstance(answer, ResourceError)}
        return configs, errors


def _batches(names: list[str], earlier: list[_Batch]) -> list[_Batch]:
    """The last call's full batches stay, so that a new topic does not change all replies after its own."""
    rest = dict.fromkeys(names)
    kept = [
        batch
        for batch in earlier
        if len(batch.names) == DEFAULT_BATCH and all(map(rest.__contains__, batch.names))
    ]
    for batch in kept:
        for name in batch.names:
            del rest[name]
    return kept + [_Batch(part) for part in batched(list(rest))]


async def alter_configs(
    pool: Pool,
    changes: Mapping[str, Mapping[str, str | None]],
    validate_only: bool,
    last_check: Callable[[], None],
) -> WriteErrors:
    """Uses only IncrementalAlterConfigs. The older AlterConfigs deletes every override that it omits."""

    def encode(name: str) -> bytes:
        edits = (
            wire.string(key) + (_RESET if value is None else _SET) + wire.string(value)
            for key, value in changes[name].items()
        )
        return TOPIC_RESOURCE + wire.string(name) + wire.array(edits)

    encoded, errors = await encode_each(pool.pacer, changes, encode, ErrorCode.INVALID_CONFIG)

    async def send(names: list[str]) -> wire.Reply:
        body = wire.array(encoded[name] for name in names) + wire.pack("?", validate_only)
        connection = await pool.writable()
        last_check()
        return await connection.send(wire.INCREMENTAL_ALTER_CONFIGS, body)

    batches = batched_by_weight(encoded, lambda name: len(changes[name]), MAX_METADATA_RECORDS)
    return errors | await write_batches(pool.pacer, batches, send, _read_topic, "AlterConfigs")


def _read_topic(reader: wire.Reader) -> TopicReply:
    code, message = reader.int16(), reader.optional_string()
    reader.take(1)  # the resource type
    return TopicReply(reader.string(), code, message)
