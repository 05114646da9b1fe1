"""What all changes to many topics share: each batch is sent at most once, and each topic gets a result."""

from collections.abc import Awaitable, Callable, Collection, Iterable
from typing import NamedTuple

from elman.cluster.codes import ErrorCode, sendable, topic_error
from elman.cluster.errors import KafkaError, restated
from elman.cluster.protocol.wire import Reader, Reply, decoding, expect
from elman.tasks import Pacer

MAX_METADATA_RECORDS = 5000
"""The most that one request may cause. A controller refuses one that makes over 10,000 metadata records."""

WriteErrors = dict[str, KafkaError | None]
"""Each topic's error, or None where the change was accepted."""


class TopicReply(NamedTuple):
    topic: str
    code: int
    message: str | None


async def encode_each(
    pacer: Pacer, topics: Collection[str], encode: Callable[[str], bytes], code: ErrorCode
) -> tuple[dict[str, bytes], WriteErrors]:
    """Encodes each topic's part of a request. A topic that cannot be encoded fails alone, with `code`."""
    names, refused = sendable(topics)
    encoded: dict[str, bytes] = {}
    errors: WriteErrors = dict(refused)
    for name in names:
        await pacer.checkpoint()
        try:
            encoded[name] = encode(name)
        except ValueError as error:
            detail = "a text is not valid Unicode" if isinstance(error, UnicodeError) else str(error)
            errors[name] = topic_error(code, name, detail=detail)
    return encoded, errors


async def write_batches(
    pacer: Pacer,
    batches: Iterable[list[str]],
    send: Callable[[list[str]], Awaitable[Reply]],
    read_topic: Callable[[Reader], TopicReply],
    operation: str,
) -> WriteErrors:
    """Sends one batch after another. After a request fails the rest stay unsent, so they do not wait too."""
    errors: WriteErrors = {}
    failure: KafkaError | None = None
    for names in batches:
        if failure:
            errors.update(dict.fromkeys(names, restated(failure, sent=False)))
            continue
        try:
            with decoding(await send(names), of_write=True) as reader:
                replies = await pacer.collect(read_topic(reader) for _ in reader.items())
                reader.end()
                expect((reply.topic for reply in replies), names)
        except KafkaError as error:
            failure = error
            errors.update(dict.fromkeys(names, failure))
            continue
        for name, code, message in replies:
            errors[name] = topic_error(code, name, operation, message) if code else None
    return errors
