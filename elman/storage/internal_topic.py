"""A topic that elman keeps for itself: one partition, created at the first write and never by a read."""

import logging
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress

from elman import timings
from elman.cluster.admin import Admin
from elman.cluster.errors import Denied, KafkaError, UnknownTopic
from elman.cluster.model import NewTopic, Record, RecordPage

PAGE = 1000

log = logging.getLogger(__name__)


def replication_factor(brokers: int) -> int:
    """The replication factor of elman's own topics, in a cluster with this many brokers."""
    return min(3, brokers)


class InternalTopic:
    def __init__(self, admin: Admin, name: str, config: Mapping[str, str], without_it: str) -> None:
        """`without_it` tells the admin what follows when elman may not use the topic."""
        self.admin = admin
        self.name = name
        # Stamped by the broker, because Kafka 4 refuses records from a host whose clock is an hour ahead.
        self.config = {"message.timestamp.type": "LogAppendTime", **config}
        self.refusal: KafkaError | None = None
        """Why the cluster will not let elman write the topic. It is asked again only every few minutes."""
        self._without_it = without_it
        self._check_at = 0.0
        self._said = self._said_unmendable = False

    async def pages(self, offset: int, size: int = PAGE) -> AsyncIterator[RecordPage]:
        """From the offset up to an end that was fetched after this call began."""
        end = None
        while end is None or offset < end:
            page = await self.admin.read_records(self.name, 0, offset, size)
            end = page.end_offset if end is None else end
            if page.next_offset <= offset < end:
                raise KafkaError(
                    "READ_STALLED", f"{self.name} gave nothing at offset {offset}", temporary=True
                )
            offset = page.next_offset
            yield page

    async def append(self, records: Sequence[Record]) -> None:
        due = time.monotonic() >= self._check_at
        if self.refusal and not due:
            raise self.refusal.with_traceback(None)
        try:
            if due:
                await self._ensure()
            try:
                await self.admin.append_records(self.name, 0, records)
            except UnknownTopic:
                await self._ensure()
                await self.admin.append_records(self.name, 0, records)
        except KafkaError as error:
            if not error.temporary and not isinstance(error, UnknownTopic):
                self.refusal, self._check_at = error, time.monotonic() + timings.CHECK_TOPIC_EVERY_S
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
        """The topic may have been made anew, and by a client that knows nothing of its config."""
        if not self.refusal:
            self._check_at = 0.0

    async def look_after(self) -> None:
        """Mend the config every few minutes, also while nothing is written. Creates nothing."""
        if not self.refusal and time.monotonic() >= self._check_at:
            with suppress(KafkaError):
                found = (await self.admin.describe_configs([self.name], list(self.config)))[self.name]
                if not isinstance(found, KafkaError):
                    await self._mend({key: found[key].value for key in found})
                self._check_at = time.monotonic() + timings.CHECK_TOPIC_EVERY_S

    def warn_unusable(self, error: KafkaError) -> None:
        if not self._said:
            log.warning("Cannot use %s, so %s. %s", self.name, self._without_it, error)
        self._said = True

    async def _ensure(self) -> None:
        """Create the topic, or mend its config: a client that auto-creates it makes it a 7-day topic."""
        found = (await self.admin.describe_configs([self.name], list(self.config)))[self.name]
        if isinstance(found, UnknownTopic):
            replicas = replication_factor(len((await self.admin.describe_cluster()).brokers))
            error = (await self.admin.create_topics([NewTopic(self.name, 1, replicas, self.config)]))[
                self.name
            ]
            if error and error.name != "TOPIC_ALREADY_EXISTS":
                raise error
        elif isinstance(found, KafkaError):
            if not isinstance(found, Denied):  # writing may be allowed all the same
                raise found
        else:
            await self._mend({key: found[key].value for key in found})
        self._check_at = time.monotonic() + timings.CHECK_TOPIC_EVERY_S

    async def _mend(self, found: Mapping[str, str | None]) -> None:
        """Only what would lose records: a wrong cleanup policy, or a retention shorter than configured."""
        values = {key: found.get(key) for key in ("cleanup.policy", "retention.ms")}
        wrong = {key: self.config[key] for key in self.lossy_keys(values)}
        if wrong:
            error = (await self.admin.alter_configs({self.name: wrong}))[self.name]
            needs = ", ".join(f"{key}={value}" for key, value in wrong.items())
            if error is None:
                log.warning("%s needs %s to keep its records, so elman has set that", self.name, needs)
            elif not self._said_unmendable:
                log.warning("%s needs %s to keep its records; set that. %s", self.name, needs, error)
            self._said_unmendable = error is not None
