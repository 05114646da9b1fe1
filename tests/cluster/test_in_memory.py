"""What only the in-memory cluster can do. The contract tests hold the rest to a real broker."""

import pytest

from elman.cluster.errors import UnknownTopic
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.model import Edge, NewTopic, Record

NOW_MS = 1_000_000


async def cluster_with(config, ages):
    admin = InMemoryAdmin(clock=lambda: NOW_MS / 1000)
    await admin.create_topics([NewTopic("logs", config=config)])
    await admin.append_records("logs", 0, [Record(b"k", b"v" * 31, NOW_MS - age) for age in ages])
    return admin


@pytest.mark.parametrize(
    ("config", "ages", "first_kept"),
    [
        ({"retention.ms": "100"}, [101, 100, 0], 1),
        ({"retention.ms": "100"}, [300, 200], 2),
        ({"retention.ms": "100"}, [300, 0, 300], 1),
        ({"retention.ms": "-1"}, [300], 0),
        ({"retention.ms": "100", "cleanup.policy": "compact"}, [300], 0),
        ({"retention.ms": "100", "cleanup.policy": "compact,delete"}, [300], 1),
        ({"retention.bytes": "200"}, [0, 0, 0], 1),
        ({"retention.bytes": "201"}, [0, 0, 0], 0),
        ({"retention.bytes": "0"}, [0, 0, 0], 3),
    ],
)
async def test_records_expire_from_the_start_of_the_log_and_only_when_asked(config, ages, first_kept):
    admin = await cluster_with(config, ages)
    assert await admin.list_offsets({"logs": Edge.EARLIEST}) == {"logs": {0: 0}}
    admin.expire()
    assert await admin.list_offsets({"logs": Edge.EARLIEST}) == {"logs": {0: first_kept}}
    assert await admin.list_offsets({"logs": Edge.LATEST}) == {"logs": {0: len(ages)}}


async def test_a_record_without_a_timestamp_takes_the_given_clock():
    admin = await cluster_with({}, [])
    await admin.append_records("logs", 0, [Record(None, b"v")])
    assert (await admin.read_records("logs", 0, 0, 1)).records[0].timestamp_ms == NOW_MS


async def test_a_scene_cannot_be_arranged_on_what_does_not_exist():
    admin = await cluster_with({}, [])
    with pytest.raises(UnknownTopic, match="partition 1"):
        admin.commit_offsets("siem", "logs", {0: 0, 1: 0})
    with pytest.raises(UnknownTopic, match="lgos"):
        admin.delete_topic("lgos")
    assert (await admin.survey_groups()).groups == {}


async def test_a_survey_does_not_change_with_later_commits():
    admin = await cluster_with({}, [0, 0])
    admin.commit_offsets("siem", "logs", {0: 1})
    survey = await admin.survey_groups()
    admin.commit_offsets("siem", "logs", {0: 2})
    assert survey.groups["siem"].offsets == {"logs": {0: 1}}


async def test_the_cluster_outlives_a_with_block():
    async with await cluster_with({}, []) as admin:
        pass
    assert (await admin.list_topics()).topics == ("logs",)
