"""The witness's consumers."""

import threading

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition


class Running:
    """Calls `_run` on a thread of its own, which must return once `_stopping` is set."""

    def __init__(self):
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._stopping.set()
        self._thread.join()


class LiveConsumer(Running):
    """Polls until it is stopped."""

    def __init__(self, consumer, topics):
        self.assigned = threading.Event()
        self._consumer, self._topics = consumer, list(topics)
        super().__init__()

    def _run(self):
        consumer = self._consumer
        consumer.subscribe(self._topics)
        while not self._stopping.is_set():
            consumer.poll(0.05)
            if consumer.assignment():
                self.assigned.set()
        consumer.close()


def read_to_end(settings, topic, partitions):
    reading = {"enable.auto.commit": False, "enable.partition.eof": True, "fetch.wait.max.ms": 10}
    consumer = Consumer(settings | reading | {"group.id": "witness", "auto.offset.reset": "earliest"})
    try:
        consumer.assign([TopicPartition(topic, index, OFFSET_BEGINNING) for index in partitions])
        messages, unfinished = [], set(partitions)
        while unfinished:
            message = consumer.poll(30)
            assert message is not None, f"partitions {unfinished} of {topic} did not end"
            if message.error() is None:
                messages.append(message)
            else:
                assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                unfinished.discard(message.partition())
        return sorted(messages, key=lambda message: (message.partition(), message.offset()))
    finally:
        consumer.close()
