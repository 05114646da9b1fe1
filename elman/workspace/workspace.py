"""One cluster and one state folder, with all that reads and writes them."""

import getpass
import os
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from elman.audit.file import AuditFile
from elman.audit.history import AuditFilter, History
from elman.audit.log import AuditLog
from elman.audit.record import Action, AuditRecord
from elman.audit.shipping import Shipper
from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError
from elman.cluster.model import Cluster
from elman.config.model import Config
from elman.policy.decide import Setting
from elman.policy.events import TopicSeen
from elman.policy.unknown import Unknown
from elman.state.exemptions import ExemptionStore
from elman.state.group_offsets import GroupOffsetTracker
from elman.state.store import SharedStore
from elman.state.topics import TopicStateStore
from elman.storage.folder import StateFolder
from elman.workspace.defaults import BrokerDefaults
from elman.workspace.describe import SWEEP_KEYS
from elman.workspace.write import Writer


def os_user() -> str:
    """Who is at the keyboard, through sudo too."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = f"uid {os.getuid()}"
    return os.environ.get("SUDO_USER") or user


class Workspace:
    """Making one touches neither Kafka nor the disk, and reading through it changes neither."""

    def __init__(self, admin: Admin, config: Config, *, principal: str, node: str | None = None) -> None:
        self.admin = admin
        self.config = config
        """A reload swaps it, between sweeps."""
        self.principal = principal
        self.node = node or config.elman.node_id or socket.gethostname()
        self.cluster: Cluster | None = None
        self.folder = StateFolder(config.elman.state_dir)
        self.audit = AuditLog(AuditFile(self.folder, config.audit.max_bytes, config.audit.keep))
        self.shipper = Shipper(admin, self.audit.file, config.audit.topic_retention)
        self.store = SharedStore(admin, self.folder)
        self.topic_states = TopicStateStore(self.store)
        self.exemptions = ExemptionStore(self.store)
        self.offset_tracker = GroupOffsetTracker(admin, self.store)
        self.defaults = BrokerDefaults(admin)
        self.writer = Writer(admin, self.audit, self.store, lambda: self.config.policy)

    def recognise(self, cluster: Cluster) -> None:
        """Refuse any cluster but the configured one, or the one that this process has been working on."""
        if wanted := self.config.elman.cluster_id:
            origin = f"cluster_id ({self.config.origin('elman', 'cluster_id')}) asks for {wanted}"
        elif self.cluster:
            wanted, origin = (
                self.cluster.id,
                f"elman started on {self.cluster.id}; restart it if that is meant",
            )
        if wanted and cluster.id != wanted:
            raise KafkaError("WRONG_CLUSTER", f"Kafka's cluster id is {cluster.id}, but {origin}")
        self.cluster = cluster

    async def settings(
        self, topics: Sequence[str], *, exact: bool = False
    ) -> dict[str, Setting | KafkaError]:
        """The topics' settings on their own replicas; see `BrokerDefaults.settings`."""
        if not topics:
            return {}
        cluster = self.cluster or await self.connect()
        return await self.defaults.settings(
            cluster, await self.admin.describe_configs(topics, SWEEP_KEYS), exact=exact
        )

    def note_seen(self, ids: Mapping[str, str | Unknown]) -> None:
        """Note that this group of nodes manages these topics. A namesake loses its predecessor's readers."""
        self.offset_tracker.forget(
            {topic for topic, one in ids.items() if self.topic_states.is_recreated(topic, one)}
        )
        for topic, topic_id in ids.items():
            self.topic_states.note(topic, TopicSeen(topic_id, self.config.elman.group))

    def state_warnings(self) -> list[str]:
        """What is amiss with the shared state."""
        store, warnings = self.store, self.exemptions.warnings()
        if store.recovery:
            warnings.insert(0, store.recovery)
        if store.error:
            warnings.insert(
                0, f"The shared state could not be read, so its local copy is used: {store.error}"
            )
        return warnings

    async def connect(self) -> Cluster:
        """Check that this is the right cluster, and read the shared state to its end."""
        cluster = await self.admin.describe_cluster()
        self.recognise(cluster)
        await self.store.refresh(cluster.id)
        return cluster

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        """Hold the folder for one batch of changes, from its fresh describe to its audit lines.

        On entry the audit log is known to be writable, the shared state is fresh, and intents that were
        left open are settled as far as they can be.
        """
        cluster = self.cluster or await self.connect()
        async with self.audit.locked():
            await self.store.refresh(cluster.id)
            await self.writer.settle(cluster.id)
            yield

    def record(self, action: Action, *, principal: str | None = None, **fields: Any) -> AuditRecord:
        """An audit record from this node, now."""
        connection = self.config.connection
        is_ours = action != Action.OBSERVED
        return AuditRecord(
            action=action,
            cluster_id=self.cluster.id if self.cluster else None,
            node=self.node,
            principal=(principal or self.principal) if is_ours else None,
            kafka_user=connection.sasl_username
            if is_ours and "SASL" in connection.security_protocol
            else None,
            **fields,
        )

    async def share(self) -> None:
        """Pass on to other nodes what was written here. What Kafka does not take now waits in the folder."""
        if self.cluster:
            await self.store.flush()
            await self.store.save_copy()
            with suppress(KafkaError):
                await self.shipper.ship(self.cluster.id)

    async def finish(self) -> None:
        """End a command that wrote. It may never run here again, so it leaves no intent of its own open."""
        if self.cluster:
            await self.writer.give_up(self.cluster.id)
        await self.share()

    async def history(self, wanted: AuditFilter, *, local: bool = False) -> History:
        history = History(wanted)
        if not local:
            try:
                self.recognise(cluster := await self.admin.describe_cluster())
                history.cluster_id = cluster.id
                await history.read_topic(self.shipper.topic)
            except KafkaError as error:
                history.error = error
        await history.read_file(self.audit.file)
        return history
