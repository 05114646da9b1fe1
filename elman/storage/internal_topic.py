"""A topic that elman keeps for itself. It has one partition, and the first write creates it, never a read."""

import logging
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress

from elman import timings
from elman.cluster.admin import Admin
from elman.cluster.codes import ErrorCode, has_code
from elman.cluster.errors import Denied, KafkaError, UnknownTopic
from elman.cluster.model import NewTopic, Record, RecordPage, TopicConfig
from elman.policy.durations import SECOND, format_duration
from elman.text import count

PAGE_RECORDS = 1000
KEEPING_KEYS = ("cleanup.policy", "retention.ms", "retention.bytes")
"""The keys with which a topic can lose its records."""
MIN_IN_SYNC = "min.insync.replicas"

_TOO_FEW_BROKERS = "TOO_FEW_BROKERS"
_REPLICAS = 3
_OPTIONAL_KEY = "segment.ms"
"""Some hosted services refuse it. A compacted topic then only takes longer to shrink."""
_REFUSED_CONFIG = (ErrorCode.POLICY_VIOLATION, ErrorCode.INVALID_CONFIG)
_TOO_FEW_IN_SYNC = (ErrorCode.NOT_ENOUGH_REPLICAS, ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND)
_RECORD_ERRORS = (ErrorCode.MESSAGE_TOO_LARGE, ErrorCode.RECORD_LIST_TOO_LARGE)

log = logging.getLogger(__name__)


def replication_factor(brokers: int) -> int:
    """The replication factor of elman's own topics, in a cluster with this many brokers."""
    return min(_REPLICAS, brokers)


def min_in_sync(config: TopicConfig) -> int:
    return int(config[MIN_IN_SYNC].value or 1) if MIN_IN_SYNC in config else 1


def is_too_large(error: KafkaError) -> bool:
    """Whether an append has failed on one record, which says nothing about the next."""
    return has_code(error, *_RECORD_ERRORS)


class InternalTopic:
    """Reads and appends records, and keeps the topic's config from losing them.

    It holds the wanted config and the time of the next check, and is in one of three states:

    - Check due, as at the start: the next append first creates the topic, or repairs its config.
    - Checked: appends go straight to Kafka, until `CHECK_TOPIC_EVERY_S` has passed or `check_soon` is called.
    - Refused: an append has met a lasting error, such as a missing ACL. Appends raise that `refusal` without
      asking Kafka, until `CHECK_TOPIC_EVERY_S` has passed and one is tried again.
    """

    def __init__(self, admin: Admin, name: str, config: Mapping[str, str], consequence: str) -> None:
        """`consequence` completes the warning "Cannot use <name>, so ..."."""
        self.admin = admin
        self.name = name
        # The broker stamps the records, because Kafka 4 refuses a timestamp that is an hour in the future.
        self.config = {"message.timestamp.type": "LogAppendTime", **config}
        self.refusal: KafkaError | None = None
        self.waits_for_brokers = False
        """A daemon sets it, since it may start with its cluster and can try again."""
        self._consequence = consequence
        self._check_at = 0.0
        self._short_since: float | None = None
        self._warned_unusable = False
        self._has_failed = False
        self._warned_of_config = False

    async def topic_id(self) -> str | None:
        """None if the topic does not exist, or Kafka does not say."""
        found = (await self.admin.topic_ids([self.name]))[self.name]
        return found if isinstance(found, str) else None

    async def pages(self, offset: int, size: int = PAGE_RECORDS) -> AsyncIterator[RecordPage]:
        """Read from the offset up to the end offset that the first fetch reports."""
        end = None
        while end is None or offset < end:
            page = await self.admin.read_records(self.name, 0, offset, size)
            end = page.end_offset if end is None else end
            if page.next_offset <= offset < end:
                message = f"{self.name} gave nothing at offset {offset}"
                raise KafkaError("READ_STALLED", message, temporary=True)
            offset = page.next_offset
            yield page

    async def append(self, records: Sequence[Record]) -> None:
        is_check_due = time.monotonic() >= self._check_at
        if self.refusal and not is_check_due:
            raise self.refusal.with_traceback(None)
        try:
            if is_check_due:
                await self.create_or_repair()
            try:
                await self.admin.append_records(self.name, 0, records)
            except KafkaError as error:
                if isinstance(error, UnknownTopic):
                    await self.create_or_repair()
                elif not (has_code(error, *_TOO_FEW_IN_SYNC) and await self._lower_min_in_sync()):
                    raise
                await self.admin.append_records(self.name, 0, records)
        except KafkaError as error:
            if not (error.temporary or isinstance(error, UnknownTopic) or is_too_large(error)):
                self.refusal = error
                self._postpone_check()
            # A sweep reports the other temporary errors, which keep it from reading too.
            if error is self.refusal or error.name == _TOO_FEW_BROKERS or has_code(error, *_TOO_FEW_IN_SYNC):
                self.warn_unusable(error)
                self._has_failed = True
            raise
        if self._has_failed:
            log.info("%s can be written again", self.name)
            self._has_failed = self._warned_unusable = False
        self.refusal = None

    def lossy_keys(self, values: Mapping[str, str | None]) -> list[str]:
        """The keys among `values` that make the topic lose records which its wanted config would keep."""

        def loses_records(key: str) -> bool:
            if key == "cleanup.policy":
                return values[key] != self.config[key]
            limit, wanted = int(values[key] or -1), int(self.config[key])
            return limit >= 0 and (wanted < 0 or limit < wanted)

        return [key for key in self.config if key in values and loses_records(key)]

    def check_soon(self) -> None:
        """Make a check due. Call it when another client may have recreated the topic with a wrong config."""
        if not self.refusal:
            self._check_at = 0.0

    async def check_config(self) -> None:
        """Repair the config if a check is due, also while nothing is written. It never creates the topic."""
        if not self.refusal and time.monotonic() >= self._check_at:
            with suppress(KafkaError):
                config = await self._describe()
                if not isinstance(config, KafkaError):
                    await self._repair(config)
                self._postpone_check()

    def warn_unusable(self, error: KafkaError) -> None:
        """Log that elman cannot use the topic. It logs once, until a write has worked again."""
        if not self._warned_unusable:
            log.warning("Cannot use %s, so %s. %s", self.name, self._consequence, error)
        self._warned_unusable = True

    def _postpone_check(self) -> None:
        self._check_at = time.monotonic() + timings.CHECK_TOPIC_EVERY_S

    async def _describe(self) -> TopicConfig | KafkaError:
        return (await self.admin.describe_configs([self.name], list(self.config)))[self.name]

    async def create_or_repair(self) -> None:
        config = await self._describe()
        if isinstance(config, UnknownTopic):
            if error := await self.create():
                raise error
        elif not isinstance(config, KafkaError):
            await self._repair(config)
        elif not isinstance(config, Denied):  # ACLs that deny DescribeConfigs may still allow writing.
            raise config
        self._postpone_check()

    async def create(self, *, validate_only: bool = False) -> KafkaError | None:
        """Return why the topic does not exist afterwards.

        A topic keeps its replicas for good, so it asks for all of them if the cluster seems to be starting.
        Under KRaft that works at once if the absent brokers have been there before.
        """
        brokers = len((await self.admin.describe_cluster()).brokers)
        if brokers < _REPLICAS and await self._expects_more_brokers(brokers):
            error = await self._create(_REPLICAS, validate_only)
            if not has_code(error, ErrorCode.INVALID_REPLICATION_FACTOR):
                return error
            self._short_since = self._short_since or time.monotonic()
            if self.waits_for_brokers and time.monotonic() - self._short_since < timings.MORE_BROKERS_S:
                wait = format_duration(int(timings.MORE_BROKERS_S * SECOND))
                message = (
                    f"The brokers' defaults are those of a larger cluster than {count(brokers, 'broker')}, "
                    f"so elman waits up to {wait} for the others before it creates the topic"
                )
                return KafkaError(_TOO_FEW_BROKERS, message, temporary=True)
        return await self._create(replication_factor(brokers), validate_only)

    async def _create(self, replicas: int, validate_only: bool) -> KafkaError | None:
        async def attempt(config: Mapping[str, str]) -> KafkaError | None:
            topic = NewTopic(self.name, 1, replicas, config)
            return (await self.admin.create_topics([topic], validate_only=validate_only))[self.name]

        error = await attempt(self.config)
        if _OPTIONAL_KEY in self.config and has_code(error, *_REFUSED_CONFIG):
            error = await attempt({key: value for key, value in self.config.items() if key != _OPTIONAL_KEY})
        return None if has_code(error, ErrorCode.TOPIC_ALREADY_EXISTS) else error

    async def _expects_more_brokers(self, brokers: int) -> bool:
        try:
            return await self.admin.default_replicas(self.name) > brokers
        except KafkaError as error:
            if error.temporary:
                raise
            return has_code(error, ErrorCode.INVALID_REPLICATION_FACTOR)

    async def _lower_min_in_sync(self) -> bool:
        """With fewer replicas than must be in sync, no write can work. Return whether that was mended."""
        config = (await self.admin.describe_configs([self.name], [MIN_IN_SYNC]))[self.name]
        layout = (await self.admin.describe_topics([self.name]))[self.name]
        if isinstance(config, KafkaError) or isinstance(layout, KafkaError):
            return False
        if (replicas := len(layout[0].replicas)) >= min_in_sync(config):
            return False
        if (await self.admin.alter_configs({self.name: {MIN_IN_SYNC: str(replicas)}}))[self.name]:
            return False
        log.warning(
            "%s has only %s, so elman has set its %s to that. `elman doctor` says how to add more",
            self.name,
            count(replicas, "replica"),
            MIN_IN_SYNC,
        )
        return True

    async def _repair(self, config: TopicConfig) -> None:
        """Set a wrong cleanup policy, too short a retention or a size limit right. Other keys stay.

        If a client's request has auto-created the topic, it deletes its records after seven days.
        """
        values = {key: config[key].value if key in config else None for key in KEEPING_KEYS}
        if changes := {key: self.config[key] for key in self.lossy_keys(values)}:
            error = (await self.admin.alter_configs({self.name: changes}))[self.name]
            needs = ", ".join(f"{key}={value}" for key, value in changes.items())
            if error is None:
                log.warning("%s needs %s to keep its records, so elman has set that", self.name, needs)
            elif not self._warned_of_config:
                log.warning("%s needs %s to keep its records; set that. %s", self.name, needs, error)
            self._warned_of_config = error is not None
