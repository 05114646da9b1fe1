"""The public Python API: sweeps, watching and audited operations, each as one call."""

import logging
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

from elman.cluster.errors import KafkaError
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.model import NewPartitions, NewTopic
from elman.config.load import load_config
from elman.config.model import Config
from elman.policy.durations import format_duration, is_bare, parse_duration
from elman.sweep.matches import with_mismatches
from elman.sweep.report import Report
from elman.sweep.request import Permit, SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.topics import lanes
from elman.topics.change import create, deletion, grow
from elman.topics.change.configs import preview, write
from elman.topics.change.exempt import ExemptionRequest
from elman.topics.errors import Invalid
from elman.topics.targets import checked_name, writable
from elman.watch.lag import LagReport
from elman.watch.reports import report_lag, report_risks, report_usage
from elman.watch.risks import RiskReport
from elman.watch.usage import By, UsageReport
from elman.workspace.workspace import Workspace, os_user
from elman.workspace.write import finishing

_temp_folders: "WeakKeyDictionary[InMemoryAdmin, tempfile.TemporaryDirectory[str]]" = WeakKeyDictionary()
"""The default state folder of each in-memory cluster. It is removed when the cluster is collected."""

log = logging.getLogger(__name__)


class AuditedAdmin:
    """Changes topics as the command line does: checked against the policy, and audited.

    `config` is the path of a configuration file. Without it, the file is found as the command line finds it.
    The file's connection settings are ignored, because the admin has its own.

    For an InMemoryAdmin no file is read unless it is named, and the audit log goes to a temporary folder
    unless `state_dir` names another.
    """

    def __init__(
        self,
        admin: KafkaAdmin | InMemoryAdmin,
        *,
        config: str | Path | None = None,
        state_dir: str | Path | None = None,
        principal: str | None = None,
    ) -> None:
        loaded = _config(admin, config, state_dir)
        self._workspace = Workspace(admin, loaded, principal=principal or os_user())

    async def set_config(
        self,
        topic: str,
        config: Mapping[str, str | int | None],
        *,
        exempt_for: str | None = None,
        accept_loss: bool = False,
    ) -> int:
        """Set keys, and reset those given as None. Returns how many really changed."""
        exemption_request = _exemption_request(exempt_for)
        async with _changing(self._workspace) as workspace:
            plan = await preview.preview_configs(
                workspace, [checked_name(topic)], config, exemption_request=exemption_request
            )
            (change,) = (await write.change_configs(workspace, plan, accept_loss=accept_loss)).items
        if change.error:
            raise change.error
        return change.changed

    async def create_topic(self, topic: NewTopic, *, exempt_for: str | None = None) -> None:
        async with _changing(self._workspace) as workspace:
            await create.create_topic(workspace, topic, exemption_request=_exemption_request(exempt_for))

    async def create_lane(self, tenant: str, stream: str, *, partitions: int = lanes.PARTITIONS) -> list[str]:
        """Create the lane's topics. Returns the names of those that did not exist yet."""
        async with _changing(self._workspace) as workspace:
            items = (await lanes.create_lane(workspace, tenant, stream, partitions=partitions)).items
        if error := next((item.error for item in items if item.error), None):
            raise error
        return [item.topic for item in items if item.created]

    async def create_partitions(
        self,
        topic: str,
        partitions: NewPartitions | int,
        *,
        validate_only: bool = False,
        timeout_ms: int = grow.TIMEOUT_MS,
    ) -> None:
        """Grow the topic. A number for `partitions` is the final count.

        `timeout_ms` is how long the broker may take. To limit the whole call, use `asyncio.timeout`.
        """
        if validate_only:
            await grow.create_partitions(
                self._workspace, topic, partitions, validate_only=True, timeout_ms=timeout_ms
            )
            return
        async with _changing(self._workspace) as workspace:
            await grow.create_partitions(workspace, topic, partitions, timeout_ms=timeout_ms)

    async def delete_records(
        self, topic: str, before: Mapping[int, int], *, accept_loss: bool = False
    ) -> dict[int, int | KafkaError]:
        """`before` maps a partition to the first offset to keep. Returns its new low watermark or error."""
        async with _changing(self._workspace) as workspace:
            shown = await deletion.preview_deletion(workspace, topic, before)
            done = await deletion.delete_records(workspace, shown, accept_loss=accept_loss)
        return {item.partition: item.error or item.low_watermark or 0 for item in done.items}


async def plan(
    admin: KafkaAdmin | InMemoryAdmin,
    *topics: str,
    config: str | Path | None = None,
    state_dir: str | Path | None = None,
) -> Report:
    """What a sweep would do to the named or matching topics, or without any to all. It changes nothing."""
    workspace = _workspace(admin, config, state_dir)
    return with_mismatches(await Sweeper(workspace).sweep(SweepRequest(topics)), workspace.config)


async def apply(
    admin: KafkaAdmin | InMemoryAdmin,
    *topics: str,
    config: str | Path | None = None,
    state_dir: str | Path | None = None,
    accept_loss: bool = False,
) -> Report:
    """Run one audited sweep. `accept_loss` also cuts the topics that the guard would hold."""
    request = SweepRequest(topics, permit=lambda: Permit.EVERYTHING, accept_loss=accept_loss)
    async with _changing(_workspace(admin, config, state_dir)) as workspace:
        return await Sweeper(workspace).sweep(request)


async def risks(
    admin: KafkaAdmin | InMemoryAdmin,
    *,
    config: str | Path | None = None,
    state_dir: str | Path | None = None,
) -> RiskReport:
    """What is about to go wrong, the most urgent first. It changes nothing."""
    return await report_risks(_workspace(admin, config, state_dir))


async def lag(
    admin: KafkaAdmin | InMemoryAdmin,
    *topics: str,
    config: str | Path | None = None,
    state_dir: str | Path | None = None,
) -> LagReport:
    """Each group's lag in the named or matching topics, or without any in the managed ones."""
    return await report_lag(_workspace(admin, config, state_dir), topics)


async def usage(
    admin: KafkaAdmin | InMemoryAdmin,
    *,
    by: str = "tenant",
    config: str | Path | None = None,
    state_dir: str | Path | None = None,
) -> UsageReport:
    """The disks, and their bytes by `tenant`, `topic` or `broker`."""
    if by not in set(By):
        raise Invalid(f"by: {by!r} is not one of {', '.join(By)}")
    return await report_usage(_workspace(admin, config, state_dir), By(by))


def _workspace(
    admin: KafkaAdmin | InMemoryAdmin, config: str | Path | None, state_dir: str | Path | None
) -> Workspace:
    return Workspace(admin, _config(admin, config, state_dir), principal=os_user())


@asynccontextmanager
async def _changing(workspace: Workspace) -> AsyncIterator[Workspace]:
    """A cancelled call ends at once. The next call closes its intents and ships its audit lines."""
    await writable(workspace)
    async with finishing(workspace, also_after=Exception):
        yield workspace


def _config(
    admin: KafkaAdmin | InMemoryAdmin, file: str | Path | None, state_dir: str | Path | None
) -> Config:
    files: Sequence[Path] = [] if file is None else [Path(file)]
    if isinstance(admin, InMemoryAdmin):
        config = load_config(files, environ={}) if files else Config()
        if state_dir is None and admin not in _temp_folders:
            _temp_folders[admin] = tempfile.TemporaryDirectory(prefix="elman-")
        state_dir = state_dir or _temp_folders[admin].name
    else:
        config = replace(load_config(files), connection=admin.connection)
    return replace(config, elman=replace(config.elman, state_dir=Path(state_dir))) if state_dir else config


def _exemption_request(duration: str | None) -> ExemptionRequest | None:
    if duration is None:
        return None
    try:
        request = ExemptionRequest(parse_duration(duration))
    except ValueError as error:
        raise Invalid(f"exempt_for: {error}") from None
    if is_bare(duration):
        length = format_duration(request.for_ms)
        log.warning("exempt_for %s is milliseconds, so %s; add a unit", duration, length)
    return request
