"""The daemon's process: an asab application around one node."""

import asyncio
import gc
import logging
from collections.abc import Awaitable, Callable
from functools import partial

import asab
from asab.web.service import WebService

from elman.cluster.admin import Admin
from elman.config.address import Address
from elman.config.model import Config
from elman.daemon import signals
from elman.daemon.listeners import Listener
from elman.daemon.logs import asab_logging_sections, configure_logging
from elman.daemon.notify import Notifier
from elman.daemon.reloading import ReloadTriggers
from elman.daemon.schedule import Schedule
from elman.node.instance_lock import InstanceLock
from elman.node.node import Node
from elman.node.reload.config_files import Loader
from elman.policy.durations import format_duration
from elman.tasks import forever
from elman.version import VERSION
from elman.web.app import add_admin
from elman.web.probes import add_probes
from elman.workspace.workspace import Workspace

SideTask = Callable[[Node, Address], Awaitable[None]]
"""A task of the demo or the benchmark, given the node and its admin address. Its end stops the daemon."""

log = logging.getLogger("elman")


def run_daemon(
    config: Config, admin: Admin, side_task: SideTask | None = None, *, loader: Loader | None = None
) -> int:
    """Run until a signal stops it, and return the exit code. asab allows only one call per process.

    `loader` reads the configuration again, for a reload.
    """
    signals.hold()
    asyncio.set_event_loop(asyncio.new_event_loop())
    # asab's watchdog reads the wall clock, and kills the process after a step forward.
    asab.Config.read_dict({"general": {"watchdog_threshold": "0"}} | asab_logging_sections(config))
    application = _Application(config, admin, side_task, loader)
    # Modules and classes are never freed. Freezing them keeps full collections from stalling the event loop.
    gc.collect()
    gc.freeze()
    gc.set_threshold(2000)
    return int(application.run())  # type: ignore[no-untyped-call]


class _Application(asab.Application):
    """Holds the node and the process's resources. asab calls `main` to start, and `finalize` to stop."""

    def __init__(
        self, config: Config, admin: Admin, side_task: SideTask | None, loader: Loader | None
    ) -> None:
        super().__init__(args=[])
        configure_logging(config)
        self._instance_lock = instance_lock = InstanceLock(config.elman)
        workspace = Workspace(admin, config, principal="elman", node=instance_lock.node_id)
        self._node = node = Node(workspace, loader=loader, member_ids=instance_lock)
        node.reloader.prepare = self._reconfigure_logging
        self._notifier = Notifier()
        self._triggers = ReloadTriggers(node, instance_lock, self._notifier)
        self._side_task = side_task
        self._schedule = Schedule(node.sweep_loop.run, config.elman.interval_ms)
        self._tasks: list[asyncio.Task[None]] = []
        web = WebService(self, "asab.WebService")
        routes, probes = partial(add_admin, node=node), partial(add_probes, node=node)
        self._listeners = [Listener(web, "admin_address", config.admin.admin_address, routes)]
        if config.admin.metrics_address:
            self._listeners.append(Listener(web, "metrics_address", config.admin.metrics_address, probes))
        # asab holds its subscribers weakly, so these must be methods and not lambdas.
        self.PubSub.subscribe("Application.tick!", self._on_tick)
        self.PubSub.subscribe("Application.hup!", self._on_hup)

    async def main(self) -> None:
        self._tasks.append(asyncio.create_task(self._serve()))
        signals.release()

    async def finalize(self) -> None:
        signals.hold()
        self._notifier.stopping()
        self._schedule.pause()
        for task in self._tasks:
            task.cancel()
        await self._node.stop()
        self._schedule.close()
        await self._node.workspace.admin.close()
        self._instance_lock.close()
        log.info("Stopped")

    async def _serve(self) -> None:
        try:
            addresses = [await listener.address() for listener in self._listeners]
            _log_start(self._node, addresses)
            self._node.start(*addresses)
            self._schedule.start()
            self._notifier.ready()
            for work in (self._check_progress, self._triggers.poll):
                self._tasks.append(asyncio.create_task(forever(work)))
            if self._side_task:
                await self._side_task(self._node, addresses[0])
                self.stop()
        except Exception as error:
            log.error("%s", error, exc_info=not isinstance(error, OSError))
            self.stop(1)

    async def _check_progress(self) -> None:
        self._node.sweep_loop.check_progress()
        self._notifier.update(self._node)
        await asyncio.sleep(self._notifier.update_every_s)

    def _reconfigure_logging(self, config: Config) -> None:
        if config.logging != self._node.config.logging:
            configure_logging(config)

    def _on_hup(self, message: str) -> None:
        self._triggers.on_sighup()

    def _on_tick(self, message: str) -> None:
        self._schedule.keep_time(self._node.config.elman.interval_ms)


def _log_start(node: Node, addresses: list[Address]) -> None:
    config = node.config
    log.info(
        "Started version %s%s as node %s. A sweep every %s: %s mode, %s. Listening on %s; state in %s",
        VERSION,
        " (dry run)" if config.elman.dry_run else "",
        node.id,
        format_duration(config.elman.interval_ms),
        config.policy.mode,
        config.policy.default.bounds,
        " and ".join(f"http://{address}" for address in addresses),
        config.elman.state_dir,
    )
    for warning in config.warnings:
        log.warning("%s", warning)
