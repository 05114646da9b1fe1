"""One logged-in connection that carries requests and replies as bytes. aiokafka frames and authenticates."""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from io import BytesIO
from typing import Any, ClassVar, NamedTuple

from aiokafka.conn import AIOKafkaConnection
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.api import Request, RequestStruct
from aiokafka.protocol.types import Schema

from elman.cluster.connection import credentials
from elman.cluster.connection.diagnosis import CLOSED, NO_ANSWER, diagnose, lost, refused_login
from elman.cluster.errors import KafkaError, Unreachable, Unsupported
from elman.cluster.protocol.wire import API_VERSIONS, INT32, Api, Reply, decoding
from elman.config.address import Address
from elman.config.connection import Connection

_MAX_THROTTLE = 60.0
_NEVER_MS = 2**31

# aiokafka logs tracebacks for bad peers, and passwords at debug level. Its tasks inherit this flag, so
# elman's connections are silent while those of a program that embeds elman are not.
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

    connection: Connection
    connect_timeout: float
    request_timeout: float
    requests: Counter[str]


class _Undecoded:
    @staticmethod
    def decode(data: BytesIO) -> bytes:
        return data.read()


class _Body(RequestStruct):
    API_KEY = API_VERSION = -1
    RESPONSE_TYPE: ClassVar[Any] = _Undecoded
    SCHEMA = Schema()
    _FLEXIBLE = Schema(tagged_fields=())

    def __init__(self, api: Api, version: int, body: bytes) -> None:
        vars(self).update(API_KEY=api.key, API_VERSION=version)
        if api.flexible:
            vars(self).update(SCHEMA=self._FLEXIBLE)  # aiokafka picks the header's layout by this
        self._body = body

    def encode(self) -> bytes:
        return self._body


class _Encoded(Request[_Body]):
    API_KEY = -1

    def __init__(self, body: _Body) -> None:
        self._body = body

    def build(self, request_struct_class: type[_Body]) -> _Body:
        return self._body

    def prepare(self, versions: dict[int, tuple[int, int]]) -> _Body:
        return self._body


class BrokerConnection:
    """A request outlives a caller that is cancelled, so that a silent broker is noticed all the same."""

    def __init__(
        self, address: Address, settings: ConnectionSettings, conn: Any, transport: asyncio.WriteTransport
    ) -> None:
        self.address = address
        self.versions: dict[int, tuple[int, int]] = {API_VERSIONS.key: (0, 0)}
        self.heard_at = time.monotonic()
        """When the last reply came, or, while the broker throttles, when that ends."""
        self.ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Resolves with the cause."""
        self._settings, self._conn, self._transport = settings, conn, transport
        self._patience: deque[float] = deque()
        self._watchdog: asyncio.TimerHandle | None = None

    @classmethod
    async def open(cls, address: Address, settings: ConnectionSettings) -> "BrokerConnection":
        login = settings.connection
        plain = login.security_protocol == "PLAINTEXT"
        context, token = (None, None) if plain else await asyncio.to_thread(credentials.load, login)
        # This is all that `create_conn` does, but it drops the transport, which alone can be aborted.
        conn: Any = AIOKafkaConnection(
            address.host,
            address.port,
            client_id="elman",
            request_timeout_ms=_NEVER_MS,
            ssl_context=context,
            security_protocol=login.security_protocol,
            sasl_mechanism=login.sasl_mechanism if "SASL" in login.security_protocol else None,
            sasl_plain_username=login.sasl_username,
            sasl_plain_password=login.sasl_password,
            sasl_oauth_token_provider=token,
        )
        try:
            async with asyncio.timeout(settings.connect_timeout):
                with _quietly():
                    _, writer = await conn.connect()
                link = cls(address, settings, conn, writer.transport)
                try:
                    await link._confirm_login(token)
                except BaseException:
                    link.close()
                    raise
        except KafkaError:
            raise
        except Exception as error:
            raise diagnose(error, str(address), login) from None
        return link

    async def _confirm_login(self, token: credentials.TokenProvider | None) -> None:
        """aiokafka takes a refused token, or no login at all, for success. The next request tells."""
        protocol = self._settings.connection.security_protocol
        try:
            with decoding(await self.send(API_VERSIONS, b"", _NEVER_MS)) as reader:
                if not reader.int16():
                    for _ in reader.items():
                        key = reader.int16()
                        self.versions[key] = (reader.int16(), reader.int16())
                    return
        except Unreachable:
            if "SASL" in protocol and token is None:
                raise
        if token is not None:
            raise refused_login(str(self.address), token.refusal())
        wanted = "SASL_SSL" if protocol.endswith("SSL") else "SASL_PLAINTEXT"
        reason = f"it closed the connection during the handshake; likely security_protocol must be {wanted}"
        raise refused_login(str(self.address), reason, temporary=True)

    @property
    def alive(self) -> bool:
        return not self.ended.done() and self._conn.connected()

    @property
    def busy(self) -> bool:
        return bool(self._patience)

    async def send(self, api: Api, body: bytes, patience: float | None = None) -> Reply:
        """`patience` counts from when the broker can turn to this request. Running out ends the link.

        The `Unreachable` that this raises has `sent` set if the request went out.
        """
        oldest, newest = self.versions.get(api.key, (0, -1))
        version = max((number for number in api.versions if oldest <= number <= newest), default=None)
        if version is None:
            raise Unsupported(
                "UNSUPPORTED_VERSION",
                f"the broker at {self.address} does not offer {api.name} in a version that elman speaks; "
                "elman needs Kafka 3.5 or newer",
            )
        while (throttled := self.heard_at - time.monotonic()) > 0 and self.alive:
            await asyncio.wait([self.ended], timeout=throttled)
        try:
            if not self.alive:
                raise KafkaConnectionError
            with _quietly():
                answer = asyncio.ensure_future(self._conn.send(_Encoded(_Body(api, version, body))))
        except KafkaConnectionError:
            self.close()
            raise lost(str(self.address), self.ended.result()) from None
        self._settings.requests[api.name] += 1
        self._patience.append(patience or self._settings.request_timeout)
        if len(self._patience) == 1:
            self._watch()
        answer.add_done_callback(lambda _: self._answered(api, answer))
        await asyncio.wait([answer])
        if answer.cancelled() or answer.exception():
            raise lost(str(self.address), self.ended.result(), sent=True)
        return Reply(api, version, answer.result())

    def close(self, cause: str = CLOSED) -> None:
        if self.ended.done():
            return
        self.ended.set_result(cause)
        if self._watchdog:
            self._watchdog.cancel()
        self._transport.abort()  # a polite close would wait for a frozen peer, and deliver writes late
        with _quietly():
            self._conn.close()

    def _answered(self, api: Api, answer: "asyncio.Future[bytes]") -> None:
        self._patience.popleft()
        if answer.cancelled() or answer.exception():
            self.close()
            return
        data, throttle = answer.result(), 0.0
        if api.throttle_at is not None and len(data) >= 4:
            throttle = INT32.unpack_from(data, api.throttle_at)[0] / 1000
        self.heard_at = max(self.heard_at, time.monotonic() + min(max(throttle, 0), _MAX_THROTTLE))
        self._watch()

    def _watch(self) -> None:
        if self._watchdog:
            self._watchdog.cancel()
        if self._patience and not self.ended.done():
            wait = self._patience[0] + max(0, self.heard_at - time.monotonic())
            self._watchdog = asyncio.get_running_loop().call_later(wait, self.close, NO_ANSWER)
