"""The connections to one address, which are opened on demand, and whether that address has gone silent."""

import asyncio
import time
from enum import Enum, auto

from elman.cluster.connection.broker_connection import BrokerConnection, ConnectionSettings
from elman.cluster.connection.diagnosis import CloseCause, TimedOut, unreachable
from elman.cluster.errors import KafkaError, Unreachable, restated
from elman.cluster.protocol.wire import API_VERSIONS, Api, Reply
from elman.config.address import Address
from elman.tasks import mark_exception_seen

_STOP_RECONNECTING_S = 60.0
"""elman stops reconnecting to a silent address when no caller has wanted it for this long."""


class _Channel(Enum):
    READS = auto()
    WRITES = auto()
    APPENDS = auto()


class Endpoint:
    """Holds one connection for reads, one for appending records, and one for the other writes.

    A broker answers a connection's requests in order, and holds a write until the controller or every replica
    has it. On a shared connection, that would stall the reads or the correction behind it.

    An endpoint is usable, silent or closed. A timeout makes it silent: callers then fail at once, while the
    `reconnecting` task waits for the broker to answer again. Closed is final.
    """

    def __init__(self, address: Address, settings: ConnectionSettings) -> None:
        self.address = address
        self.reconnecting: asyncio.Task[None] | None = None
        self._settings = settings
        self._connections: dict[_Channel, BrokerConnection] = {}
        self._opening: dict[_Channel, asyncio.Task[BrokerConnection]] = {}
        self._wanted_at = 0.0
        self._closed = False

    @property
    def heard_at(self) -> float:
        return max((connection.heard_at for connection in self._connections.values()), default=0.0)

    @property
    def busy(self) -> bool:
        return any(connection.busy for connection in self._connections.values())

    async def versions(self) -> dict[int, tuple[int, int]]:
        return dict((await self._connection(_Channel.READS)).versions)

    async def ask(self, api: Api, body: bytes) -> Reply:
        """Sends a request that is safe to repeat."""
        _, reply = await self._exchange(_Channel.READS, api, body)
        return reply

    async def writable(self, *, appends: bool = False) -> BrokerConnection:
        """A connection that has just answered, so that a write is not lost on one that died while idle."""
        try:
            timeout = self._settings.connect_timeout
            channel = _Channel.APPENDS if appends else _Channel.WRITES
            connection, _ = await self._exchange(channel, API_VERSIONS, b"", timeout)
        except TimedOut:
            self._mark_silent()
            raise
        return connection

    def close(self) -> list[asyncio.Task[object]]:
        """Returns the tasks that it has cancelled, for the caller to await."""
        self._closed = True
        for connection in self._connections.values():
            connection.close()
        tasks: list[asyncio.Task[object]] = list(self._opening.values())
        if self.reconnecting:
            tasks.append(self.reconnecting)
        for task in tasks:
            task.cancel()
        return tasks

    async def _exchange(
        self, channel: _Channel, api: Api, body: bytes, timeout: float | None = None
    ) -> tuple[BrokerConnection, Reply]:
        """Sends the request, and sends it once more on a new connection if the first one is lost."""
        connection = await self._connection(channel)
        try:
            try:
                return connection, await connection.send(api, body, timeout)
            except Unreachable as error:
                if isinstance(error, TimedOut):
                    raise
            connection = await self._connection(channel)
            return connection, await connection.send(api, body, timeout)
        except Unreachable as error:
            raise restated(error, sent=False) from None  # Only a write can be in doubt.

    async def _connection(self, channel: _Channel) -> BrokerConnection:
        self._wanted_at = time.monotonic()
        if self._closed:
            raise unreachable(self.address, CloseCause.LOST)
        if self.reconnecting:
            raise unreachable(self.address, CloseCause.NO_ANSWER)
        if (connection := self._connections.get(channel)) and connection.alive:
            return connection
        opening = self._opening.get(channel)
        if opening is None:
            opening = self._opening[channel] = asyncio.create_task(self._open(channel))
            opening.add_done_callback(mark_exception_seen)
        await asyncio.wait([opening])  # If this caller is cancelled, the task goes on for the others.
        if opening.cancelled():
            raise unreachable(self.address, CloseCause.LOST)
        return opening.result()

    async def _open(self, channel: _Channel) -> BrokerConnection:
        try:
            return await self._connect(channel)
        except TimedOut:
            self._mark_silent()
            raise
        finally:
            del self._opening[channel]

    async def _connect(self, channel: _Channel) -> BrokerConnection:
        connection = await BrokerConnection.open(self.address, self._settings)
        if old := self._connections.get(channel):
            old.close()
        self._connections[channel] = connection
        # A write that times out does not make the broker silent, since the controller may be the slow one.
        if channel is _Channel.READS:
            connection.closed.add_done_callback(self._on_reads_closed)
        return connection

    def _on_reads_closed(self, cause: asyncio.Future[CloseCause]) -> None:
        if cause.result() is CloseCause.NO_ANSWER:
            self._mark_silent()

    def _mark_silent(self) -> None:
        if self.reconnecting is None and not self._closed:
            self.reconnecting = asyncio.create_task(self._reconnect())

    async def _reconnect(self) -> None:
        try:
            while time.monotonic() - self._wanted_at < _STOP_RECONNECTING_S:
                try:
                    await self._connect(_Channel.READS)
                except TimedOut:
                    continue
                except KafkaError:
                    pass  # Any other failure is quick, so callers can try for themselves and see it.
                return
        finally:
            self.reconnecting = None
