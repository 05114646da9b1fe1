"""The list of nodes: what each one publishes about itself in the compacted topic `_elman.nodes`."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields

from elman.clock import now_ms
from elman.cluster.admin import Admin
from elman.fleet.lease import Grant, Role
from elman.policy.durations import DAY, SECOND
from elman.shapes import NotInJson, Shape
from elman.storage.compacted_topic import CompactedTopic, Entry

NODES_TOPIC = "_elman.nodes"
PUBLISH_EVERY_MS = 15 * SECOND
LIVE_MS = 4 * PUBLISH_EVERY_MS
"""A node that has published nothing for this long is gone. This allows for a little clock skew."""
FORGET_NODE_AFTER_MS = DAY


@dataclass(frozen=True, slots=True)
class LastSweep(Shape):
    at_ms: int
    summary: Mapping[str, int]
    """The number of topics in each state."""


@dataclass(frozen=True, slots=True)
class LastWatch(Shape):
    """What the node's last round found when it looked for risks."""

    at_ms: int
    warnings: int
    notices: int
    blind_spots: int
    most_urgent: tuple[str, ...]
    """The headlines of the first few warnings."""

    @classmethod
    def from_entry(cls, entry: Entry) -> "LastWatch":
        at_ms, warnings, notices = int(entry["atMs"]), int(entry["warnings"]), int(entry["notices"])
        return cls(at_ms, warnings, notices, int(entry["blindSpots"]), tuple(map(str, entry["mostUrgent"])))


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeSummary(Shape):
    schema_name = "Node"

    id: str
    host: str
    version: str
    roles: tuple[str, ...]
    ready: bool
    group: str
    lanes: tuple[str, ...]
    policy_hash: str
    admin_address: str | None
    """This is `host:port`. A wildcard host has been replaced by an address that others can reach. A loopback
    address stays as it is, and works only on the same `host`."""
    metrics_address: str | None
    """It has the same form, and is None when the node has no second listener."""
    last_sweep: LastSweep | None
    """It is None on a node that does not sweep."""
    last_watch: LastWatch | None = None
    """It is None on a node that does not sweep or does not watch, and on one of a release that cannot."""
    started_at_ms: int
    seen_at_ms: int
    """When the node published this."""


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeFacts(NodeSummary):
    schema_name = "NodeDetail"

    settings: Mapping[str, str]
    """The configuration by `section.key`, with secrets redacted."""
    grant: NotInJson[Grant | None]
    """The group's lease and members, as this node knows them. Only the stored entry has it."""

    def summary(self) -> NodeSummary:
        return NodeSummary(**{spec.name: getattr(self, spec.name) for spec in fields(NodeSummary)})

    def to_entry(self) -> Entry:
        return self.to_json() | {"grant": asdict(self.grant) if self.grant else None}

    @classmethod
    def from_entry(cls, entry: Entry) -> "NodeFacts":
        """Raises ValueError for an entry that does not describe a node."""
        try:
            admin, metrics = entry["adminAddress"], entry["metricsAddress"]
            last_sweep = None
            if sweep := entry["lastSweep"]:
                summary = {state: int(topics) for state, topics in sweep["summary"].items()}
                last_sweep = LastSweep(int(sweep["atMs"]), summary)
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
                last_sweep=last_sweep,
                last_watch=LastWatch.from_entry(entry["lastWatch"]) if entry.get("lastWatch") else None,
                grant=Grant.from_json(entry["grant"]) if entry["grant"] else None,
                started_at_ms=int(entry["startedAtMs"]),
                seen_at_ms=int(entry["seenAtMs"]),
            )
        except (KeyError, TypeError, AttributeError, OverflowError) as error:
            raise ValueError("not a node") from error


@dataclass(frozen=True, slots=True)
class LeaseFacts(Shape):
    schema_name = "Lease"

    group: str
    holder: str
    """The id of the node that leads the group."""
    epoch: int
    expires_at_ms: int
    """The lease is known to last until then, unless it is renewed. The holder stops writing at that time."""


class NodeRegistry:
    """Holds every node's entry as of the last `refresh`, including those of nodes that have died."""

    def __init__(self, admin: Admin) -> None:
        self.compacted_topic = CompactedTopic(
            admin, NODES_TOPIC, "other nodes and `elman status` do not see this one"
        )
        self.entries: dict[str, NodeFacts] = {}
        """The entries by node id, in the order in which they were last written."""

    async def refresh(self) -> None:
        """Read what is new in the topic, without creating it. Raises KafkaError."""
        await self.compacted_topic.read(self._receive, self.entries.clear)

    async def publish(self, facts: NodeFacts) -> None:
        """Write this node's entry, and delete the entries of nodes that died long ago."""
        cutoff_ms = now_ms() - FORGET_NODE_AFTER_MS
        dead = [node_id for node_id, node in self.entries.items() if node.seen_at_ms < cutoff_ms]
        await self.compacted_topic.write({**dict.fromkeys(dead), facts.id: facts.to_entry()})

    async def withdraw(self, node_id: str) -> None:
        await self.compacted_topic.write({node_id: None})

    def live(self) -> list[NodeFacts]:
        """The nodes that have published lately and that their group has not dropped since, sorted by id."""
        now, written = now_ms(), list(self.entries.values())
        live = [
            node
            for index, node in enumerate(written)
            if now - node.seen_at_ms < LIVE_MS
            and not any(_shows_dropped(later, node) for later in written[index + 1 :])
        ]
        return sorted(live, key=lambda node: node.id)

    def _receive(self, key: str, entry: Entry | None, at_ms: int) -> None:
        facts = None if entry is None else NodeFacts.from_entry(entry)
        self.entries.pop(key, None)
        if facts:
            self.entries[key] = facts


def leases_of(nodes: Iterable[NodeFacts]) -> dict[str, LeaseFacts]:
    """The lease of each group that one of these nodes claims to lead. The highest epoch wins."""
    leases: dict[str, LeaseFacts] = {}
    for node in nodes:
        known = leases.get(node.group)
        if node.grant and Role.LEADER in node.roles and not (known and known.epoch > node.grant.epoch):
            leases[node.group] = LeaseFacts(node.group, node.id, node.grant.epoch, node.seen_at_ms + LIVE_MS)
    return leases


def disagreement(nodes: Iterable[NodeFacts], group: str) -> str | None:
    """Returns a warning if the group's nodes differ in their lanes or their policy."""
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


def _shows_dropped(later: NodeFacts, earlier: NodeFacts) -> bool:
    """Whether the later entry names a newer generation of the same group, without the earlier node."""
    if not (later.grant and earlier.grant and later.group == earlier.group):
        return False
    return later.grant.generation > earlier.grant.generation and earlier.id not in later.grant.nodes
