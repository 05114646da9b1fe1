"""One cluster and one state folder, with all that reads and writes them."""

import getpass
import os
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from elman.audit.file import AuditFile
from elman.audit.history import AuditReader
from elman.audit.log import AuditLog
from elman.audit.record import Action, AuditRecord
from elman.audit.shipping import Shipper
from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError, WrongCluster
from elman.cluster.model import Cluster, Listing
from elman.config.model import Config
from elman.policy.decide import Setting
from elman.policy.events import TopicSeen
from elman.policy.unknown import Unknown
from elman.state.exemptions import ExemptionStore
from elman.state.group_offsets import GroupOffsetTracker
from elman.state.store import SharedStore
from elman.state.topics import TopicStateStore
from elman.state.warnings import WarningText
from elman.storage.folder import StateFolder
from elman.workspace.defaults import BrokerDefaults
from elman.workspace.describe import SWEEP_KEYS


def os_user() -> str:
    """Who is at the keyboard, through sudo too."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = f"uid {os.getuid()}"
    return os.environ.get("SUDO_USER") or user


class Workspace:
    """The admin, the configuration, the audit log and the shared state of one process.

    Making one touches neither Kafka nor the disk. It has three states:

    - New: `cluster` is None.
    - Checked: `describe_cluster` or `list_topics` has seen the right cluster id. From then on both refuse
      any other cluster.
    - Connected: `connect` has also read the shared state.

    To change anything, pass it to `writing`.
    """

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
        self.audit_reader = AuditReader(self.audit.file, self.shipper.topic, self)
        self.store = SharedStore(admin, self.folder)
        self.topic_states = TopicStateStore(self.store)
        self.exemptions = ExemptionStore(self.store)
        self.offset_tracker = GroupOffsetTracker(admin, self.store)
        self.defaults = BrokerDefaults(admin)
        self.own_intents: dict[str, KafkaError | None] = {}
        """This process's intents that have no audit line yet, by id, each with what went wrong."""

    async def describe_cluster(self) -> Cluster:
        """Raises WrongCluster."""
        cluster = await self.admin.describe_cluster()
        self._check_cluster_id(cluster)
        return cluster

    async def list_topics(self) -> Listing:
        """Raises WrongCluster."""
        listing = await self.admin.list_topics()
        self._check_cluster_id(listing.cluster)
        return listing

    async def connect(self) -> Cluster:
        """Check that this is the right cluster, and read the shared state to its end."""
        cluster = await self.describe_cluster()
        await self.store.refresh(cluster.id)
        return cluster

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
                0,
                WarningText(
                    "The shared state could not be read, so its local copy is used", str(store.error)
                ),
            )
        return warnings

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

    async def publish_changes(self) -> None:
        """Pass on to other nodes what was written here. What Kafka does not take now waits in the folder."""
        if self.cluster:
            await self.store.flush()
            await self.store.save_copy()
            with suppress(KafkaError):
                await self.shipper.ship(self.cluster.id)

    def _check_cluster_id(self, cluster: Cluster) -> None:
        """Refuse any cluster but the configured one, or the one that this process has been working on."""
        if wanted := self.config.elman.cluster_id:
            reason = f"cluster_id ({self.config.origin('elman', 'cluster_id')}) asks for {wanted}"
        elif self.cluster:
            wanted = self.cluster.id
            reason = f"elman started on {wanted}; restart it if that is meant"
        if wanted and cluster.id != wanted:
            raise WrongCluster("WRONG_CLUSTER", f"Kafka's cluster id is {cluster.id}, but {reason}")
        self.cluster = cluster
