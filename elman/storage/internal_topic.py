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

PAGE_RECORDS = 1000
KEEPING_KEYS = ("cleanup.policy", "retention.ms", "retention.bytes")
"""The keys with which a topic can lose its records."""
_RECORD_ERRORS = (ErrorCode.MESSAGE_TOO_LARGE, ErrorCode.RECORD_LIST_TOO_LARGE)

log = logging.getLogger(__name__)


def replication_factor(brokers: int) -> int:
    """The replication factor of elman's own topics, in a cluster with this many brokers."""
    return min(3, brokers)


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
        self._consequence = consequence
        self._check_at = 0.0
        self._warned_unusable = False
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
            except UnknownTopic:
                await self.create_or_repair()
                await self.admin.append_records(self.name, 0, records)
        except KafkaError as error:
            if not (error.temporary or isinstance(error, UnknownTopic) or is_too_large(error)):
                self.refusal = error
                self._postpone_check()
                self.warn_unusable(error)
            raise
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
        """Log that elman cannot use the topic. Only the first call logs."""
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
            replicas = replication_factor(len((await self.admin.describe_cluster()).brokers))
            errors = await self.admin.create_topics([NewTopic(self.name, 1, replicas, self.config)])
            if (error := errors[self.name]) and error.name != "TOPIC_ALREADY_EXISTS":
                raise error
        elif not isinstance(config, KafkaError):
            await self._repair(config)
        elif not isinstance(config, Denied):  # ACLs that deny DescribeConfigs may still allow writing.
            raise config
        self._postpone_check()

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
