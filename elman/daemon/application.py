"""The daemon's process: an asab application around one node."""

import asyncio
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
from elman.daemon.schedule import Schedule
from elman.node.node import Node
from elman.policy.durations import format_duration
from elman.sweep.workspace import Workspace
from elman.version import VERSION
from elman.web.probes import add_probes

Companion = Callable[[Node, Address], Awaitable[None]]
"""Runs beside the daemon, given the node and its admin address. The daemon stops when it returns."""

log = logging.getLogger("elman")


def run_daemon(config: Config, admin: Admin, companion: Companion | None = None) -> int:
    """Run until a signal stops it, and return the exit code. asab allows one call in a process."""
    signals.hold()
    asyncio.set_event_loop(asyncio.new_event_loop())
    # asab's watchdog reads the wall clock, and kills the process after a step forward.
    asab.Config.read_dict({"general": {"watchdog_threshold": "0"}} | asab_logging_sections(config))
    application = _Application(config, admin, companion)
    return int(application.run())  # type: ignore[no-untyped-call]


class _Application(asab.Application):
    def __init__(self, config: Config, admin: Admin, companion: Companion | None) -> None:
        super().__init__(args=[])
        configure_logging(config)
        self._node = node = Node(Workspace(admin, config, principal="elman"))
        self._companion = companion
        self._schedule = Schedule(node.cycle, config.elman.interval_ms)
        self._serving: asyncio.Task[None] | None = None
        web = WebService(self, "asab.WebService")
        probes = partial(add_probes, node=node)
        self._listeners = [Listener(web, "admin_address", config.admin.admin_address, probes)]
        if config.admin.metrics_address:
            self._listeners.append(Listener(web, "metrics_address", config.admin.metrics_address, probes))
        self.PubSub.subscribe("Application.tick!", self._on_tick)

    async def main(self) -> None:
        self._serving = asyncio.create_task(self._serve())
        signals.release()

    async def finalize(self) -> None:
        signals.hold()
        self._schedule.pause()
        if self._serving:
            self._serving.cancel()
        await self._node.stop()
        self._schedule.close()
        await self._node.workspace.admin.close()
        log.info("Stopped")

    async def _serve(self) -> None:
        try:
            addresses = [await listener.address() for listener in self._listeners]
            _introduce(self._node, addresses)
            self._schedule.start()
            if self._companion:
                await self._companion(self._node, addresses[0])
                self.stop()
        except Exception as error:
            log.error("%s", error, exc_info=not isinstance(error, OSError))
            self.stop(1)

    def _on_tick(self, message: str) -> None:
        self._schedule.keep_time(self._node.config.elman.interval_ms)


def _introduce(node: Node, addresses: list[Address]) -> None:
    config = node.config
    log.info(
        "Started version %s%s. A sweep every %s: %s mode, %s. Listening on %s; state in %s",
        VERSION,
        " (dry run)" * config.elman.dry_run,
        format_duration(config.elman.interval_ms),
        config.policy.mode,
        config.policy.default.bounds,
        " and ".join(f"http://{address}" for address in addresses),
        config.elman.state_dir,
    )
    for warning in config.warnings:
        log.warning("%s", warning)
