"""The part of the witness that deals with topics and their configs."""

import logging
import time

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    NewTopic,
    OffsetSpec,
)

from tests.rigs.waiting import wait_until

TIMEOUT = 30
_UNANSWERED = (KafkaError._TRANSPORT, KafkaError._TIMED_OUT)


def results(futures):
    return {key: future.result(TIMEOUT) for key, future in futures.items()}


class TopicWitness:
    def __init__(self, bootstrap):
        self._defaults_set = set()
        self.settings = {
            "allow.auto.create.topics": False,
            "reconnect.backoff.max.ms": 500,
            "logger": logging.getLogger("witness"),
            "log_level": 2,
        }
        self.reconnect(bootstrap)

    def reconnect(self, bootstrap):
        self.settings["bootstrap.servers"] = bootstrap
        # A change waits for the controller that metadata last named, which may be none or a lost one.
        self.admin = AdminClient(self.settings | {"topic.metadata.refresh.interval.ms": 1000})
        """confluent-kafka's own client, for whatever is not here."""

    def patiently(self, call, timeout=TIMEOUT):
        """The result of `call()`, repeated for as long as Kafka fails it, as it does while metadata spreads.

        A call without an answer is repeated on a new client. A fenced broker may list no broker at all,
        and librdkafka then drops the one it has and sometimes never dials again.
        """

        def attempt():
            try:
                return [call()]
            except (KafkaException, TimeoutError) as error:
                if isinstance(error, TimeoutError) or error.args[0].code() in _UNANSWERED:
                    self.reconnect(self.settings["bootstrap.servers"])
                raise AssertionError(error) from error

        return wait_until(attempt, timeout, "Kafka to answer the witness")[0]

    # Topics

    def create_topic(self, name, config=None, *, partitions=1, replicas=1, assignment=None, retention=None):
        """Returns the name. `assignment` lists each partition's brokers, such as [[1, 2], [2, 3]]."""
        shape = {"partitions": partitions, "replicas": replicas, "assignment": assignment}
        self.create_topics([name], config, retention=retention, **shape)
        return name

    def create_topics(self, names, config=None, *, partitions=1, replicas=1, assignment=None, retention=None):
        names = list(names)
        config = {key: str(value) for key, value in (config or {}).items()}
        if retention is not None:
            config["retention.ms"] = str(retention)
        if assignment:
            shape = {"num_partitions": len(assignment), "replica_assignment": assignment}
        else:
            shape = {"num_partitions": partitions, "replication_factor": replicas}
        for start in range(0, len(names), 500):
            batch = names[start : start + 500]
            results(self.admin.create_topics([NewTopic(name, config=config, **shape) for name in batch]))
            places = [(name, index) for name in batch for index in range(shape["num_partitions"])]
            wait_until(lambda batch=batch: set(batch) <= set(self._metadata().topics))
            self.patiently(lambda places=places: self._offsets(places, OffsetSpec.latest()))
        return names

    def topics(self):
        """Sorted, without Kafka's own."""
        return sorted(name for name in self._metadata().topics if not name.startswith("__"))

    def delete_topics(self, *names, wait=True):
        """Beside a client that may create them again, pass `wait=False`."""
        for start in range(0, len(names), 500):
            batch = list(names[start : start + 500])
            for future in self.admin.delete_topics(batch, operation_timeout=TIMEOUT).values():
                # A broker that is behind may still list a topic that is gone.
                error = future.exception(TIMEOUT)
                if error and error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise error
            if wait:
                wait_until(lambda batch=batch: not set(batch) & set(self._metadata().topics))
                # In ZooKeeper mode a topic leaves the listing first, and is gone only when its name is free.
                again = [NewTopic(name, 1, 1) for name in batch]
                self.patiently(
                    lambda again=again: results(self.admin.create_topics(again, validate_only=True))
                )

    def layout(self, topic):
        """Each partition's replicas, in order."""
        return [list(partition.replicas) for partition in self._partitions(topic)]

    def leaders(self, topic):
        """Each partition's leader, -1 while it is offline."""
        return [partition.leader for partition in self._partitions(topic)]

    def brokers(self):
        return sorted(self._metadata().brokers)

    def cluster_id(self):
        return self._metadata().cluster_id

    def is_whole(self, ids):
        """Whether all these brokers are there, with every replica in sync."""
        view = self._metadata()
        partitions = [each for topic in view.topics.values() for each in topic.partitions.values()]
        in_sync = all(each.leader >= 0 and len(each.isrs) == len(each.replicas) for each in partitions)
        return in_sync and set(view.brokers) == set(ids)

    def catch_up(self, ids):
        """Return once each of these brokers knows every earlier change, shown by leading a new topic."""

        def lead():
            return self.create_topic(f"catch-up-{time.time_ns()}", assignment=[[one] for one in ids])

        wait_until(lambda: set(ids) <= set(self.brokers()), 120)
        self.delete_topics(self.patiently(lead, 120))

    # Configs

    def config(self, topic):
        """Every key's value in force."""
        return {key: entry.value for key, entry in self._entries([topic])[topic].items()}

    def overrides(self, topic):
        """The values set on the topic itself."""
        return _own(self._entries([topic])[topic])

    def retention(self, topic):
        return self.retentions([topic])[topic]

    def retentions(self, topics):
        return {name: int(entries["retention.ms"].value) for name, entries in self._entries(topics).items()}

    def set_config(self, topics, config, *, wait=True):
        """On one topic or a list; None resets a key. Beside a daemon that may undo it, pass `wait=False`."""
        topics = [topics] if isinstance(topics, str) else list(topics)
        config = {key: None if value is None else str(value) for key, value in config.items()}
        reset, put = AlterConfigOpType.DELETE, AlterConfigOpType.SET
        changes = [
            ConfigEntry(key, value, incremental_operation=reset if value is None else put)
            for key, value in config.items()
        ]
        resources = [ConfigResource("topic", topic, incremental_configs=changes) for topic in topics]
        results(self.admin.incremental_alter_configs(resources))

        def readable():
            seen = [_own(entries) for entries in self._entries(topics).values()]
            return all(own.get(key) == value for own in seen for key, value in config.items())

        if wait:
            wait_until(readable, what=f"{config} to be readable on {topics}")

    def set_retention(self, topics, retention, *, wait=True):
        self.set_config(topics, {"retention.ms": retention}, wait=wait)

    def reset_config(self, topics, *keys, wait=True):
        self.set_config(topics, dict.fromkeys(keys), wait=wait)

    def set_default_retention(self, broker, retention):
        self.set_default(broker, "log.retention.ms", retention)

    def set_default(self, broker, key, ms):
        """One broker's setting, until `reset_defaults`. None takes it away."""
        operation = AlterConfigOpType.DELETE if ms is None else AlterConfigOpType.SET
        value = None if ms is None else str(ms)
        change = ConfigEntry(key, value, incremental_operation=operation)
        self._defaults_set.add((broker, key))
        results(
            self.admin.incremental_alter_configs(
                [ConfigResource("broker", str(broker), incremental_configs=[change])]
            )
        )

        def in_force():
            (entries,) = results(
                self.admin.describe_configs([ConfigResource("broker", str(broker))])
            ).values()
            return entries[key].value == value

        wait_until(in_force)

    def reset_defaults(self):
        for broker, key in tuple(self._defaults_set):
            self.set_default(broker, key, None)
        self._defaults_set.clear()

    def _metadata(self):
        return self.patiently(lambda: self.admin.list_topics(timeout=3))

    def _partitions(self, topic):
        partitions = self._metadata().topics[topic].partitions
        return [partitions[index] for index in sorted(partitions)]

    def _entries(self, topics):
        resources = [ConfigResource("topic", topic) for topic in topics]
        found = self.patiently(lambda: results(self.admin.describe_configs(resources, request_timeout=5)))
        return {resource.name: entries for resource, entries in found.items()}

    def _offsets(self, places, edge):
        asked = {TopicPartition(*place): edge for place in places}
        answers = self.admin.list_offsets(
            asked, isolation_level=IsolationLevel.READ_UNCOMMITTED, request_timeout=5
        )
        return [found.offset for found in results(answers).values()]


def _own(entries):
    own = ConfigSource.DYNAMIC_TOPIC_CONFIG
    return {key: entry.value for key, entry in entries.items() if ConfigSource(entry.source) == own}
