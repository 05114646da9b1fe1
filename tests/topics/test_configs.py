from dataclasses import replace

import pytest

from elman.cluster.errors import KafkaError
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.model import ConfigValue, NewTopic, Record
from elman.policy.loss import Cause
from elman.policy.retention import Retention
from elman.policy.rules import Bounds, Policy, Rule
from elman.sweep.request import Permit, SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.topics.change.configs.preview import preview_configs, split_keys
from elman.topics.change.configs.write import change_configs
from elman.topics.change.exempt import ExemptionRequest
from elman.topics.errors import Conflict
from tests.rigs.brokers.proxy import Api
from tests.rigs.witness import DAY, HOUR
from tests.topics.rigs import audited, change, workspace_on

WRITTEN = {
    "retention.ms": ("36h", "129600000"),
    "retention.bytes": ("1GiB", "1073741824"),
    "max.message.bytes": ("2MB", "2000000"),
    "segment.bytes": ("64MiB", "67108864"),
    "segment.ms": ("500", "500"),
    "cleanup.policy": ("compact, delete", "compact,delete"),
    "min.insync.replicas": ("01", "1"),
    "compression.type": ("none", "uncompressed"),
    "unclean.leader.election.enable": ("TRUE", "true"),
    "min.cleanable.dirty.ratio": ("0.00010", "1.0E-4"),
}


def with_old_records(witness, name, config=None):
    witness.create_topic(name, config)
    witness.produce(name, ["x" * 1000] * 4, keys=list("abcd"), ages=[6 * DAY, 5 * DAY, 4 * DAY, 0])
    return name


async def test_keys_are_set_once_and_reset_once_and_the_others_stay(live, kafka, tenant):
    topic = kafka.witness.create_topic(tenant, {"flush.ms": 7})
    written = {key: value for key, (value, _) in WRITTEN.items()}
    normal = {key: value for key, (_, value) in WRITTEN.items()}

    first = await change(live, topic, written, principal="bob")
    assert (first.changed, first.notes) == (len(WRITTEN), ())
    assert kafka.witness.overrides(topic) == normal | {"flush.ms": "7"}
    assert (await change(live, topic, written | {"cleanup.policy": "delete,compact"})).changed == 0
    assert (await change(live, topic, dict.fromkeys(written))).changed == len(WRITTEN)
    assert (await change(live, topic, dict.fromkeys(written))).changed == 0

    assert kafka.witness.overrides(topic) == {"flush.ms": "7"}
    assert [
        (line["action"], line["principal"], line["after"], line["outcome"]) for line in audited(live)
    ] == [
        ("config_set", "bob", normal, "applied"),
        ("config_reset", "ann", dict.fromkeys(written), "applied"),
    ]


async def test_pinning_an_inherited_value_is_a_change(live, kafka, tenant):
    topic = kafka.witness.create_topic(tenant)
    assert (await change(live, topic, {"retention.ms": "7d"})).changed == 1
    assert kafka.witness.overrides(topic) == {"retention.ms": str(7 * DAY)}
    assert audited(live)[0]["inheritedKeys"] == ["retention.ms"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"retention.mss": "1"}, "did you mean retention.ms?"),
        ({"retention.mss": None}, "did you mean retention.ms?"),
        ({"min.insync.replicas": "0", "segment.ms": "1h"}, "at least 1"),
    ],
)
async def test_a_bad_key_or_value_changes_nothing(live, kafka, tenant, changes, words):
    result = await change(live, kafka.witness.create_topic(tenant), changes)
    assert (result.error.name, result.changed) == ("INVALID_CONFIG", 0)
    assert words in str(result.error)
    assert kafka.witness.overrides(tenant) == {}


@pytest.mark.parametrize(
    ("config", "changes", "cause", "records"),
    [
        ({}, {"retention.ms": "2d"}, Cause.TIME, 3),
        ({}, {"retention.bytes": "2200"}, Cause.SIZE, 2),
        ({"cleanup.policy": "compact", "retention.ms": DAY}, {"cleanup.policy": "delete"}, Cause.TIME, 3),
        ({"cleanup.policy": "compact", "retention.bytes": 0}, {"cleanup.policy": None}, Cause.SIZE, 4),
        ({}, {"cleanup.policy": "compact,delete"}, Cause.COMPACTION, 4),
    ],
)
async def test_a_change_that_destroys_records_is_measured_and_needs_consent(
    live, kafka, tenant, config, changes, cause, records
):
    kafka.witness.create_topic(f"{tenant}-inherits")
    topic = with_old_records(kafka.witness, tenant, config)
    kafka.witness.commit(tenant, topic, {0: 1})
    before = kafka.witness.overrides(topic)

    plan = await preview_configs(live, [topic], changes)
    (loss,) = plan.preview.items[0].losses
    assert (loss.cause, loss.impact.records) == (cause, records)
    assert [(lag.group, lag.at_risk) for lag in loss.unread_groups] == [(tenant, records - 1)]
    assert isinstance((await change_configs(live, plan)).items[0].error, Conflict)
    assert (kafka.witness.overrides(topic), audited(live)) == (before, [])

    assert (await change_configs(live, plan, accept_loss=True)).changed == 1
    assert kafka.witness.overrides(topic) != before
    assert audited(live)[0]["impact"]["unreadGroups"] == [tenant]


async def test_a_reset_that_falls_back_to_a_shorter_retention_is_a_cut(live, kafka, tenant):
    kafka.witness.create_topic(f"{tenant}-inherits")
    topic = kafka.witness.create_topic(tenant, retention=-1)
    kafka.witness.produce(topic, ages=[9 * DAY, 0])
    result = await change(live, topic, {"retention.ms": None})
    assert str(result.edits[0]) == "retention.ms unlimited -> 7d (inherited)"
    assert "would expire about 1 record" in str(result.error)
    assert kafka.witness.retention(topic) == -1


async def test_a_reset_to_a_default_that_no_topic_shows_assumes_the_worst(fake):
    await fake.admin.create_topics([NewTopic("alone", config={"retention.ms": "-1"})])
    await fake.admin.append_records("alone", 0, [Record(None, b"x", 1)])
    assert "up to 1 record" in str((await change(fake, "alone", {"retention.ms": None})).error)
    assert (await change(fake, "alone", {"retention.ms": None}, accept_loss=True)).changed == 1


async def test_a_cut_that_expires_nothing_and_a_lengthening_need_no_consent(live, kafka, tenant):
    topic = with_old_records(kafka.witness, tenant)
    for retention in ("30d", "6d12h"):
        assert (await change(live, topic, {"retention.ms": retention, "retention.bytes": "1GiB"})).changed
    assert kafka.witness.retention(topic) == 6 * DAY + 12 * HOUR


async def test_a_cut_that_cannot_be_measured_needs_consent(fake, monkeypatch):
    async def offline(at):
        return dict.fromkeys(at, KafkaError("LEADER_NOT_AVAILABLE", "no leader"))

    await fake.admin.create_topics([NewTopic("orders")])
    monkeypatch.setattr(fake.admin, "list_offsets", offline)
    error = (await change(fake, "orders", {"retention.ms": "1d"})).error
    assert "an unknown number of records; its offsets could not be read (no leader)" in str(error)


@pytest.mark.parametrize("meanwhile", ["value", "reader", "records"])
async def test_consent_does_not_cover_what_changed_after_the_preview(live, kafka, tenant, meanwhile):
    witness = kafka.witness
    topic = witness.create_topic(tenant) if meanwhile == "records" else with_old_records(witness, tenant)
    plan = await preview_configs(live, [topic], {"retention.ms": "1d"})
    if meanwhile == "value":
        witness.set_retention(topic, 30 * DAY)
    elif meanwhile == "reader":
        witness.commit(tenant, topic, {0: 0})
    else:
        witness.produce(topic, ages=[2 * DAY])
    assert isinstance((await change_configs(live, plan, accept_loss=True)).items[0].error, Conflict)
    assert witness.retention(topic) != DAY


@pytest.mark.parametrize(
    ("config", "changes"),
    [
        ({"retention.ms": DAY}, {"retention.ms": "30d"}),
        ({"retention.ms": DAY}, {"retention.ms": None}),
        ({"retention.ms": -1, "cleanup.policy": "compact"}, {"cleanup.policy": "compact,delete"}),
    ],
)
async def test_what_the_daemon_would_undo_is_refused_unless_exempt(live, kafka, tenant, config, changes):
    bounds = Bounds(Retention(DAY), Retention(2 * DAY), Retention(5 * DAY))
    live.config = replace(live.config, policy=Policy(Rule("default", bounds)))
    kafka.witness.create_topic(f"{tenant}-inherits")
    topic = kafka.witness.create_topic(f"events.{tenant}.fw", config)
    before = kafka.witness.overrides(topic)

    refusal = str((await change(live, topic, changes)).error)
    assert "1d..5d" in refusal and "--exempt-for 48h" in refusal
    assert kafka.witness.overrides(topic) == before

    assert (await change(live, topic, changes, exemption_request=ExemptionRequest(48 * HOUR))).changed == 1
    after = kafka.witness.overrides(topic)
    await Sweeper(live).sweep(SweepRequest((topic,), permit=lambda: Permit.EVERYTHING))
    assert before != after == kafka.witness.overrides(topic)
    assert (await change(live, topic, {"retention.ms": "40d"})).changed == 1
    assert [line["action"] for line in audited(live, topic=topic)].count("exempt_add") == 1


async def test_other_keys_of_a_drifted_topic_and_a_compacted_topics_retention_are_free(fake):
    drifted = NewTopic("events.a.b", config={"retention.ms": "-1"})
    await fake.admin.create_topics([drifted, NewTopic("events.a.c", config={"cleanup.policy": "compact"})])
    result = await change(fake, "events.a.b", {"segment.ms": "1h", "retention.ms": "-1"})
    assert result.changed == 1
    assert "outside the bounds" in result.notes[0]
    assert (await change(fake, "events.a.c", {"retention.ms": "-1"})).changed == 1


async def test_a_pattern_changes_many_topics_in_batches_and_one_bad_topic_stops_none(live, kafka, tenant):
    topics = kafka.witness.create_topics([f"{tenant}.{number}" for number in range(51)])
    plan = await preview_configs(live, [f"{tenant}.0x", f"{tenant}.*", "no-such-*"], {"retention.ms": "9d"})
    kafka.proxy.requests.clear()
    done = await change_configs(live, plan)

    assert (done.changed, done.unmatched) == (51, ("no-such-*",))
    assert f"did you mean {tenant}.0?" in str(done.items[0].error)
    assert kafka.proxy.requests[Api.INCREMENTAL_ALTER_CONFIGS] == 4  # two batches, each validated first
    assert set(kafka.witness.retentions(topics).values()) == {9 * DAY}
    assert f"{tenant}.0x" not in kafka.witness.topics()
    kafka.witness.delete_topics(*topics, wait=False)


async def test_a_pattern_never_matches_internal_topics_and_elmans_own_are_refused_by_name(fake):
    await fake.admin.create_topics([NewTopic(name) for name in ("__consumer_offsets", "_elman.audit", "a")])
    plan = await preview_configs(fake, ["*", "_*"], {"retention.ms": "9d"})
    assert [item.topic for item in plan.preview.items] == ["a"]
    assert isinstance((await change(fake, "_elman.audit", {"retention.ms": "1"})).error, Conflict)


async def test_topics_are_told_from_keys_by_what_the_broker_knows(fake):
    await fake.admin.create_topics([NewTopic("a.b"), NewTopic("c.d")])
    topics, keys = ("a.b", "missing.topic", "c.*"), ("segment.mss", "retention.ms")
    assert await split_keys(fake, topics + keys) == (topics, keys)


async def test_a_sensitive_value_reaches_the_broker_and_nothing_else(tmp_path):
    class Vendor(InMemoryAdmin):
        stored = None

        async def describe_configs(self, topics, keys, **options):
            secret = {"vendor.seal": ConfigValue(None, inherited=self.stored is None, sensitive=True)}
            found = await super().describe_configs(topics, keys, **options)
            return {topic: config | secret if topic == "a" else config for topic, config in found.items()}

        async def alter_configs(self, changes, *, validate_only=False):
            value = changes["a"]["vendor.seal"]
            if not validate_only and value.endswith("bad"):
                return {"a": KafkaError("INVALID_CONFIG", f"Invalid value {value}")}
            self.stored = self.stored if validate_only else value
            return {"a": None}

    workspace = workspace_on(Vendor(), tmp_path)
    await workspace.admin.create_topics([NewTopic("a")])
    results = [await change(workspace, "a", {"vendor.seal": value}) for value in ("hunter2", "hunter2-bad")]
    assert workspace.admin.stored == "hunter2"
    assert [line["outcome"] for line in audited(workspace)] == ["applied", "failed"]
    kept = b"".join(path.read_bytes() for path in tmp_path.iterdir()).decode()
    assert "hunter2" not in kept + repr(results) + str([result.to_json() for result in results])


async def test_dry_run_in_the_configuration_forbids_the_write(fake):
    await fake.admin.create_topics([NewTopic("a")])
    fake.config = replace(fake.config, elman=replace(fake.config.elman, dry_run=True))
    with pytest.raises(Conflict, match="dry_run"):
        await change(fake, "a", {"segment.ms": "1h"})


async def test_a_missing_acl_is_named_and_the_kafka_user_is_audited(secured, tenant, tmp_path):
    allowed, denied = secured.witness.create_topics([f"{tenant}.allowed", f"{tenant}.denied"])
    secured.grant("alice", "topic", f"{tenant}*", "describe", "describe_configs")
    secured.grant("alice", "topic", allowed, "alter_configs")
    connection = secured.connection("PLAIN", "alice")
    async with KafkaAdmin(connection) as admin:
        workspace = workspace_on(admin, tmp_path, connection=connection)
        plan = await preview_configs(workspace, [denied, allowed], {"retention.ms": "9d"})
        done = await change_configs(workspace, plan)
    assert f"AlterConfigs on topic {denied}" in str(done.items[0].error)
    assert secured.witness.retentions([allowed, denied]) == {allowed: 9 * DAY, denied: 7 * DAY}
    assert [(line["principal"], line["kafkaUser"]) for line in audited(workspace)] == [("ann", "alice")]
