"""One running elman, as the daemon and the web API see it."""

import asyncio
import socket
from contextlib import suppress

from elman import timings
from elman.clock import now_ms
from elman.config import display
from elman.config.address import Address
from elman.config.model import Config
from elman.fleet.election import MemberIdStore
from elman.fleet.lease import Role
from elman.fleet.nodes import LastSweep, LastWatch, LeaseFacts, NodeFacts, leases_of
from elman.node.membership import Membership
from elman.node.metrics import Metrics
from elman.node.reload.config_files import ConfigFiles, Loader
from elman.node.reload.outcome import ReloadOutcome
from elman.node.reload.reloader import Reloader
from elman.node.shipping import BackgroundShipping
from elman.node.sweep_loop import SweepLoop, stuck_problem
from elman.notify.notifications import Notifications
from elman.storage.folder import StateError
from elman.sweep.request import Permit
from elman.version import VERSION
from elman.watch.risks import Level, RiskReport
from elman.workspace.workspace import Workspace

MAX_PUBLISHED_WARNINGS = 5
MAX_PUBLISHED_CHARS = 500


class Node:
    """Joins a workspace with its sweep loop, its membership of the group, its reloader and its metrics.

    - New: nothing runs by itself. The owner calls `sweep_loop.run` at each interval.
    - Started: after `start`, the node also takes part in the election and publishes itself.
    - Stopped: after `stop`, it makes no scheduled sweep and is never ready again.
    """

    def __init__(
        self, workspace: Workspace, *, loader: Loader | None = None, member_ids: MemberIdStore | None = None
    ) -> None:
        """`loader` reads the configuration again. Without `member_ids` there is no election: it leads."""
        self.workspace = workspace
        workspace.store.topic.waits_for_brokers = workspace.shipper.topic.waits_for_brokers = True
        self.metrics = metrics = Metrics()
        self.started_at_ms = now_ms()
        self._membership = Membership(workspace, self.facts, self._on_role_change, member_ids)
        self.sweep_loop = SweepLoop(workspace, metrics, self._membership)
        self.watcher = self.sweep_loop.watcher
        self._membership_task: asyncio.Task[None] | None = None
        self.shipping = BackgroundShipping(workspace)
        self._notifications = Notifications(
            workspace, lambda: self._membership.role, metrics.count_notification
        )
        metrics.notify.failing = self._notifications.failing
        files = ConfigFiles(loader or (lambda: self.config), workspace.config)
        self.reloader = Reloader(workspace, files, self.sweep_loop.sweeping, self._on_config_change)
        metrics.leader.set_function(lambda: self.sweep_loop.permit() is Permit.EVERYTHING)
        metrics.policies_differ.set_function(lambda: self._membership.publisher.warning is not None)
        metrics.reload_ok.set_function(lambda: self.reloader.last is None or self.reloader.last.ok)
        workspace.audit.listeners.append(metrics.count_change)

    @property
    def id(self) -> str:
        return self.workspace.node

    @property
    def config(self) -> Config:
        """The configuration in force. A reload replaces it, tokens included, so do not keep a reference."""
        return self.workspace.config

    @property
    def problem(self) -> str | None:
        """Why the node is not ready."""
        return stuck_problem() if self.sweep_loop.is_stuck else self.sweep_loop.problem

    @property
    def ready(self) -> bool:
        return self.problem is None and not self.sweep_loop.stopping

    @property
    def roles(self) -> list[str]:
        """The node's role. A node that may not join its group is both `leader` and `alone`."""
        role = self._membership.role
        return [Role.LEADER.value, role.value] if role is Role.ALONE else [role.value]

    def facts(self) -> NodeFacts:
        """What this node publishes about itself, as of now."""
        config, report = self.config, self.sweep_loop.report
        admin, metrics = self._membership.publisher.addresses
        return NodeFacts(
            id=self.id,
            host=socket.gethostname(),
            version=VERSION,
            roles=tuple(self.roles),
            ready=self.ready,
            group=config.elman.group,
            lanes=config.policy.lanes,
            policy_hash=config.policy_hash,
            admin_address=str(admin) if admin else None,
            metrics_address=str(metrics) if metrics else None,
            settings=display.by_key(config),
            last_sweep=LastSweep(report.at_ms, report.summary) if report else None,
            last_watch=_last_watch(risks) if (risks := self.watcher.of_last_round) else None,
            grant=self._membership.grant,
            started_at_ms=self.started_at_ms,
            seen_at_ms=now_ms(),
        )

    async def nodes(self) -> list[NodeFacts]:
        """The live nodes of all groups, sorted by id. This one is always among them. Raises KafkaError."""
        return await self._membership.publisher.nodes()

    async def find_node(self, node_id: str) -> NodeFacts | None:
        """One live node. Raises KafkaError, but never for this node's own id."""
        if node_id == self.id:
            return self.facts()
        return next((node for node in await self.nodes() if node.id == node_id), None)

    async def leases(self) -> list[LeaseFacts]:
        """The lease of each group that has an elected leader, sorted by group. Raises KafkaError."""
        leases, group = leases_of(await self.nodes()), self.config.elman.group
        if (election := self._membership.election) and (grant := election.lease.grant):
            expires_at_ms = now_ms() + int(election.lease.left_s * 1000)
            leases[group] = LeaseFacts(group, grant.holder, grant.epoch, expires_at_ms)
        return [leases[name] for name in sorted(leases)]

    async def reload(self, principal: str | None = None) -> ReloadOutcome:
        """Read the files again and put them in force between two sweeps. A refusal does not raise."""
        return await self.reloader.reload(principal, asked=True)

    def start(self, admin_address: Address | None = None, metrics_address: Address | None = None) -> None:
        """Join the election, and publish this node with the addresses that it really listens on."""
        self._membership.publisher.addresses = admin_address, metrics_address
        self._membership_task = asyncio.create_task(self._membership.run())
        self.shipping.start()
        self._notifications.start()

    async def stop(self) -> None:
        """Finish the batch in flight, hand on the lease, and send Kafka the last state and audit lines."""
        await self.sweep_loop.stop()
        with suppress(TimeoutError, StateError):  # Before the lease moves, so that the next leader reads it.
            async with asyncio.timeout(timings.LAST_SHARE_S):
                await self.sweep_loop.keeper.stop()
        await self._notifications.stop()
        await self.shipping.stop()
        if self._membership_task:
            self._membership_task.cancel()
        if self.problem is None and not self.config.elman.dry_run:
            with suppress(TimeoutError, StateError):
                async with asyncio.timeout(timings.LAST_SHARE_S):
                    await self.workspace.publish_changes()
        if self._membership_task:
            await asyncio.wait([self._membership_task])

    def _on_role_change(self) -> None:
        self.sweep_loop.change_role()

    def _on_config_change(self) -> None:
        self.sweep_loop.invalidate()
        self._membership.refresh()
        if self._membership_task:
            self._notifications.start()
            self.sweep_loop.trigger()


def _last_watch(risks: RiskReport) -> LastWatch:
    first = risks.items[:MAX_PUBLISHED_WARNINGS]
    return LastWatch(
        at_ms=risks.measured_at_ms,
        warnings=risks.summary.warning,
        notices=risks.summary.notice,
        blind_spots=len(risks.warnings),
        most_urgent=tuple(
            risk.headline[:MAX_PUBLISHED_CHARS] for risk in first if risk.level is Level.WARNING
        ),
    )
