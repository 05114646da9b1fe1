"""What each node says about itself, in the compacted topic `_elman.nodes`."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from elman.clock import now_ms
from elman.cluster.admin import Admin
from elman.fleet.lease import Grant, Role
from elman.policy.durations import DAY, SECOND
from elman.storage.compacted_topic import CompactedTopic, Entry

NODES_TOPIC = "_elman.nodes"
PUBLISH_EVERY_MS = 15 * SECOND
LIVE_MS = 4 * PUBLISH_EVERY_MS
"""A node that has been silent for this long is gone. It leaves room for clocks that disagree a little."""
FORGET_NODE_AFTER_MS = DAY


@dataclass(frozen=True, slots=True)
class LastSweep:
    at_ms: int
    summary: Mapping[str, int]
    """Topics by state."""


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeFacts:
    id: str
    host: str
    version: str
    roles: tuple[str, ...]
    ready: bool
    group: str
    lanes: tuple[str, ...]
    policy_hash: str
    admin_address: str | None
    """`host:port`. A wildcard is replaced by an address that others can reach. A loopback address is
    given as it is, and is of use only on the same `host`."""
    metrics_address: str | None
    """Likewise. None when the node has no second listener."""
    settings: Mapping[str, str]
    """By `section.key`, with secrets redacted."""
    last_sweep: LastSweep | None
    """None on a node that does not sweep."""
    grant: Grant | None
    """Its group's lease and members, as this node knows them."""
    started_at_ms: int
    seen_at_ms: int
    """When the node said all this."""

    def to_json(self, *, settings: bool = True) -> dict[str, Any]:
        sweep = self.last_sweep
        return {
            "id": self.id,
            "host": self.host,
            "version": self.version,
            "roles": list(self.roles),
            "ready": self.ready,
            "group": self.group,
            "lanes": list(self.lanes),
            "policyHash": self.policy_hash,
            "adminAddress": self.admin_address,
            "metricsAddress": self.metrics_address,
            "lastSweep": sweep and {"atMs": sweep.at_ms, "summary": dict(sweep.summary)},
            "startedAtMs": self.started_at_ms,
            "seenAtMs": self.seen_at_ms,
        } | ({"settings": dict(self.settings)} if settings else {})

    def to_entry(self) -> Entry:
        return self.to_json() | {"grant": self.grant and asdict(self.grant)}

    @classmethod
    def from_entry(cls, entry: Entry) -> "NodeFacts":
        """Raises ValueError for what no elman wrote."""
        try:
            sweep, admin, metrics = entry["lastSweep"], entry["adminAddress"], entry["metricsAddress"]
            return cls(
                id=str(entry["id"]),
                host=str(entry["host"]),
                version=str(entry["version"]),
                roles=tuple(map(str, entry["roles"])),
                ready=bool(entry["ready"]),
                group=str(entry["group"]),
                lanes=tuple(map(str, entry["lanes"])),
                policy_hash=str(entry["policyHash"]),
                admin_address=str(admin) if admin else None,
                metrics_address=str(metrics) if metrics else None,
                settings={key: str(value) for key, value in entry["settings"].items()},
                last_sweep=LastSweep(int(sweep["atMs"]), {k: int(n) for k, n in sweep["summary"].items()})
                if sweep
                else None,
                grant=Grant.from_json(entry["grant"]) if entry["grant"] else None,
                started_at_ms=int(entry["startedAtMs"]),
                seen_at_ms=int(entry["seenAtMs"]),
            )
        except (KeyError, TypeError, AttributeError, OverflowError) as error:
            raise ValueError("not a node") from error


@dataclass(frozen=True, slots=True)
class LeaseFacts:
    group: str
    holder: str
    """A node's id."""
    epoch: int
    expires_at_ms: int
    """When this knowledge runs out unless it is renewed. On the holder, that is when it stops writing."""

    def to_json(self) -> dict[str, Any]:
        return {
            "group": self.group,
            "holder": self.holder,
            "epoch": self.epoch,
            "expiresAtMs": self.expires_at_ms,
        }


class NodeRegistry:
    def __init__(self, admin: Admin) -> None:
        self.compacted_topic = CompactedTopic(
            admin, NODES_TOPIC, "other nodes and `elman status` do not see this one"
        )
        self.entries: dict[str, NodeFacts] = {}
        """By id, in the order in which they were last written."""

    async def refresh(self) -> None:
        """Raises KafkaError. Creates nothing."""
        await self.compacted_topic.read(self._receive, self.entries.clear)

    async def publish(self, facts: NodeFacts) -> None:
        """Also clears away the nodes that died long ago."""
        dead = [
            name for name, one in self.entries.items() if one.seen_at_ms < now_ms() - FORGET_NODE_AFTER_MS
        ]
        await self.compacted_topic.write({**dict.fromkeys(dead), facts.id: facts.to_entry()})

    async def withdraw(self, node: str) -> None:
        await self.compacted_topic.write({node: None})

    def live(self) -> list[NodeFacts]:
        """By id. A node is gone when it has long been silent, or as soon as its group has dropped it."""
        now, written = now_ms(), list(self.entries.values())
        found = [
            one
            for place, one in enumerate(written)
            if now - one.seen_at_ms < LIVE_MS
            and not any(_drops(later, one) for later in written[place + 1 :])
        ]
        return sorted(found, key=lambda one: one.id)

    def _receive(self, key: str, entry: Entry | None, at_ms: int) -> None:
        facts = None if entry is None else NodeFacts.from_entry(entry)
        self.entries.pop(key, None)
        if facts:
            self.entries[key] = facts


def _drops(later: NodeFacts, earlier: NodeFacts) -> bool:
    if not (later.grant and earlier.grant and later.group == earlier.group):
        return False
    return later.grant.generation > earlier.grant.generation and earlier.id not in later.grant.nodes


def leases_of(nodes: Iterable[NodeFacts]) -> dict[str, LeaseFacts]:
    """By group, for each in which one of these nodes says that it leads."""
    leases: dict[str, LeaseFacts] = {}
    for node in nodes:
        known = leases.get(node.group)
        if node.grant and Role.LEADER in node.roles and not (known and known.epoch > node.grant.epoch):
            leases[node.group] = LeaseFacts(node.group, node.id, node.grant.epoch, node.seen_at_ms + LIVE_MS)
    return leases


def disagreement(nodes: Iterable[NodeFacts], group: str) -> str | None:
    """A warning, if the group's nodes would not treat all topics alike."""
    members = sorted((node for node in nodes if node.group == group), key=lambda node: node.id)
    if len({frozenset(node.lanes) for node in members}) > 1:
        listed = "; ".join(f"{node.id}: {', '.join(node.lanes) or 'none'}" for node in members)
        return (
            f"The nodes of group {group} manage different lanes ({listed}), and only the leader's are swept. "
            "Give each set of lanes a group of its own, with group in [elman]"
        )
    if len({node.policy_hash for node in members}) > 1:
        listed = "; ".join(f"{node.id}: {node.policy_hash}" for node in members)
        return (
            f"The nodes of group {group} have different policies ({listed}), and the leader's applies. "
            "Compare `elman config show` on each"
        )
    return None
