"""A producer and a consumer that keep going on threads of their own, as applications do."""

import os
import time

from confluent_kafka import Consumer, Producer

from tests.rigs.consumers import Running


class Writer(Running):
    """Writes ten records a second. Set `record_bytes` at any time to change the rate."""

    def __init__(self, witness, topic, record_bytes=100):
        self.record_bytes = record_bytes
        self._topic = topic
        self._producer = Producer(witness.settings | {"linger.ms": 0, "message.timeout.ms": 20_000})
        super().__init__()

    def _run(self):
        due = time.monotonic()
        while not self._stopping.wait(max(0, due - time.monotonic())):
            due += 0.1
            self._producer.produce(self._topic, os.urandom(self.record_bytes), partition=0)
            self._producer.poll(0)
        self._producer.flush(2)
        self._producer.purge()


class Reader(Running):
    """Reads one partition from its group's commit, and commits as it goes. `offsets` has what it was given.

    After a loss it goes on from the log's start, so the loss shows as a gap.
    """

    def __init__(self, witness, group, topic, offsets=None):
        self.offsets = [] if offsets is None else offsets
        settings = {"group.id": group, "auto.offset.reset": "earliest", "auto.commit.interval.ms": 100}
        self._consumer = Consumer(witness.settings | settings | {"fetch.wait.max.ms": 50})
        self._topic = topic
        super().__init__()

    def _run(self):
        self._consumer.subscribe([self._topic])
        while not self._stopping.is_set():
            self.offsets += [one.offset() for one in self._consumer.consume(100, 0.05) if not one.error()]
        self._consumer.close()

    def missed(self):
        """How many of the offsets up to its last it was never given."""
        return self.offsets[-1] + 1 - len(set(self.offsets))
