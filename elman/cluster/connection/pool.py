"""The brokers of one cluster: finding them, choosing among them, and getting over their failures.

Nothing here is locked, so a broker that hangs holds up only the requests that need it.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TypeVar

from elman import timings
from elman.cluster.codes import group_error
from elman.cluster.connection.broker_connection import BrokerConnection, ConnectionSettings
from elman.cluster.connection.diagnosis import lost, summed_up, timed_out
from elman.cluster.connection.endpoint import Endpoint
from elman.cluster.connection.hedging import first_answer
from elman.cluster.errors import KafkaError, Unreachable
from elman.cluster.model import Broker
from elman.cluster.protocol import metadata_codec
from elman.cluster.protocol.metadata_codec import Head
from elman.cluster.protocol.wire import FIND_COORDINATOR, METADATA, Api, Reader, Reply, decoding, string
from elman.config.address import Address
from elman.config.connection import Connection
from elman.config.values import servers
from elman.tasks import Pacer

T = TypeVar("T")

_HEAD_START = 0.3
_RETURN_GRACE = 0.25


class Pool:
    def __init__(
        self, connection: Connection, *, request_timeout: float = 10.0, connect_timeout: float = 5.0
    ) -> None:
        if not (request_timeout > 0 and connect_timeout > 0):
            raise ValueError("request_timeout and connect_timeout must be above 0 seconds")
        self.requests: Counter[str] = Counter()
        self.request_timeout = request_timeout
        self.pacer = Pacer()
        self.brokers: dict[int, Broker] = {}
        """As of the last Metadata reply."""
        self._seeds = _parse_servers(connection.bootstrap_servers)
        self._settings = ConnectionSettings(connection, connect_timeout, request_timeout, self.requests)
        self._hedge_after = min(timings.HEDGE_AFTER_S, request_timeout / 2)
        self._endpoints: dict[Address, Endpoint] = {}
        self._sticky: Endpoint | None = None
        self._bootstrapping = 0
        self._closed = False

    async def on_any(self, work: Callable[[Endpoint], Awaitable[T]], *, stick: bool = True) -> T:
        """Runs reads on the same broker as last time, and on others too if that one fails or falls silent.

        With `stick`, the broker that answers is the first choice from then on.
        """
        failures: dict[Endpoint, KafkaError] = {}
        if self.brokers and (answer := await self._try_known(work, failures, stick)):
            return answer[0]
        await self._bootstrap(failures)
        if answer := await self._try_known(work, failures, stick):
            return answer[0]
        advice = "a bootstrap server names these as the brokers; check them and their advertised.listeners"
        raise summed_up(list(failures.values()), advice)

    async def endpoint(self, broker: int) -> Endpoint:
        if broker not in self.brokers:
            await self.refresh()
        if broker not in self.brokers:
            raise Unreachable("UNREACHABLE", f"broker {broker} is not among the live brokers", temporary=True)
        return self._of(self.brokers[broker])

    async def ask(self, broker: int, api: Api, body: bytes, patience: float | None = None) -> Reply:
        """Sends a request that is safe to repeat."""
        return await (await self.endpoint(broker)).ask(api, body, patience)

    async def writable(self, broker: int | None = None) -> BrokerConnection:
        """A connection for one write, just checked, to the given broker or to any."""
        if broker is None:
            return await self.on_any(Endpoint.writable, stick=False)  # it may only be holding a write
        return await (await self.endpoint(broker)).writable()

    async def dedicated(self, broker: Broker) -> BrokerConnection:
        """A connection for requests that a broker holds, such as JoinGroup. The caller closes it."""
        return await BrokerConnection.open(self._of(broker).address, self._settings)

    async def find_coordinator(self, group: str) -> Broker:
        """On a cluster that has never had a group, this makes the broker create `__consumer_offsets`."""
        body = string(group) + b"\0"
        with decoding(await self.on_any(lambda endpoint: endpoint.ask(FIND_COORDINATOR, body))) as reader:
            code, _ = reader.int16(), reader.optional_string()
            if code:
                raise group_error(code, group, "Describe")
            return Broker(reader.int32(), reader.string(), reader.int32())

    async def api_versions(self, broker: int) -> dict[int, tuple[int, int]]:
        """The oldest and newest version of each request that the broker offers, by API key."""
        return await (await self.endpoint(broker)).versions()

    async def refresh(self) -> Head:
        return (await self.on_any(self.metadata))[0]

    async def metadata(
        self, endpoint: Endpoint, body: bytes = metadata_codec.NO_TOPICS
    ) -> tuple[Head, Reply, Reader]:
        """Asks for metadata and learns the brokers from it. The reader stands at the topics."""
        reply = await endpoint.ask(METADATA, body)
        with decoding(reply) as reader:
            head = metadata_codec.read_head(reader)
        if not head.cluster.brokers:
            raise lost(str(endpoint.address), "it knows no live broker; it may be starting")
        self.brokers = {broker.id: broker for broker in head.cluster.brokers}
        self._prune()
        return head, reply, reader

    async def close(self) -> None:
        self._closed = True
        ending = [task for endpoint in self._endpoints.values() for task in endpoint.close()]
        self._endpoints.clear()
        await asyncio.gather(*ending, return_exceptions=True)
        for _ in range(3):  # sockets close, and aiokafka's readers end, in the loop's next turns
            await asyncio.sleep(0)

    async def _try_known(
        self, work: Callable[[Endpoint], Awaitable[T]], failures: dict[Endpoint, KafkaError], stick: bool
    ) -> tuple[T] | None:
        def candidates() -> list[Endpoint]:
            known = [self._of(broker) for broker in self.brokers.values()]
            known.sort(key=lambda endpoint: endpoint is not self._sticky)
            return [endpoint for endpoint in known if not timed_out(failures.get(endpoint))]

        await _await_return(candidates())
        if self._sticky not in candidates():
            # Only the connecting is raced this closely: the work itself may well take longer.
            chosen = await first_answer(candidates(), Endpoint.versions, _HEAD_START, failures)
            if chosen is None:
                return None
            self._sticky = chosen[0]
        began_with = self._sticky
        answer = await first_answer(candidates(), work, self._hedge_after, failures)
        if answer is None:
            return None
        if stick and self._sticky is began_with:
            self._sticky = answer[0]
        return (answer[1],)

    async def _bootstrap(self, failures: dict[Endpoint, KafkaError]) -> None:
        seeds = [self._at(address) for address in self._seeds]
        seeds = [seed for seed in seeds if not timed_out(failures.get(seed))]
        refusals: dict[Endpoint, KafkaError] = {}
        self._bootstrapping += 1
        try:
            await _await_return(seeds)
            answer = await first_answer(seeds, self._greet, 0, refusals)
        finally:
            self._bootstrapping -= 1
        if answer is None:
            advice = "check bootstrap_servers and that Kafka is running"
            raise summed_up(list((failures | refusals).values()), advice)
        self._prune()

    async def _greet(self, seed: Endpoint) -> None:
        await seed.versions()
        try:
            async with asyncio.timeout(self._settings.connect_timeout):
                await self.metadata(seed)
        except TimeoutError:
            raise lost(str(seed.address), "it sends no metadata") from None

    def _prune(self) -> None:
        """Closes the connections to bootstrap aliases and to brokers that have left."""
        wanted = {Address(broker.host, broker.port) for broker in self.brokers.values()}
        for address in [] if self._bootstrapping else self._endpoints.keys() - wanted:
            if not self._endpoints[address].busy:
                self._endpoints.pop(address).close()

    def _of(self, broker: Broker) -> Endpoint:
        return self._at(Address(broker.host, broker.port))

    def _at(self, address: Address) -> Endpoint:
        if self._closed:
            raise KafkaError("CLOSED", "this admin has been closed")
        if address not in self._endpoints:
            self._endpoints[address] = Endpoint(address, self._settings)
        return self._endpoints[address]


async def _await_return(endpoints: list[Endpoint]) -> None:
    """With all of them silent there is nobody else to ask, so one that is just coming back gets a moment."""
    probes = [endpoint.probe for endpoint in endpoints if endpoint.probe]
    if probes and len(probes) == len(endpoints):
        await asyncio.wait(probes, timeout=_RETURN_GRACE, return_when="FIRST_COMPLETED")


def _parse_servers(listed: tuple[str, ...] | str) -> list[Address]:
    try:
        text = listed if isinstance(listed, str) else ",".join(listed)
        return [Address.parse(server) for server in servers(text)]
    except ValueError as error:
        raise ValueError(f"bad bootstrap servers: {error}") from None
