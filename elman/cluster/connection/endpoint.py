"""One address: its connections, opened on demand, and whether it has gone silent."""

import asyncio
import time

from elman.cluster.codes import restated
from elman.cluster.connection.broker_connection import BrokerConnection, ConnectionSettings
from elman.cluster.connection.diagnosis import CLOSED, NO_ANSWER, lost, timed_out
from elman.cluster.errors import KafkaError, Unreachable
from elman.cluster.protocol.wire import API_VERSIONS, Api, Reply
from elman.config.address import Address
from elman.tasks import mark_exception_seen

_READS, _WRITES = "reads", "writes"
_PROBE_UNASKED_SECONDS = 60.0


class Endpoint:
    """Reads share one connection. Writes get a second, since a broker answers a connection in order and
    holds a write until the controller or every replica has it, which would stall the reads behind it."""

    def __init__(self, address: Address, settings: ConnectionSettings) -> None:
        self.address = address
        self.probe: asyncio.Task[None] | None = None
        """Runs from a timeout until the broker answers again. Meanwhile callers fail at once."""
        self._settings = settings
        self._links: dict[str, BrokerConnection] = {}
        self._opening: dict[str, asyncio.Task[BrokerConnection]] = {}
        self._asked_at = 0.0
        self._closed = False

    @property
    def heard_at(self) -> float:
        return max((link.heard_at for link in self._links.values()), default=0.0)

    @property
    def busy(self) -> bool:
        return any(link.busy for link in self._links.values())

    async def versions(self) -> dict[int, tuple[int, int]]:
        return dict((await self._link(_READS)).versions)

    async def ask(self, api: Api, body: bytes, patience: float | None = None) -> Reply:
        """For requests that are safe to repeat."""
        return (await self._exchange(_READS, api, body, patience))[1]

    async def writable(self) -> BrokerConnection:
        """A connection that has just answered, so that a write is not lost to one that died while idle."""
        try:
            return (await self._exchange(_WRITES, API_VERSIONS, b"", self._settings.connect_timeout))[0]
        except Unreachable as error:
            if timed_out(error):
                self._went_silent()
            raise

    def close(self) -> list[asyncio.Task[object]]:
        """Returns the tasks that are ending."""
        self._closed = True
        for link in self._links.values():
            link.close()
        tasks: list[asyncio.Task[object]] = [*self._opening.values(), *([self.probe] if self.probe else [])]
        for task in tasks:
            task.cancel()
        return tasks

    async def _exchange(
        self, lane: str, api: Api, body: bytes, patience: float | None
    ) -> tuple[BrokerConnection, Reply]:
        link = await self._link(lane)
        try:
            try:
                return link, await link.send(api, body, patience)
            except Unreachable as error:
                if timed_out(error):
                    raise
            link = await self._link(lane)
            return link, await link.send(api, body, patience)
        except Unreachable as error:
            raise restated(error, sent=False) from None

    async def _link(self, lane: str) -> BrokerConnection:
        self._asked_at = time.monotonic()
        if self._closed:
            raise lost(str(self.address), CLOSED)
        if self.probe:
            raise lost(str(self.address), NO_ANSWER)
        if (link := self._links.get(lane)) and link.alive:
            return link
        opening = self._opening.get(lane)
        if opening is None:
            opening = self._opening[lane] = asyncio.create_task(self._open(lane))
            opening.add_done_callback(mark_exception_seen)
        await asyncio.wait([opening])  # which, unlike awaiting it, leaves it running for the other callers
        if opening.cancelled():
            raise lost(str(self.address), CLOSED)
        return opening.result()

    async def _open(self, lane: str) -> BrokerConnection:
        try:
            return await self._connect(lane)
        except Unreachable as error:
            if timed_out(error):
                self._went_silent()
            raise
        finally:
            del self._opening[lane]

    async def _connect(self, lane: str) -> BrokerConnection:
        link = await BrokerConnection.open(self.address, self._settings)
        if old := self._links.get(lane):
            old.close()
        self._links[lane] = link
        if lane == _READS:  # a write that takes too long may be the controller's fault
            link.ended.add_done_callback(self._reads_ended)
        return link

    def _reads_ended(self, cause: asyncio.Future[str]) -> None:
        if cause.result() == NO_ANSWER:
            self._went_silent()

    def _went_silent(self) -> None:
        if self.probe is None and not self._closed:
            self.probe = asyncio.create_task(self._await_return())

    async def _await_return(self) -> None:
        try:
            while time.monotonic() - self._asked_at < _PROBE_UNASKED_SECONDS:
                try:
                    await self._connect(_READS)
                except KafkaError as error:
                    if timed_out(error):
                        continue
                return  # any other failure is quick, so callers may as well see it for themselves
        finally:
            self.probe = None
