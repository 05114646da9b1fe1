"""What `InMemoryAdmin` and `KafkaAdmin` both do. On the real broker, the witness confirms each change."""

import random
import time

import pytest

from elman.cluster.errors import KafkaError, UnknownTopic, Unreachable
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.in_memory.configs import DEFAULTS
from elman.cluster.model import ConfigValue, Edge, Group, NewPartitions, NewTopic, Partition, Record
from tests.rigs.scenes import InMemoryScene, KafkaScene
from tests.rigs.waiting import eventually
from tests.rigs.witness import DAY, HOUR

UNKNOWN = "UNKNOWN_TOPIC_OR_PARTITION"


@pytest.fixture(params=["in_memory", "kafka"])
async def scene(request):
    if request.param == "kafka":
        scene = KafkaScene(request.getfixturevalue("kafka"))
    else:
        scene = InMemoryScene(InMemoryAdmin())
    yield scene
    await scene.admin.close()


@pytest.fixture
def admin(scene):
    return scene.admin


@pytest.fixture
async def topic(scene, tenant):
    """Two empty partitions, with no config of their own."""
    return await scene.create(f"events.{tenant}.web", partitions=2)


def names(answers):
    """The answers, with each error as its name."""
    return {key: answer.name if isinstance(answer, KafkaError) else answer for key, answer in answers.items()}


def now_ms():
    return int(time.time() * 1000)


async def fill(admin, topic, count, partition=0):
    await admin.append_records(topic, partition, [Record(b"k", b"%d" % n) for n in range(count)])


# Topics


async def test_a_listing_is_sorted_and_names_the_cluster(scene, admin, tenant):
    for name in ("b", "C", "a"):
        await scene.create(f"{tenant}.{name}")
    listing = await admin.list_topics()
    assert [name for name in listing.topics if tenant in name] == [f"{tenant}.{name}" for name in "Cab"]
    assert listing.cluster == await admin.describe_cluster()
    assert listing.cluster.id == scene.cluster_id()
    assert [broker.id for broker in listing.cluster.brokers] == [scene.broker]


async def test_a_topic_is_created_with_its_partitions_and_config(scene, admin, tenant):
    assert await admin.create_topics([NewTopic(tenant, 2, 1, {"retention.ms": "5000"})]) == {tenant: None}
    await scene.confirm(tenant, partitions=2, overrides={"retention.ms": "5000"})
    here = (scene.broker,)
    partitions = tuple(Partition(index, scene.broker, here, here) for index in range(2))
    assert await admin.describe_topics([tenant]) == {tenant: partitions}


async def test_a_topic_takes_the_brokers_defaults_for_what_is_not_given(scene, admin, tenant):
    assert await admin.create_topics([NewTopic(tenant)]) == {tenant: None}
    await scene.confirm(tenant, partitions=1, overrides={})


@pytest.mark.parametrize("validate_only", [False, True])
async def test_each_refused_topic_has_its_own_error_and_the_rest_go_on(scene, admin, topic, validate_only):
    cases = [
        (NewTopic(topic), "TOPIC_ALREADY_EXISTS"),
        (NewTopic(topic.replace(".", "_")), "INVALID_TOPIC_EXCEPTION"),
        (NewTopic(f"{topic} x"), "INVALID_TOPIC_EXCEPTION"),
        (NewTopic(f"{topic}ř"), "INVALID_TOPIC_EXCEPTION"),
        (NewTopic(topic.ljust(250, "x")), "INVALID_TOPIC_EXCEPTION"),
        (NewTopic(".."), "INVALID_TOPIC_EXCEPTION"),
        (NewTopic(f"{topic}1", partitions=0), "INVALID_PARTITIONS"),
        (NewTopic(f"{topic}2", replication_factor=2), "INVALID_REPLICATION_FACTOR"),
        (NewTopic(f"{topic}3", replication_factor=0), "INVALID_REPLICATION_FACTOR"),
        (NewTopic(f"{topic}4", config={"retention.ms": "3d"}), "INVALID_CONFIG"),
        (NewTopic(f"{topic}5", config={"retension.ms": "1"}), "INVALID_CONFIG"),
        (NewTopic(f"{topic}6"), None),
    ]
    answers = await admin.create_topics([wanted for wanted, _ in cases], validate_only=validate_only)
    assert names(answers) == {wanted.name: error for wanted, error in cases}
    await scene.settle()
    assert await scene.topics(topic) == ([topic] if validate_only else [topic, f"{topic}6"])


async def test_a_topic_that_is_wanted_twice_in_one_call_is_refused(admin, tenant):
    answers = await admin.create_topics([NewTopic(tenant, 1), NewTopic(tenant, 2)])
    assert names(answers) == {tenant: "INVALID_REQUEST"}


@pytest.mark.parametrize("name", ["a b", "ř", "x" * 250])
async def test_a_name_that_no_topic_can_have_fails_alone(admin, topic, name):
    for answers in (
        await admin.describe_topics([name, topic]),
        await admin.describe_configs([name, topic], ["retention.ms"]),
        await admin.list_offsets({name: Edge.LATEST, topic: Edge.LATEST}),
        await admin.alter_configs({each: {"retention.ms": "1000"} for each in (name, topic)}),
    ):
        assert answers[name].name in ("INVALID_TOPIC_EXCEPTION", UNKNOWN)
        assert not isinstance(answers[topic], KafkaError)


async def test_no_call_creates_a_topic_or_a_group_that_it_names(scene, admin, topic):
    absent = f"{topic}.absent"
    for answers in (
        await admin.describe_topics([absent, topic]),
        await admin.describe_configs([absent, topic], ["retention.ms"]),
        await admin.alter_configs({name: {"retention.ms": "1000"} for name in (absent, topic)}),
        await admin.list_offsets({absent: Edge.LATEST, topic: Edge.LATEST}),
        await admin.create_partitions({absent: NewPartitions(3), topic: NewPartitions(3)}),
    ):
        assert isinstance(answers[absent], UnknownTopic)
        assert (answers[absent].name, answers[absent].code, answers[absent].sent) == (UNKNOWN, 3, False)
        assert not isinstance(answers[topic], KafkaError)
    assert await admin.partition_sizes([absent]) == {}
    assert names(await admin.delete_records(absent, {0: 0})) == {0: UNKNOWN}
    with pytest.raises(UnknownTopic):
        await admin.read_records(absent, 0, 0, 1)
    with pytest.raises(UnknownTopic):
        await fill(admin, absent, 1)
    assert absent not in (await admin.survey_groups([absent])).groups
    await scene.settle()
    assert await scene.topics(topic) == [topic]
    assert absent not in await scene.groups()


async def test_asking_about_no_topics_is_not_asking_about_all(admin, topic):
    await fill(admin, topic, 1)
    assert await admin.describe_topics([]) == {}
    assert await admin.describe_configs([], None) == {}
    assert await admin.alter_configs({}) == {}
    assert await admin.list_offsets({}) == {}
    assert await admin.partition_sizes([]) == {}
    assert await admin.create_topics([]) == {}
    assert await admin.create_partitions({}) == {}
    assert await admin.delete_records(topic, {}) == {}


async def test_each_partition_is_searched_for_its_own_time_and_the_log_directory_has_its_size(admin, topic):
    now, absent = int(time.time() * 1000), f"{topic}.absent"
    for at_ms in (now - 3000, now - 1000, now - 2000):
        await admin.append_records(topic, 0, [Record(b"k", b"v", at_ms)])

    found = await admin.search_by_time({topic: {0: now - 2500, 1: 0}, absent: {0: 0}})
    assert (found[topic], found[absent].name) == ({0: (1, now - 1000), 1: None}, UNKNOWN)
    assert await admin.search_by_time({topic: {0: -5}, absent: {}}) == {topic: {0: (0, now - 3000)}}
    assert await admin.newest_records({topic: [0]}) == {topic: {0: (1, now - 1000)}}
    assert await admin.find_markers({topic: {0: 2, 1: 7}}) == {topic: {0: False, 1: False}}
    assert names(await admin.find_markers({topic: {2: 0}, absent: {0: 0}})) == {
        topic: UNKNOWN,
        absent: UNKNOWN,
    }
    ((log_dir,),) = (await admin.log_dirs()).values()
    assert dict(log_dir.sizes[topic]) == (await admin.partition_sizes([topic]))[topic]
    assert (0 < log_dir.usable_bytes < log_dir.total_bytes, absent in log_dir.sizes) == (True, False)
    ((volume,),) = (await admin.log_dirs(with_replicas=False)).values()
    assert (volume.total_bytes, volume.sizes) == (log_dir.total_bytes, {})


async def test_a_topic_that_was_deleted_is_unknown_and_comes_back_empty(scene, admin, topic):
    await fill(admin, topic, 2)
    await scene.delete(topic)
    assert names(await admin.list_offsets({topic: Edge.LATEST})) == {topic: UNKNOWN}
    await scene.create(topic, partitions=3)
    assert await admin.list_offsets({topic: Edge.LATEST}) == {topic: {0: 0, 1: 0, 2: 0}}


async def test_a_topic_keeps_its_id_until_it_is_made_again(scene, admin, topic):
    first = await admin.topic_ids([topic])
    await admin.create_partitions({topic: NewPartitions(3)})
    assert await admin.topic_ids([topic]) == first
    await scene.delete(topic)
    assert names(await admin.topic_ids([topic])) == {topic: UNKNOWN}
    await scene.create(topic)
    ids = {first[topic], (await admin.topic_ids([topic]))[topic]}
    assert [type(topic_id) for topic_id in ids] == [str, str]


# Configs


async def test_only_the_named_keys_that_exist_are_described(scene, admin, tenant):
    await scene.create(tenant, {"retention.ms": str(7 * DAY)})
    keys = ["retention.ms", "cleanup.policy", "no.such.key"]
    expected = {
        "retention.ms": ConfigValue(str(7 * DAY), False),
        "cleanup.policy": ConfigValue("delete", True),
    }
    assert await admin.describe_configs([tenant], keys) == {tenant: expected}
    assert await admin.scan_configs([tenant], keys) == {tenant: expected}
    assert await admin.describe_configs([tenant], keys, broker=scene.broker) == {tenant: expected}
    assert await admin.describe_configs([tenant], []) == {tenant: {}}
    with pytest.raises(Unreachable):
        await admin.describe_configs([tenant], keys, broker=7)


async def test_a_new_topic_inherits_kafkas_defaults(scene, admin, topic):
    scene.needs_release(4)
    config = (await admin.describe_configs([topic], None))[topic]
    stock = DEFAULTS.keys() - {"file.delete.delay.ms", "segment.index.bytes"}  # The rig sets these two.
    assert {key: config[key] for key in stock} == {key: ConfigValue(DEFAULTS[key], True) for key in stock}


async def test_setting_and_resetting_keys_leaves_the_others(scene, admin, tenant):
    await scene.create(tenant, {"retention.ms": "-1", "segment.ms": "60000", "max.message.bytes": "2048"})
    changes = {"retention.ms": "0", "segment.ms": None, "retention.bytes": None}
    assert await admin.alter_configs({tenant: changes}) == {tenant: None}
    await scene.confirm(tenant, overrides={"retention.ms": "0", "max.message.bytes": "2048"})


@pytest.mark.parametrize(
    ("key", "written", "shown"),
    [
        ("retention.ms", "9223372036854775807", "9223372036854775807"),
        ("retention.ms", " +05 ", "5"),
        ("retention.bytes", "-7", "-7"),
        ("cleanup.policy", "compact, delete", "compact,delete"),
        ("compression.type", "uncompressed", "uncompressed"),
        ("min.insync.replicas", "2", "2"),
        ("min.cleanable.dirty.ratio", "1", "1.0"),
        ("preallocate", "FALSE", "false"),
    ],
)
async def test_a_value_is_shown_in_its_plain_form(scene, admin, topic, key, written, shown):
    assert await admin.alter_configs({topic: {key: written}}) == {topic: None}
    await scene.confirm(topic, overrides={key: shown})


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("retention.ms", "-2"),
        ("retention.ms", "1_000"),
        ("retention.ms", "1.5"),
        ("retention.ms", ""),
        ("retention.ms", str(2**63)),
        ("segment.ms", "0"),
        ("segment.bytes", "1"),
        ("max.message.bytes", str(2**31)),
        ("cleanup.policy", "Delete"),
        ("compression.type", "none"),
        ("min.insync.replicas", "0"),
        ("min.cleanable.dirty.ratio", "2"),
        ("preallocate", "yes"),
        ("retension.ms", "1000"),
    ],
)
async def test_one_bad_value_refuses_the_whole_change_of_its_topic_alone(scene, admin, topic, key, value):
    other = await scene.create(f"{topic}.other")
    good = {"retention.bytes": "1024"}
    answers = await admin.alter_configs({topic: good | {key: value}, other: good})
    assert names(answers) == {topic: "INVALID_CONFIG", other: None}
    assert key in str(answers[topic])
    assert (answers[topic].code, answers[topic].temporary, answers[topic].sent) == (40, False, False)
    await scene.confirm(other, overrides=good)
    await scene.confirm(topic, overrides={})


async def test_a_change_is_checked_together_with_the_keys_already_set(scene, admin, tenant):
    await scene.create(tenant, {"max.compaction.lag.ms": "5"})
    answers = await admin.alter_configs({tenant: {"min.compaction.lag.ms": "10"}})
    assert names(answers) == {tenant: "INVALID_CONFIG"}


async def test_validating_a_config_changes_nothing(scene, admin, topic):
    for value, error in (("1000", None), ("soon", "INVALID_CONFIG")):
        answers = await admin.alter_configs({topic: {"retention.ms": value}}, validate_only=True)
        assert names(answers) == {topic: error}
    await scene.settle()
    await scene.confirm(topic, overrides={})


# Partitions


@pytest.mark.parametrize("assigned", [False, True])
async def test_a_topic_grows_to_the_given_total_and_keeps_its_records(scene, admin, topic, assigned):
    await fill(admin, topic, 3, partition=1)
    wanted = NewPartitions(4, [[scene.broker]] * 2 if assigned else None)
    assert await admin.create_partitions({topic: wanted}) == {topic: None}
    await scene.confirm(topic, partitions=4)
    assert await admin.list_offsets({topic: Edge.LATEST}) == {topic: {0: 0, 1: 3, 2: 0, 3: 0}}


@pytest.mark.parametrize("validate_only", [False, True])
async def test_growth_that_cannot_be_is_refused(scene, admin, topic, validate_only):
    here = scene.broker
    for wanted, error in [
        (NewPartitions(2), "INVALID_PARTITIONS"),
        (NewPartitions(1), "INVALID_PARTITIONS"),
        (NewPartitions(3, [[7]]), "INVALID_REPLICA_ASSIGNMENT"),
        (NewPartitions(3, [[here, 7]]), "INVALID_REPLICA_ASSIGNMENT"),
        (NewPartitions(4, [[here]]), "INVALID_REPLICA_ASSIGNMENT"),
        (NewPartitions(3, [[here], [here]]), "INVALID_REPLICA_ASSIGNMENT"),
    ]:
        answers = await admin.create_partitions({topic: wanted}, validate_only=validate_only)
        assert names(answers) == {topic: error}, wanted
    await scene.settle()
    await scene.confirm(topic, partitions=2)


async def test_validating_growth_reserves_nothing(scene, admin, topic):
    assert await admin.create_partitions({topic: NewPartitions(5)}, validate_only=True) == {topic: None}
    assert await admin.create_partitions({topic: NewPartitions(3)}) == {topic: None}
    await scene.confirm(topic, partitions=3)


# Records


async def test_records_come_back_as_they_were_written(scene, admin, topic):
    then, headers = now_ms() - DAY, (("ř", b"1"), ("ř", None))
    await admin.append_records(
        topic, 1, [Record(b"k", b"\0\xff", then, headers), Record(None, b"", then - 1)]
    )
    await admin.append_records(topic, 1, [Record(b"", None, then, offset=77)])
    stored = (
        Record(b"k", b"\0\xff", then, headers, 0),
        Record(None, b"", then - 1, (), 1),
        Record(b"", None, then, (), 2),
    )
    assert (await admin.read_records(topic, 1, 0, 10)).records == stored
    assert await scene.records(topic, 1) == stored


async def test_a_record_without_a_time_is_stamped_with_the_present(admin, topic):
    before = now_ms()
    await fill(admin, topic, 1)
    (record,) = (await admin.read_records(topic, 0, 0, 1)).records
    assert before <= record.timestamp_ms <= now_ms()


async def test_a_topic_can_overrule_the_time_of_a_record(scene, admin, tenant):
    await scene.create(tenant, {"message.timestamp.type": "LogAppendTime"})
    before = now_ms()
    await admin.append_records(tenant, 0, [Record(None, b"v", before - DAY)])
    (record,) = (await admin.read_records(tenant, 0, 0, 1)).records
    assert before <= record.timestamp_ms <= now_ms()


@pytest.mark.parametrize(
    ("offset", "limit", "offsets", "next_offset"),
    [(0, 2, [0, 1], 2), (2, 2, [2, 3], 4), (4, 2, [4], 5), (5, 2, [], 5)],
)
async def test_a_page_says_where_the_next_starts_and_the_log_ends(
    admin, topic, offset, limit, offsets, next_offset
):
    await fill(admin, topic, 5)
    page = await admin.read_records(topic, 0, offset, limit)
    assert [record.offset for record in page.records] == offsets
    assert (page.next_offset, page.end_offset) == (next_offset, 5)


@pytest.mark.parametrize(
    ("partition", "offset", "error"),
    [(0, 1, "OFFSET_OUT_OF_RANGE"), (0, 6, "OFFSET_OUT_OF_RANGE"), (2, 0, UNKNOWN), (-1, 0, UNKNOWN)],
)
async def test_reading_outside_the_log_fails(admin, topic, partition, offset, error):
    await fill(admin, topic, 5)
    await admin.delete_records(topic, {0: 2})
    with pytest.raises(KafkaError) as failure:
        await admin.read_records(topic, partition, offset, 1)
    assert failure.value.name == error


@pytest.mark.parametrize(
    ("config", "ahead", "error"),
    [
        ({"max.message.bytes": "64"}, 0, "MESSAGE_TOO_LARGE"),
        ({"cleanup.policy": "compact"}, 0, "INVALID_RECORD"),
        ({}, DAY, "INVALID_TIMESTAMP"),
    ],
)
async def test_a_record_that_the_topic_does_not_allow_is_refused(scene, admin, tenant, config, ahead, error):
    if ahead:
        scene.needs_release(4)
    await scene.create(tenant, config)
    with pytest.raises(KafkaError) as failure:
        await admin.append_records(tenant, 0, [Record(None, b"v", now_ms() + ahead)])
    assert (failure.value.name, failure.value.sent) == (error, False)
    await scene.confirm(tenant, watermarks=(0, 0))


async def test_offsets_are_found_at_the_edges_and_by_time(admin, topic):
    then = now_ms() - DAY
    await admin.append_records(topic, 0, [Record(None, b"v", then + step) for step in (0, 10, 30, 20)])
    await admin.delete_records(topic, {0: 1})
    for at, expected in [
        (Edge.EARLIEST, {0: 1, 1: 0}),
        (Edge.EARLIEST_LOCAL, {0: 1, 1: 0}),
        (Edge.LATEST, {0: 4, 1: 0}),
        (Edge.LAST_STABLE, {0: 4, 1: 0}),
        (-1, {0: 1, 1: None}),
        (0, {0: 1, 1: None}),
        (then + 10, {0: 1, 1: None}),
        (then + 11, {0: 2, 1: None}),
        (then + 20, {0: 2, 1: None}),
        (then + 31, {0: None, 1: None}),
    ]:
        assert await admin.list_offsets({topic: at}) == {topic: expected}, at


async def test_the_size_of_a_partition_is_about_that_of_its_records(admin, topic):
    await admin.append_records(topic, 1, [Record(None, random.Random(0).randbytes(1000))])
    sizes = (await admin.partition_sizes([topic]))[topic]
    assert sizes == {0: 0, 1: pytest.approx(1070, rel=0.05)}


async def test_deleting_records_answers_for_each_partition(scene, admin, topic):
    await fill(admin, topic, 5)
    answers = await admin.delete_records(topic, {0: 3, 1: 1, 2: 0})
    assert names(answers) == {0: 3, 1: "OFFSET_OUT_OF_RANGE", 2: UNKNOWN}
    await scene.confirm(topic, watermarks=(3, 5))
    assert await admin.delete_records(topic, {0: 1}) == {0: 3}
    assert await admin.delete_records(topic, {0: 5}) == {0: 5}
    await scene.confirm(topic, watermarks=(5, 5))


async def test_a_negative_offset_deletes_nothing(scene, admin, topic):
    await fill(admin, topic, 5)
    with pytest.raises(ValueError, match="-1"):
        await admin.delete_records(topic, {0: 3, 1: -1})
    await scene.confirm(topic, watermarks=(0, 5))


@pytest.mark.parametrize(("policy", "answer"), [("compact", "POLICY_VIOLATION"), ("compact,delete", 1)])
async def test_records_are_deleted_only_where_the_cleanup_policy_allows(scene, admin, tenant, policy, answer):
    await scene.create(tenant, {"cleanup.policy": policy})
    await fill(admin, tenant, 2)
    assert names(await admin.delete_records(tenant, {0: 1})) == {0: answer}


async def test_a_shorter_retention_expires_the_older_records(scene, admin, tenant):
    await scene.create(tenant, {"retention.ms": "-1", "segment.ms": str(HOUR)})
    for age in (9 * DAY, 5 * DAY, DAY, 0):
        await admin.append_records(tenant, 0, [Record(None, b"v", now_ms() - age)])
    await admin.alter_configs({tenant: {"retention.ms": str(3 * DAY)}})
    scene.expire()
    await scene.confirm(tenant, watermarks=(2, 4))


# Groups


async def test_a_survey_has_each_groups_commits_even_outside_the_log(scene, admin, topic, tenant):
    other = await scene.create(f"{topic}.other")
    scene.commit(f"{tenant}-a", topic, {0: 0, 1: 99})
    scene.commit(f"{tenant}-a", other, {0: 1})
    scene.commit(f"{tenant}-b", topic, {1: 2})
    survey = await admin.survey_groups()
    assert {name: group for name, group in survey.groups.items() if tenant in name} == {
        f"{tenant}-a": Group({topic: {0: 0, 1: 99}, other: {0: 1}}, live=False),
        f"{tenant}-b": Group({topic: {1: 2}}, live=False),
    }
    assert (survey.error, survey.some_hidden) == (None, False)


async def test_a_forgotten_group_is_left_out_even_when_asked_for(scene, admin, topic, tenant):
    scene.commit(tenant, topic, {0: 0})
    assert tenant in (await admin.survey_groups([tenant])).groups
    scene.forget(tenant)
    assert tenant not in (await admin.survey_groups([tenant])).groups


async def test_commits_go_with_their_topic(scene, admin, topic, tenant):
    other = await scene.create(f"{topic}.other")
    for name in (topic, other):
        scene.commit(tenant, name, {0: 1})
    await scene.delete(topic)

    async def only_the_other_is_left():
        return (await admin.survey_groups()).groups[tenant] == Group({other: {0: 1}})

    await eventually(only_the_other_is_left)


async def test_the_default_replicas_are_learnt_without_creating_a_topic(admin, topic, tenant):
    assert await admin.default_replicas(tenant) == 1
    assert tenant not in (await admin.list_topics()).topics
    with pytest.raises(KafkaError, match="TOPIC_ALREADY_EXISTS"):
        await admin.default_replicas(topic)
