"""Admins for tests, which must leave no trace in the log or the event loop."""

import asyncio
import gc
import logging

import pytest

from elman.cluster.kafka import KafkaAdmin


@pytest.fixture
async def connect(caplog):
    """`connect(...)` takes `KafkaAdmin`'s arguments."""
    caplog.set_level(logging.DEBUG, "aiokafka")
    admins = []

    def make(connection, **options):
        admins.append(KafkaAdmin(connection, **options))
        return admins[-1]

    yield make
    while admins:
        await admins.pop().close()
    assert asyncio.all_tasks() == {asyncio.current_task()}
    gc.collect(1)
    records = [*caplog.get_records("call"), *caplog.records]
    assert [record for record in records if record.name.startswith(("aiokafka", "asyncio"))] == []
