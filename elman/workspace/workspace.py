"""One cluster and one state folder, with all that reads and writes them."""

import getpass
import os
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from elman.audit.file import AuditFile
from elman.audit.log import AuditLog
from elman.audit.reading.reader import AuditReader
from elman.audit.record import AuditRecord
from elman.audit.shipping import Shipper
from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError, WrongCluster
from elman.cluster.model import Cluster, Listing
from elman.config.connection import new_login
from elman.config.model import Config
from elman.policy.actions import OTHERS_ACTIONS, Action
from elman.policy.adjust.adjustment import Adjustment
from elman.policy.decide import Setting
from elman.policy.events import TopicSeen
from elman.policy.unknown import Unknown
from elman.state.exemptions import ExemptionStore
from elman.state.group_offsets import GroupOffsetTracker
from elman.state.risks import RiskStore
from elman.state.store import SharedStore
from elman.state.topics import TopicStateStore
from elman.state.warnings import WarningText
from elman.storage.folder import StateError, StateFolder
from elman.workspace.defaults import BrokerDefaults
from elman.workspace.describe import SWEEP_KEYS


def os_user() -> str:
    """The name of the user who runs the command. Under sudo, it is the user who called sudo."""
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
        """A reload replaces it between two sweeps."""
        self.principal = principal
        self.node = node or config.elman.node_id or socket.gethostname()
        login = new_login(config.connection)
        self._kafka_user = login.user if login else None
        self.cluster: Cluster | None = None
        self.folder = StateFolder(config.elman.state_dir)
        self.audit = AuditLog(AuditFile(self.folder, config.audit.max_bytes, config.audit.keep))
        self.shipper = Shipper(admin, self.audit.file, config.audit.topic_retention)
        self.ship_later: Callable[[], None] | None = None
        """The daemon sets it while it ships in the background, so that nothing waits for a backlog."""
        self.audit_reader = AuditReader(self.audit.file, self.shipper.topic, self)
        self.store = SharedStore(admin, self.folder)
        self.topic_states = TopicStateStore(self.store)
        self.exemptions = ExemptionStore(self.store)
        self.offset_tracker = GroupOffsetTracker(admin, self.store)
        self.risks = RiskStore(self.store, config.elman.group)
        self.defaults = BrokerDefaults(admin)
        self.own_intents: dict[str, KafkaError | None] = {}
        """This process's intents that have no audit line yet, by id, each with its request's error."""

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
        configs = await self.admin.describe_configs(topics, SWEEP_KEYS)
        return await self.defaults.settings(cluster, configs, exact=exact)

    def note_seen(self, ids: Mapping[str, str | Unknown]) -> None:
        """Note that this group of nodes manages these topics. A recreated one loses its stored readers."""
        recreated = {topic for topic in ids if self.topic_states.is_recreated(topic, ids[topic])}
        self.offset_tracker.forget(recreated)
        for topic, topic_id in ids.items():
            self.topic_states.note(topic, TopicSeen(topic_id, self.config.elman.group))

    async def read_adjustments(self) -> tuple[dict[str, Adjustment], list[str]]:
        """The adjustments in force, and why some may be missing. A state folder in trouble raises nothing."""
        cause: Exception | None = None
        try:
            await self.connect()
        except StateError as error:
            cause = error
        cause = cause or self.store.error
        warnings = [f"Which topics are adjusted is not known for sure: {cause}"] if cause else []
        return self.topic_states.adjusted(), warnings

    def state_warnings(self) -> list[str]:
        """Warnings that the shared state could not be read, was lost, or has unreadable exemptions."""
        warnings: list[str] = []
        if self.store.error:
            subject = "The shared state could not be read, so its local copy is used"
            warnings.append(WarningText(subject, str(self.store.error)))
        if recovery := self.store.recovery:
            warnings.append(recovery)
        return warnings + self.exemptions.warnings()

    def record(self, action: Action, *, principal: str | None = None, **fields: Any) -> AuditRecord:
        """Build an audit record. One about someone else's change names no user."""
        is_ours = action not in OTHERS_ACTIONS
        return AuditRecord(
            action=action,
            cluster_id=self.cluster.id if self.cluster else None,
            node=self.node,
            principal=(principal or self.principal) if is_ours else None,
            kafka_user=self._kafka_user if is_ours else None,
            **fields,
        )

    async def publish_changes(self) -> None:
        """Send the state changes and the audit lines to Kafka. What it does not take waits in the folder."""
        if self.cluster:
            await self.store.flush()
            await self.store.save_copy()
            if self.ship_later:
                self.ship_later()
                return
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
