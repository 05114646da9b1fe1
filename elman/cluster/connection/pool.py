"""Finds the brokers of one cluster, chooses among them, and works around those that fail.

Nothing here takes a lock, so a broker that hangs holds up only the requests that need that broker.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

from elman import timings
from elman.cluster.codes import group_error
from elman.cluster.connection.broker_connection import BrokerConnection, ConnectionSettings
from elman.cluster.connection.credentials import Authenticator
from elman.cluster.connection.diagnosis import TimedOut, combined, unreachable
from elman.cluster.connection.endpoint import Endpoint
from elman.cluster.connection.hedging import Answer, Failures, Work, first_answer
from elman.cluster.errors import KafkaError, Unreachable
from elman.cluster.model import Broker
from elman.cluster.protocol import metadata_codec, schemas
from elman.cluster.protocol.metadata_codec import Head
from elman.cluster.protocol.wire import FIND_COORDINATOR, METADATA, Api, Reply, decoding
from elman.config.address import Address
from elman.config.connection import Connection
from elman.config.values import servers
from elman.tasks import Pacer

T = TypeVar("T")

_CONNECT_HEAD_START_S = 0.3
_RECONNECT_GRACE_S = 0.25
_GROUP_COORDINATOR = 0
_TURNS_TO_CLOSE = 3


class Pool:
    """Holds the live brokers, an `Endpoint` for each address in use, and the broker that reads prefer.

    It starts with only the bootstrap servers, and learns the brokers from every Metadata reply. When no known
    broker answers, it asks the bootstrap servers again. After `close`, every request fails.
    """

    def __init__(self, connection: Connection, *, request_timeout: float, connect_timeout: float) -> None:
        if not (request_timeout > 0 and connect_timeout > 0):
            raise ValueError("request_timeout and connect_timeout must be above 0 seconds")
        self.requests: Counter[str] = Counter()
        self.request_timeout = request_timeout
        self.pacer = Pacer()
        self.brokers: dict[int, Broker] = {}
        """The live brokers by id, as of the last Metadata reply."""
        self._bootstrap_servers = _parse_servers(connection.bootstrap_servers)
        self._settings = ConnectionSettings(
            Authenticator(connection), connect_timeout, request_timeout, self.requests
        )
        self._hedge_after = min(timings.HEDGE_AFTER_S, request_timeout / 2)
        self._endpoints: dict[Address, Endpoint] = {}
        self._preferred: Endpoint | None = None
        self._bootstraps_running = 0
        self._closed = False

    def share_with(self, other: "Pool", max_reply_bytes: int | None) -> None:
        """Give a new pool this one's time budget and its login, with any token or ticket that it holds."""
        other.pacer, login = self.pacer, self._settings.authenticator
        other._settings = other._settings._replace(authenticator=login, max_reply_bytes=max_reply_bytes)

    async def on_any(self, work: Work[T], *, prefer_winner: bool = True, first: int | None = None) -> T:
        """Runs a read on the preferred broker, and on others too if that one fails or stays silent.

        With `prefer_winner`, the broker that answers becomes the preferred one. `first` is a broker to
        ask before that one.
        """
        failures: Failures = {}
        if self.brokers and (answer := await self._try_known(work, failures, prefer_winner, first)):
            return answer.value
        await self._bootstrap(failures)
        if answer := await self._try_known(work, failures, prefer_winner):
            return answer.value
        advice = "a bootstrap server names these as the brokers; check them and their advertised.listeners"
        raise combined(failures.values(), advice)

    async def endpoint(self, broker: int) -> Endpoint:
        if broker not in self.brokers:
            await self.refresh()
        if broker not in self.brokers:
            raise Unreachable("UNREACHABLE", f"broker {broker} is not among the live brokers", temporary=True)
        return self._endpoint_of(self.brokers[broker])

    async def ask(self, broker: int, api: Api, body: bytes) -> Reply:
        """Sends one broker a request that is safe to repeat."""
        return await (await self.endpoint(broker)).ask(api, body)

    async def ask_any(self, api: Api, body: bytes) -> Reply:
        """Sends a request that is safe to repeat, and that any broker can answer."""
        return await self.on_any(lambda endpoint: endpoint.ask(api, body))

    async def writable(self, broker: int | None = None) -> BrokerConnection:
        """A connection for one write, which has just answered. It leads to the given broker, or to any."""
        if broker is None:
            # A broker that is slow here may only be holding another write, so the reads stay with it.
            return await self.on_any(Endpoint.writable, prefer_winner=False)
        return await (await self.endpoint(broker)).writable()

    async def dedicated(self, broker: Broker) -> BrokerConnection:
        """A new connection for requests that a broker holds, such as JoinGroup. The caller closes it."""
        return await BrokerConnection.open(self._endpoint_of(broker).address, self._settings)

    async def find_coordinator(self, group: str) -> Broker:
        """On a cluster that has never had a group, this makes the broker create `__consumer_offsets`."""
        schema = FIND_COORDINATOR.request_schema
        body = schemas.encode(schema, coordinator_key=group, coordinator_type=_GROUP_COORDINATOR)
        with schemas.decoded(await self.ask_any(FIND_COORDINATOR, body)) as answer:
            if answer.error_code:
                raise group_error(answer.error_code, group, "Describe")
            return Broker(answer.coordinator_id, answer.host, answer.port)

    async def refresh(self) -> Head:
        """Asks any broker which brokers are live."""
        head, _ = await self.on_any(self.metadata)
        return head

    async def metadata(
        self, endpoint: Endpoint, body: bytes = metadata_codec.NO_TOPICS
    ) -> tuple[Head, Reply]:
        """Sends a Metadata request and learns the brokers from its reply. The caller decodes the topics."""
        reply = await endpoint.ask(METADATA, body)
        with decoding(reply) as reader:
            head = metadata_codec.read_head(reader)
        if not head.cluster.brokers:
            raise unreachable(endpoint.address, "it knows no live broker; it may be starting")
        self.brokers = {broker.id: broker for broker in head.cluster.brokers}
        self._prune()
        return head, reply

    async def close(self) -> None:
        self._closed = True
        cancelled = [task for endpoint in self._endpoints.values() for task in endpoint.close()]
        self._endpoints.clear()
        await asyncio.gather(*cancelled, return_exceptions=True)
        # The sockets close, and aiokafka's reader tasks end, during the next turns of the event loop.
        for _ in range(_TURNS_TO_CLOSE):
            await asyncio.sleep(0)

    async def _try_known(
        self, work: Work[T], failures: Failures, prefer_winner: bool, first: int | None = None
    ) -> Answer[T] | None:
        def candidates() -> list[Endpoint]:
            known = _not_timed_out(map(self._endpoint_of, self.brokers.values()), failures)
            return sorted(known, key=lambda endpoint: endpoint is not self._preferred)

        await _await_any_reconnect(candidates())
        if self._preferred not in candidates():
            # Only connecting gets so short a head start. The work itself may well take longer.
            connected = await first_answer(candidates(), Endpoint.versions, _CONNECT_HEAD_START_S, failures)
            if connected is None:
                return None
            self._preferred = connected.endpoint
        preferred_before = self._preferred
        wanted = self._endpoint_of(self.brokers[first]) if first in self.brokers else None
        ordered = sorted(candidates(), key=lambda endpoint: endpoint is not wanted)
        answer = await first_answer(ordered, work, self._hedge_after, failures)
        if answer and prefer_winner and self._preferred is preferred_before:
            self._preferred = answer.endpoint
        return answer

    async def _bootstrap(self, failures: Failures) -> None:
        """Asks all bootstrap servers at once, and learns the brokers from the first that answers."""
        endpoints = _not_timed_out(map(self._endpoint_at, self._bootstrap_servers), failures)
        bootstrap_failures: Failures = {}
        self._bootstraps_running += 1
        try:
            await _await_any_reconnect(endpoints)
            answer = await first_answer(endpoints, self._bootstrap_from, 0, bootstrap_failures)
        finally:
            self._bootstraps_running -= 1
        if answer is None:
            advice = "check bootstrap_servers and that Kafka is running"
            raise combined((failures | bootstrap_failures).values(), advice)
        self._prune()

    async def _bootstrap_from(self, endpoint: Endpoint) -> None:
        await endpoint.versions()
        try:
            async with asyncio.timeout(self._settings.connect_timeout):
                await self.metadata(endpoint)
        except TimeoutError:
            raise unreachable(endpoint.address, "it sends no metadata") from None

    def _prune(self) -> None:
        """Closes the idle endpoints that are no live broker's: bootstrap aliases, and brokers that left."""
        if self._bootstraps_running:
            return
        live = {Address(broker.host, broker.port) for broker in self.brokers.values()}
        for address in self._endpoints.keys() - live:
            if not self._endpoints[address].busy:
                self._endpoints.pop(address).close()

    def _endpoint_of(self, broker: Broker) -> Endpoint:
        return self._endpoint_at(Address(broker.host, broker.port))

    def _endpoint_at(self, address: Address) -> Endpoint:
        if self._closed:
            raise KafkaError("CLOSED", "this admin has been closed")
        if address not in self._endpoints:
            self._endpoints[address] = Endpoint(address, self._settings)
        return self._endpoints[address]


def _not_timed_out(endpoints: Iterable[Endpoint], failures: Failures) -> list[Endpoint]:
    return [endpoint for endpoint in endpoints if not isinstance(failures.get(endpoint), TimedOut)]


async def _await_any_reconnect(endpoints: list[Endpoint]) -> None:
    """If all of them are silent, there is no other to ask, so this waits briefly for one to come back."""
    tasks = [endpoint.reconnecting for endpoint in endpoints if endpoint.reconnecting]
    if tasks and len(tasks) == len(endpoints):
        await asyncio.wait(tasks, timeout=_RECONNECT_GRACE_S, return_when="FIRST_COMPLETED")


def _parse_servers(listed: tuple[str, ...] | str) -> list[Address]:
    try:
        text = listed if isinstance(listed, str) else ",".join(listed)
        return [Address.parse(server) for server in servers(text)]
    except ValueError as error:
        raise ValueError(f"bad bootstrap servers: {error}") from None
