"""A node's entry in the list of nodes, and what it learns from the others'."""

import asyncio
import logging
import math
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from elman import timings
from elman.cluster.admin import Admin
from elman.cluster.errors import Denied, KafkaError
from elman.cluster.model import Cluster
from elman.config.address import Address
from elman.fleet.nodes import PUBLISH_EVERY_MS, NodeFacts, NodeRegistry, disagreement

log = logging.getLogger("elman")


class NodePublisher:
    def __init__(
        self, admin: Admin, facts: Callable[[], NodeFacts], check_cluster_id: Callable[[], Awaitable[Cluster]]
    ) -> None:
        self.addresses: tuple[Address | None, Address | None] = None, None
        """Of the admin and the metrics listener."""
        self.warning: str | None = None
        """How the policies in this node's group differ."""
        self._registry = NodeRegistry(admin)
        self._facts, self._check_cluster_id = facts, check_cluster_id
        self._published: NodeFacts | None = None
        self._published_at = self._read_at = self._denied_until = -math.inf
        self._said_twin = False

    async def nodes(self) -> list[NodeFacts]:
        if time.monotonic() - self._read_at > timings.NODES_FRESH_S:
            await self._check_cluster_id()
            await self._read()
        return self._live()

    async def keep_up(self) -> None:
        """Publish what is new, or that the node still lives, and read the others. Call it every second."""
        now, facts = time.monotonic(), self._facts()
        is_due = now - self._published_at >= PUBLISH_EVERY_MS / 1000 or _gist(facts) != _gist(self._published)
        if now < self._denied_until or not (is_due or now - self._read_at >= timings.READ_NODES_EVERY_S):
            return
        with suppress(KafkaError):  # the sweep says what is wrong with Kafka, and the topic says a refusal
            cluster = await self._check_cluster_id()
            await self._read()
            self._compare()
            if is_due and now >= self._denied_until:
                await self._resolve_wildcards(cluster)
                self._published, self._published_at = self._facts(), now
                try:
                    await self._registry.publish(self._published)
                except KafkaError as error:
                    if error.temporary:
                        self._published_at = -math.inf

    async def withdraw(self) -> None:
        published, self._published, self.warning = self._published, None, None
        if published:
            with suppress(KafkaError):
                await self._registry.withdraw(published.id)

    async def _read(self) -> None:
        if time.monotonic() < self._denied_until:
            return
        try:
            await self._registry.refresh()
        except Denied as error:
            self._registry.compacted_topic.topic.warn_unusable(error)
            self._denied_until = time.monotonic() + timings.CHECK_TOPIC_EVERY_S
        self._read_at = time.monotonic()

    def _live(self) -> list[NodeFacts]:
        own = self._facts()
        others = [one for one in self._registry.live() if one.id != own.id]
        return sorted([own, *others], key=lambda one: one.id)

    def _compare(self) -> None:
        own = self._facts()
        warning = disagreement(self._live(), own.group)
        if warning and warning != self.warning:
            log.warning("%s", warning)
        elif self.warning and not warning:
            log.info("The nodes of group %s have one policy again", own.group)
        self.warning = warning
        listed = self._registry.entries.get(own.id)
        # The entry of this node's own last run is older than its start.
        is_twin = (
            listed and listed.started_at_ms != own.started_at_ms and listed.seen_at_ms > own.started_at_ms
        )
        if is_twin and self._published and not self._said_twin:
            log.warning("Another node is called %s too. Give each its own node_id in [elman]", own.id)
            self._said_twin = True

    async def _resolve_wildcards(self, cluster: Cluster) -> None:
        admin, metrics = self.addresses
        if any(map(_is_wildcard, self.addresses)):
            host = await asyncio.to_thread(_host_towards, cluster)
            self.addresses = _with_host(admin, host), _with_host(metrics, host)


def _gist(facts: NodeFacts | None) -> object:
    """All but the times, which alone are no news."""
    if facts is None:
        return None
    sweep = facts.last_sweep and replace(facts.last_sweep, at_ms=0)
    return replace(facts, seen_at_ms=0, last_sweep=sweep)


def _is_wildcard(address: Address | None) -> bool:
    return address is not None and address.host in ("", "0.0.0.0", "::")


def _with_host(address: Address | None, host: str) -> Address | None:
    return Address(host, address.port) if address and _is_wildcard(address) else address


def _host_towards(cluster: Cluster) -> str:
    """This host's address on the brokers' network, since a container's name means nothing to others."""
    brokers = [Address(broker.host, broker.port) for broker in cluster.brokers]
    for broker in brokers:
        with suppress(OSError, UnicodeError):
            family, kind, _, _, target = socket.getaddrinfo(broker.host, broker.port, type=socket.SOCK_DGRAM)[
                0
            ]
            with socket.socket(family, kind) as probe:
                probe.connect(target)  # picks a route, and sends nothing
                own = Address(probe.getsockname()[0], 0)
            if not own.loopback or all(one.loopback for one in brokers):
                return own.host
    return socket.gethostname()
