"""Reading and changing topics' configs."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from elman.cluster.codes import sendable, topic_error
from elman.cluster.connection.endpoint import Endpoint
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import KafkaError
from elman.cluster.model import TopicConfig
from elman.cluster.protocol import config_codec
from elman.cluster.protocol.config_codec import TOPIC_RESOURCE, ConfigDecoder, ResourceError
from elman.cluster.protocol.wire import (
    DESCRIBE_CONFIGS,
    INCREMENTAL_ALTER_CONFIGS,
    Reader,
    Reply,
    array,
    decoding,
    expect,
    string,
)
from elman.cluster.requests.writes import (
    MAX_METADATA_RECORDS,
    Outcomes,
    TopicReply,
    encode_each,
    write_batches,
)
from elman.tasks import batched, batched_by_weight, pipelined

Configs = dict[str, TopicConfig | KafkaError]

_SET, _RESET = b"\0", b"\1"
_KEY_SETS = 4
_LARGEST_KEPT_REPLY = 256 * 1024
_STALE_SECONDS = 600.0


@dataclass(slots=True)
class _Batch:
    names: list[str]
    request: bytes = b""
    digest: bytes | None = None
    """Of the reply that `configs` and `refusals` were decoded from."""
    configs: dict[str, TopicConfig] = field(default_factory=dict)
    refusals: dict[str, ResourceError] = field(default_factory=dict)


@dataclass(slots=True)
class _Reading:
    """A call as it was last made and answered."""

    topics: tuple[str, ...]
    batches: list[_Batch]
    unsendable: list[str]
    used_at: float = 0.0


class ConfigReader:
    """Keeps the largest recent call for each set of keys, so that a sweep repeats no encoding or decoding."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._decoder = ConfigDecoder()
        self._readings: dict[tuple[str, ...] | None, _Reading] = {}

    async def describe(
        self, topics: Sequence[str], keys: Sequence[str] | None, broker: int | None
    ) -> Configs:
        wanted = None if keys is None else tuple(keys)
        reading = self._reading(tuple(topics), wanted)

        async def read_on(endpoint: Endpoint) -> Configs:
            configs: Configs = dict(sendable(reading.unsendable)[1])
            await pipelined(reading.batches, partial(self._read_batch, endpoint, wanted, configs))
            return configs

        if not reading.batches:
            return dict(sendable(reading.unsendable)[1])
        if broker is None:
            return await self._pool.on_any(read_on)
        return await read_on(await self._pool.endpoint(broker))

    def _reading(self, topics: tuple[str, ...], keys: tuple[str, ...] | None) -> _Reading:
        now = time.monotonic()
        self._readings = {k: old for k, old in self._readings.items() if now - old.used_at < _STALE_SECONDS}
        reading = last = self._readings.get(keys)
        if reading is None or reading.topics != topics:
            names, unsendable = sendable(topics)
            old = {batch.names[0]: batch for batch in last.batches} if last else {}
            batches = [
                same if (same := old.get(batch[0])) and same.names == batch else _Batch(batch)
                for batch in batched(names)
            ]
            reading = _Reading(topics, batches, list(unsendable))
        reading.used_at = now
        if last is None or 2 * len(topics) > len(last.topics):
            self._readings[keys] = reading
        if len(self._readings) > _KEY_SETS:
            del self._readings[min(self._readings, key=lambda k: len(self._readings[k].topics))]
        return reading

    async def _read_batch(
        self, endpoint: Endpoint, keys: tuple[str, ...] | None, into: Configs, batch: _Batch
    ) -> None:
        batch.request = batch.request or config_codec.request(batch.names, keys)
        reply = await endpoint.ask(DESCRIBE_CONFIGS, batch.request)
        digest = hashlib.sha256(memoryview(reply.data)[4:]).digest()
        configs, refusals = batch.configs, batch.refusals
        if digest != batch.digest:
            configs, refusals = await self._decode(reply, batch.names)
            if len(reply.data) <= _LARGEST_KEPT_REPLY:
                batch.digest, batch.configs, batch.refusals = digest, configs, refusals
        into.update(configs)
        if refusals:  # made anew, since an error that is raised again and again grows its traceback
            into.update(
                await self._pool.pacer.collect(
                    (name, topic_error(code, name, "DescribeConfigs", words))
                    for name, (code, words) in refusals.items()
                )
            )

    async def _decode(
        self, reply: Reply, names: list[str]
    ) -> tuple[dict[str, TopicConfig], dict[str, ResourceError]]:
        with decoding(reply) as reader:
            answers = dict(await self._pool.pacer.collect(self._decoder.read(reader)))
            expect(answers, names)
        configs = {name: answer for name in names if not isinstance(answer := answers[name], ResourceError)}
        if len(configs) == len(names):
            return configs, {}
        return configs, {
            name: answer for name, answer in answers.items() if isinstance(answer, ResourceError)
        }


async def alter_configs(
    pool: Pool,
    changes: Mapping[str, Mapping[str, str | None]],
    validate_only: bool,
    last_check: Callable[[], None] = lambda: None,
) -> Outcomes:
    """Uses IncrementalAlterConfigs alone: the older AlterConfigs deletes every override it is not sent."""

    def encode(name: str) -> bytes:
        edits = (
            string(key) + (_RESET if value is None else _SET) + string(value)
            for key, value in changes[name].items()
        )
        return TOPIC_RESOURCE + string(name) + array(edits)

    encoded, outcomes = await encode_each(pool, changes, encode)

    async def send(names: list[str]) -> Reply:
        body = array(encoded[name] for name in names) + bytes([validate_only])
        link = await pool.writable()
        last_check()
        return await link.send(INCREMENTAL_ALTER_CONFIGS, body)

    batches = batched_by_weight(encoded, lambda name: len(changes[name]), MAX_METADATA_RECORDS)
    return outcomes | await write_batches(pool, batches, send, _read_verdict, "AlterConfigs")


def _read_verdict(reader: Reader) -> TopicReply:
    code, words = reader.int16(), reader.optional_string()
    reader.take(1)
    return reader.string(), code, words
