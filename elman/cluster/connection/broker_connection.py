"""One logged-in connection to a broker. aiokafka frames and authenticates, and the bodies pass as bytes."""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from io import BytesIO
from typing import Any, ClassVar, NamedTuple, Self

from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.api import RequestStruct
from aiokafka.protocol.types import Schema

from elman.cluster.connection.credentials import NO_TIMEOUT, Attempt, Authenticator
from elman.cluster.connection.diagnosis import CloseCause, diagnose, refused_login, unreachable
from elman.cluster.errors import KafkaError, ReplyTooLarge, Unreachable, Unsupported
from elman.cluster.protocol import schemas
from elman.cluster.protocol.wire import API_VERSIONS, INT32, Api, Reply
from elman.config.address import Address
from elman.config.sizes import format_size
from elman.logins.login import Password

_MAX_THROTTLE_S = 60.0

# aiokafka logs tracebacks for bad peers, and passwords at debug level. Its tasks inherit this flag, so
# elman's connections log nothing, while those of a program that embeds elman keep their log.
_ours = ContextVar("elman_connection", default=False)
logging.getLogger("aiokafka.conn").addFilter(lambda _: not _ours.get())


@contextmanager
def _quietly() -> Iterator[None]:
    token = _ours.set(True)
    try:
        yield
    finally:
        _ours.reset(token)


class ConnectionSettings(NamedTuple):
    """What all connections of a pool share."""

    authenticator: Authenticator
    connect_timeout: float
    request_timeout: float
    requests: Counter[str]
    """How many requests have been sent, by name."""
    max_reply_bytes: int | None = None


class _RawResponse:
    @staticmethod
    def decode(data: BytesIO) -> bytes:
        return data.read()


class _RawRequest(RequestStruct):
    """Passes an encoded body through aiokafka's `send`, which then returns the reply's body undecoded."""

    API_KEY = API_VERSION = -1
    RESPONSE_TYPE: ClassVar[Any] = _RawResponse
    SCHEMA = Schema()
    _FLEXIBLE = Schema(tagged_fields=())

    def __init__(self, api: Api, version: int, body: bytes) -> None:
        vars(self).update(API_KEY=api.key, API_VERSION=version)
        if api.flexible:
            vars(self).update(SCHEMA=self._FLEXIBLE)  # aiokafka picks the headers' layout by the schema.
        self._body = body

    def prepare(self, versions: object) -> Self:
        """aiokafka calls this to choose a version, which elman has done already."""
        return self

    def encode(self) -> bytes:
        return self._body


class BrokerConnection:
    """Holds a socket, the broker's API versions, and the timeout of each request that awaits its reply.

    It is idle, busy (a reply is due) or closed, and a closed connection is never opened again. While it is
    busy, a watchdog closes it if the oldest request times out. That request stays watched even if its caller
    is cancelled, so that a silent broker is always noticed.
    """

    def __init__(
        self, address: Address, settings: ConnectionSettings, conn: Any, transport: asyncio.WriteTransport
    ) -> None:
        self.address = address
        self.versions: dict[int, tuple[int, int]] = {API_VERSIONS.key: (0, 0)}
        self.heard_at = time.monotonic()
        """When the last reply came. While the broker throttles this client, it is when the throttle ends."""
        self.closed: asyncio.Future[CloseCause] = asyncio.get_running_loop().create_future()
        self._settings = settings
        self._conn = conn
        self._transport = transport
        self._timeouts: deque[float] = deque()
        self._watchdog: asyncio.TimerHandle | None = None

    @classmethod
    async def open(cls, address: Address, settings: ConnectionSettings) -> Self:
        attempt = await settings.authenticator.prepare(address.host)
        conn = attempt.aiokafka_connection(address)
        try:
            async with asyncio.timeout(settings.connect_timeout):
                with _quietly():
                    reader, writer = await conn.connect()
                connection = cls(address, settings, conn, writer.transport)
                if settings.max_reply_bytes:
                    connection._limit_replies(reader, settings.max_reply_bytes)
                try:
                    await connection._confirm_login(attempt)
                except BaseException:
                    connection.close()
                    raise
        except KafkaError:
            raise
        except Exception as error:
            raise diagnose(error, address, attempt) from None
        return connection

    @property
    def alive(self) -> bool:
        return not self.closed.done() and self._conn.connected()

    @property
    def busy(self) -> bool:
        return bool(self._timeouts)

    async def send(self, api: Api, body: bytes, timeout: float | None = None) -> Reply:
        """Sends one request, once. If it raises `Unreachable`, `sent` says whether the request went out.

        The timeout starts when the broker has answered all earlier requests, and closes the connection.
        """
        version = api.version_for(self.versions)
        if version is None:
            raise Unsupported(
                "UNSUPPORTED_VERSION",
                f"the broker at {self.address} does not offer {api.name} in a version that elman speaks; "
                "elman needs Kafka 3.5 or newer",
            )
        while (throttled_s := self.heard_at - time.monotonic()) > 0 and self.alive:
            await asyncio.wait([self.closed], timeout=throttled_s)
        try:
            if not self.alive:
                raise KafkaConnectionError
            with _quietly():
                answer = asyncio.ensure_future(self._conn.send(_RawRequest(api, version, body)))
        except KafkaConnectionError:
            self.close()
            raise unreachable(self.address, self.closed.result()) from None
        self._settings.requests[api.name] += 1
        self._timeouts.append(timeout or self._settings.request_timeout)
        if len(self._timeouts) == 1:
            self._reset_watchdog()
        answer.add_done_callback(lambda _: self._on_answer(api, answer))
        await asyncio.wait([answer])  # Unlike a plain await, this does not pass a cancellation on.
        if answer.cancelled() or answer.exception():
            if self.closed.result() is CloseCause.TOO_LARGE:
                limit = format_size(self._settings.max_reply_bytes or 0)
                raise ReplyTooLarge("REPLY_TOO_LARGE", f"Kafka's reply to {api.name} is larger than {limit}")
            raise unreachable(self.address, self.closed.result(), sent=True)
        return Reply(api, version, answer.result())

    def close(self, cause: CloseCause = CloseCause.LOST) -> None:
        if self.closed.done():
            return
        self.closed.set_result(cause)
        if self._watchdog:
            self._watchdog.cancel()
        # A graceful close would wait for a frozen peer, and could deliver a buffered write much later.
        self._transport.abort()
        with _quietly():
            self._conn.close()

    def _limit_replies(self, reader: asyncio.StreamReader, max_bytes: int) -> None:
        """aiokafka reads a reply whole, once it has read its size. A broker sends a batch of any size."""
        read_exactly = reader.readexactly

        async def read_within_limit(size: int) -> bytes:
            if size > max_bytes:
                self.close(CloseCause.TOO_LARGE)
                raise ConnectionAbortedError
            return await read_exactly(size)

        vars(reader).update(readexactly=read_within_limit)

    async def _confirm_login(self, attempt: Attempt) -> None:
        """Learns the API versions, and by that whether the login worked.

        aiokafka reports success for a refused token, and for a SASL listener that got no login at all.
        """
        protocol = attempt.connection.security_protocol
        try:
            with schemas.decoded(await self.send(API_VERSIONS, b"", NO_TIMEOUT)) as answer:
                if not answer.error_code:
                    for api in answer.api_versions:
                        self.versions[api.api_key] = (api.min_version, api.max_version)
                    return
        except Unreachable:
            if isinstance(attempt.credentials, Password):
                raise
        if attempt.credentials and not isinstance(attempt.credentials, Password):
            raise refused_login(self.address, attempt.explain_refusal())
        wanted = "SASL_SSL" if protocol.endswith("SSL") else "SASL_PLAINTEXT"
        reason = f"it closed the connection during the handshake; likely security_protocol must be {wanted}"
        raise refused_login(self.address, reason, temporary=True)

    def _on_answer(self, api: Api, answer: "asyncio.Future[bytes]") -> None:
        self._timeouts.popleft()
        if answer.cancelled() or answer.exception():
            self.close()
            return
        data, throttle_s = answer.result(), 0.0
        if api.throttle_at is not None and len(data) >= INT32.size:
            throttle_ms = INT32.unpack_from(data, api.throttle_at)[0]
            throttle_s = min(max(throttle_ms / 1000, 0), _MAX_THROTTLE_S)
        self.heard_at = max(self.heard_at, time.monotonic() + throttle_s)
        self._reset_watchdog()

    def _reset_watchdog(self) -> None:
        if self._watchdog:
            self._watchdog.cancel()
        if self._timeouts and not self.closed.done():
            wait_s = self._timeouts[0] + max(0, self.heard_at - time.monotonic())
            self._watchdog = asyncio.get_running_loop().call_later(wait_s, self.close, CloseCause.NO_ANSWER)
