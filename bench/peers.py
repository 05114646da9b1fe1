"""The Python contenders. Each line on stdin asks for one listing and reading of all topics.

python -m bench.peers floor|aiokafka|confluent-kafka HOST:PORT

The floor does not decode the listing, so a line tells it the names of any new topics.
"""

import asyncio
import json
import sys
import time
from collections.abc import Callable

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource as AioResource
from aiokafka.admin.config_resource import ConfigResourceType
from confluent_kafka.admin import AdminClient, ConfigResource

from bench.wire import BATCH, KEYS, Floor

DAY = 86_400_000

Read = Callable[[], list[str] | None]


def drifts(retention: str, cleanup: str) -> bool:
    return "delete" in cleanup and not DAY <= int(retention) <= 7 * DAY


def _lanes(topics) -> list[str]:
    return sorted(topic for topic in topics if topic.startswith("events."))


def _batches(topics: list[str]) -> list[list[str]]:
    return [topics[start : start + BATCH] for start in range(0, len(topics), BATCH)]


def floor(bootstrap: str) -> Floor:
    return Floor(bootstrap, _lanes(AdminClient({"bootstrap.servers": bootstrap}).list_topics().topics))


def confluent(bootstrap: str) -> Read:
    """librdkafka cannot name keys, so it reads them all."""
    admin = AdminClient({"bootstrap.servers": bootstrap})

    def read() -> list[str]:
        answers = {}
        for batch in _batches(_lanes(admin.list_topics().topics)):
            answers |= admin.describe_configs([ConfigResource("topic", topic) for topic in batch])
        return [
            one.name
            for one, answer in answers.items()
            if drifts(*(answer.result()[key].value for key in KEYS))
        ]

    return read


def aiokafka(bootstrap: str) -> Read:
    runner = asyncio.Runner()

    async def connect() -> AIOKafkaAdminClient:
        admin = AIOKafkaAdminClient(bootstrap_servers=bootstrap, metadata_max_age_ms=DAY)
        await admin.start()
        return admin

    async def describe(batch: list[str]) -> list[str]:
        resources = [AioResource(ConfigResourceType.TOPIC, topic, dict.fromkeys(KEYS)) for topic in batch]
        [reply] = await admin.describe_configs(resources)
        values = {resource[3]: {entry[0]: entry[1] for entry in resource[4]} for resource in reply.resources}
        return [topic for topic, config in values.items() if drifts(*(config[key] for key in KEYS))]

    async def read() -> list[str]:
        found = await asyncio.gather(*map(describe, _batches(_lanes(await admin.list_topics()))))
        return [topic for batch in found for topic in batch]

    admin = runner.run(connect())
    return lambda: runner.run(read())


def main() -> None:
    read = {"floor": floor, "aiokafka": aiokafka, "confluent-kafka": confluent}[sys.argv[1]](sys.argv[2])
    for line in sys.stdin:
        if created := line.split():
            read.add(created)
        started, cpu = time.perf_counter(), time.process_time()
        drift = read()
        answer = {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu}
        print(json.dumps(answer | {"drift": drift and sorted(drift)}), flush=True)


if __name__ == "__main__":
    main()
