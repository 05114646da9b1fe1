"""Keeps this node's entry in `_elman.nodes` up to date, and reads the entries of the other nodes."""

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
    """Holds a copy of the list of nodes, this node's last published entry, and when each was last updated.

    The node is unpublished until the first `update`, and again after `withdraw`. When ACLs deny reading the
    topic, it is neither read nor written for `CHECK_TOPIC_EVERY_S`.
    """

    def __init__(
        self, admin: Admin, facts: Callable[[], NodeFacts], check_cluster_id: Callable[[], Awaitable[Cluster]]
    ) -> None:
        self.addresses: tuple[Address | None, Address | None] = None, None
        """The addresses of the admin listener and the metrics listener."""
        self.warning: str | None = None
        """Says how the nodes of this group differ in lanes or policy. It is None while they agree."""
        self._registry = NodeRegistry(admin)
        self._registry.compacted_topic.topic.waits_for_brokers = True
        self._facts, self._check_cluster_id = facts, check_cluster_id
        self._published: NodeFacts | None = None
        self._published_at = self._read_at = self._denied_until = -math.inf
        self._warned_duplicate_id = False

    async def nodes(self) -> list[NodeFacts]:
        if time.monotonic() - self._read_at > timings.NODES_FRESH_S:
            await self._check_cluster_id()
            await self._read()
        return self._live()

    async def update(self) -> None:
        """Read the list and publish this node, whichever is due. Call this at least once a second."""
        now, published = time.monotonic(), self._published
        has_changed = published is None or _without_times(self._facts()) != _without_times(published)
        must_publish = has_changed or now - self._published_at >= PUBLISH_EVERY_MS / 1000
        must_read = now - self._read_at >= timings.READ_NODES_EVERY_S
        if now < self._denied_until or not (must_publish or must_read):
            return
        # The sweep reports Kafka's failures, and the topic logs its own warning when it is refused.
        with suppress(KafkaError):
            cluster = await self._check_cluster_id()
            await self._read()
            self._warn_of_conflicts()
            if must_publish and now >= self._denied_until:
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
        others = [node for node in self._registry.live() if node.id != own.id]
        return sorted([own, *others], key=lambda node: node.id)

    def _warn_of_conflicts(self) -> None:
        own = self._facts()
        warning = disagreement(self._live(), own.group)
        if warning and warning != self.warning:
            log.warning("%s", warning)
        elif self.warning and not warning:
            log.info("The nodes of group %s have one policy again", own.group)
        self.warning = warning
        listed = self._registry.entries.get(own.id)
        if listed is None or self._published is None or self._warned_duplicate_id:
            return
        # An entry that this node's previous run left behind was written before this run started.
        if listed.started_at_ms != own.started_at_ms and listed.seen_at_ms > own.started_at_ms:
            log.warning("Another node is called %s too. Give each its own node_id in [elman]", own.id)
            self._warned_duplicate_id = True

    async def _resolve_wildcards(self, cluster: Cluster) -> None:
        admin, metrics = self.addresses
        if any(map(_is_wildcard, self.addresses)):
            host = await asyncio.to_thread(_host_towards, cluster)
            self.addresses = _with_host(admin, host), _with_host(metrics, host)


def _without_times(facts: NodeFacts) -> NodeFacts:
    """A change in the timestamps alone is no reason to publish."""
    last_sweep = replace(facts.last_sweep, at_ms=0) if facts.last_sweep else None
    last_watch = replace(facts.last_watch, at_ms=0, most_urgent=()) if facts.last_watch else None
    return replace(facts, seen_at_ms=0, last_sweep=last_sweep, last_watch=last_watch)


def _is_wildcard(address: Address | None) -> bool:
    return address is not None and address.host in ("", "0.0.0.0", "::")


def _with_host(address: Address | None, host: str) -> Address | None:
    return Address(host, address.port) if address and _is_wildcard(address) else address


def _host_towards(cluster: Cluster) -> str:
    """This host's address on the brokers' network. Other hosts cannot resolve a container's host name."""
    brokers = [Address(broker.host, broker.port) for broker in cluster.brokers]
    for broker in brokers:
        with suppress(OSError, UnicodeError):
            candidates = socket.getaddrinfo(broker.host, broker.port, type=socket.SOCK_DGRAM)
            family, kind, _, _, target = candidates[0]
            with socket.socket(family, kind) as probe:
                probe.connect(target)  # Connecting a UDP socket picks a route and sends nothing.
                own = Address(probe.getsockname()[0], 0)
            if not own.loopback or all(address.loopback for address in brokers):
                return own.host
    return socket.gethostname()
