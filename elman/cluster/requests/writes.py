"""What changes to many topics have in common: batches that go out once, and an outcome for each topic."""

from collections.abc import Awaitable, Callable, Collection, Iterable

from elman.cluster.codes import ErrorCode, restated, sendable, topic_error
from elman.cluster.connection.pool import Pool
from elman.cluster.errors import KafkaError
from elman.cluster.protocol.wire import Reader, Reply, decoding, expect

Outcomes = dict[str, KafkaError | None]
TopicReply = tuple[str, int, str | None]
"""A topic, an error code and the broker's words."""

MAX_METADATA_RECORDS = 5000
"""A controller refuses a request that makes over 10,000 metadata records."""


async def encode_each(
    pool: Pool, topics: Collection[str], encode: Callable[[str], bytes], code: int = ErrorCode.INVALID_CONFIG
) -> tuple[dict[str, bytes], Outcomes]:
    """Each topic's part of a request. One that cannot be put on the wire fails alone, with `code`."""
    names, refused = sendable(topics)
    encoded: dict[str, bytes] = {}
    outcomes: Outcomes = dict(refused)
    for name in names:
        await pool.pacer.breathe()
        try:
            encoded[name] = encode(name)
        except ValueError as error:
            words = "a text is not valid Unicode" if isinstance(error, UnicodeError) else str(error)
            outcomes[name] = topic_error(code, name, "", words)
    return encoded, outcomes


async def write_batches(
    pool: Pool,
    batches: Iterable[list[str]],
    send: Callable[[list[str]], Awaitable[Reply]],
    read_verdict: Callable[[Reader], TopicReply],
    operation: str,
) -> Outcomes:
    """Sends one batch after another. Once one is lost the rest stay unsent, rather than each wait in vain."""
    outcomes: Outcomes = {}
    failure: KafkaError | None = None
    for names in batches:
        if failure:
            outcomes.update(dict.fromkeys(names, restated(failure, sent=False)))
            continue
        try:
            with decoding(await send(names), of_write=True) as reader:
                verdicts = await pool.pacer.collect(read_verdict(reader) for _ in reader.items())
                reader.end()
                expect((name for name, _, _ in verdicts), names)
        except KafkaError as error:
            failure = error
            outcomes.update(dict.fromkeys(names, failure))
            continue
        for name, code, words in verdicts:
            outcomes[name] = topic_error(code, name, operation, words) if code else None
    return outcomes
