"""What is a risk and what is none, through the Python API on the in-memory cluster."""

import random
from unittest import mock

import pytest

import elman
from elman.clock import now_ms
from elman.cluster.errors import KafkaError
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.topics.errors import Invalid
from tests.rigs.witness import DAY, HOUR, MINUTE, SECOND
from tests.watch.rigs import evenly, fill, found

TOPIC = "received.acme.fw"
KIB, MIB = 2**10, 2**20
RECORD = 69
"""What a record of `fill` takes beyond its `size`."""
SMALL_SEGMENTS = {"segment.ms": MINUTE}


@pytest.fixture
def admin():
    return InMemoryAdmin()


@pytest.mark.parametrize(("used", "is_risk"), [(0.74, False), (0.76, True), (1.1, True)])
async def test_an_unread_record_is_a_risk_once_it_has_used_three_quarters_of_the_retention(
    admin, used, is_risk
):
    await fill(admin, TOPIC, [4 * DAY, int(used * 3 * DAY), HOUR, 0])
    admin.commit_offsets("parsec", TOPIC, {0: 1})
    admin.commit_offsets("keeps-up", TOPIC, {0: 3})
    admin.commit_offsets("console-consumer-1", TOPIC, {0: 0})

    risks = (await elman.risks(admin)).items
    assert [(risk.risk, risk.group, risk.records) for risk in risks] == [
        ("unread_expiring", "parsec", 3)
    ] * is_risk


async def test_a_risk_says_who_how_many_when_and_what_to_do(admin):
    await fill(admin, TOPIC, [3 * DAY - 4 * HOUR - 50 * MINUTE - 30 * SECOND] * 9000)
    admin.commit_offsets("parsec", TOPIC, {0: 0})

    (risk,) = (await elman.risks(admin)).items
    assert risk.message == (
        f"parsec has 9,000 unread in {TOPIC}; the first expires in 4h50m. Get parsec reading. "
        "enabled=yes in [extend] would gain time by itself. "
        f"To gain time now: elman topic config set {TOPIC} --config retention.ms=7d"
    )


@pytest.mark.parametrize("seed", range(8))
async def test_an_expiry_is_that_of_the_latest_stamp_up_to_the_commit_in_the_worst_partition(admin, seed):
    rng, now, stamps = random.Random(seed), now_ms(), []
    for partition in range(3):
        ages = sorted((rng.randrange(3 * DAY) for _ in range(60)), reverse=True)
        ages = [max(0, age + rng.choice([0, 0, HOUR, -HOUR])) for age in ages]
        await fill(admin, TOPIC, ages, partition=partition, partitions=3)
        stamps.append(
            [one.timestamp_ms for one in (await admin.read_records(TOPIC, partition, 0, 60)).records]
        )
    commits = {f"group-{number}": {index: rng.randrange(60) for index in range(3)} for number in range(4)}
    for group, offsets in commits.items():
        admin.commit_offsets(group, TOPIC, offsets)

    for item in (await elman.lag(admin)).items:
        truth = min(max(stamps[index][: offset + 1]) for index, offset in commits.pop(item.group).items())
        assert truth - SECOND <= item.expires_at_ms - 3 * DAY <= truth < now + MINUTE
    assert commits == {}


async def test_among_many_topics_each_date_is_early_by_little_and_requests_do_not_follow_topics(admin):
    for number in range(200):
        topic = await fill(admin, f"events.acme.s{number}", evenly(30, 3 * DAY - number * MINUTE))
        admin.commit_offsets("siem", topic, {0: number % 30})

    with mock.patch.object(admin, "search_by_time", wraps=admin.search_by_time) as searched:
        report = await elman.lag(admin)
    assert searched.call_count < 40
    for item in report.items:
        (record,) = (await admin.read_records(item.topic, 0, item.partitions[0].committed, 1)).records
        left_ms = record.timestamp_ms + 3 * DAY - report.measured_at_ms
        assert 0 <= record.timestamp_ms - item.oldest_unread_at_ms <= max(MINUTE, 0.02 * left_ms)
    assert [item.expires_at_ms for item in report.items] == sorted(
        item.expires_at_ms for item in report.items
    )


async def test_a_size_limit_that_will_reach_a_group_that_is_behind_is_a_risk_and_one_that_keeps_up_has_none(
    admin,
):
    config = {"retention.bytes": 200 * KIB}
    await fill(admin, TOPIC, evenly(100, 2 * HOUR), config, size=KIB - RECORD)
    admin.commit_offsets("stuck", TOPIC, {0: 0})
    admin.commit_offsets("keeps-up", TOPIC, {0: 99})

    (risk,) = (await elman.risks(admin)).items
    assert (risk.risk, risk.group) == ("unread_expiring", "stuck")
    assert risk.due_at_ms - now_ms() == pytest.approx(2 * HOUR, abs=MINUTE)
    assert "by retention.bytes" in risk.headline
    assert risk.command.endswith("retention.bytes=1MiB")


@pytest.mark.parametrize(("span_ms", "is_risk"), [(6 * HOUR, True), (2 * DAY, False)])
async def test_a_size_limit_is_a_risk_if_it_has_no_room_for_the_minimum(admin, span_ms, is_risk):
    await fill(admin, TOPIC, evenly(200, 2 * span_ms), {"retention.bytes": 100 * KIB}, size=KIB - RECORD)
    admin.expire()

    report = await elman.risks(admin)
    assert found(report) == [("size_limit", TOPIC)] * is_risk
    assert all("(100 KiB) has room for about 5h58m" in risk.headline for risk in report.items)


async def test_overdue_names_its_cause_and_is_a_notice(admin, tmp_path):
    old = [13 * DAY, 8 * DAY, 0]
    causes = {
        await fill(admin, "events.acme.defaults", old, {"retention.ms": 7 * DAY}): "segment.ms is 7d",
        await fill(admin, "events.acme.held", old, {"retention.ms": -1}): "a hold keeps",
        await fill(admin, "events.acme.exempt", old): "an exemption keeps its retention at 30d",
        await fill(admin, "events.acme.keys", old, {"cleanup.policy": "compact"}): "compaction",
        await fill(
            admin, "events.acme.behind", [13 * DAY, -30 * DAY, 0]
        ): "offset 1 of partition 0 is stamped",
        await fill(admin, "events.acme.ahead", [HOUR, -30 * DAY, 0]): "may keep records beyond the maximum",
    }
    await fill(admin, "events.acme.within-the-hour", [7 * DAY + 59 * MINUTE], {"retention.ms": 7 * DAY})
    await fill(admin, "events.acme.skewed", [HOUR, -10 * MINUTE, 0])
    await fill(admin, "billing", old)
    await elman.AuditedAdmin(admin).set_config("events.acme.exempt", {"retention.ms": "30d"}, exempt_for="1h")
    await elman.apply(admin)

    report = await elman.risks(admin)
    assert {
        risk.topic: causes.get(risk.topic, "?") in risk.headline for risk in report.items
    } == dict.fromkeys(causes, True)
    assert {(risk.risk, risk.level) for risk in report.items} == {("overdue", "notice")}
    assert next(risk.records for risk in report.items if risk.topic == "events.acme.defaults") == 2
    (config := tmp_path / "elman.conf").write_text("[watch]\nwarn_of=overdue")
    assert (await elman.risks(admin, config=config)).summary.warning == len(causes)


async def test_a_disk_is_a_risk_when_it_will_be_full_within_a_day_and_the_tenant_is_named(admin):
    await fill(admin, "events.cyberdyne.fw", evenly(75, HOUR), size=KIB - RECORD)
    await fill(admin, "events.acme.fw", evenly(25, HOUR), size=KIB - RECORD)
    admin.set_disk(1000 * KIB, other_bytes=600 * KIB - 10)

    (risk,) = (await elman.risks(admin)).items
    assert risk.headline == "broker 0 is 70% full, full in 3h; tenant cyberdyne wrote 75% of today's bytes"
    assert risk.due_at_ms - now_ms() == pytest.approx(3 * HOUR, abs=MINUTE)


@pytest.mark.parametrize(
    ("config", "fills"),
    [
        ({"retention.ms": 2 * HOUR} | SMALL_SEGMENTS, False),
        ({"retention.bytes": 2 * MIB, "segment.bytes": MIB}, False),
        ({"cleanup.policy": "compact"}, False),
        ({"retention.ms": 20 * HOUR} | SMALL_SEGMENTS, True),
        ({"retention.ms": 2 * HOUR}, True),  # Its one segment stays open for a week.
    ],
)
async def test_a_topic_stops_growing_where_kafka_expires_as_much_as_is_written(admin, config, fills):
    await fill(admin, "fw", evenly(64, HOUR), config, size=16 * KIB - RECORD)
    admin.set_disk(12 * MIB)

    assert found(await elman.risks(admin)) == [("disk_filling", 0)] * fills


async def test_a_steady_topic_does_not_fill_a_disk_however_much_passes_through(admin):
    await fill(admin, TOPIC, evenly(480, 2 * DAY), {"retention.ms": DAY} | SMALL_SEGMENTS, size=KIB - RECORD)
    admin.expire()
    admin.set_disk(320 * KIB)

    report = await elman.usage(admin)
    assert (report.disks[0].full_at_ms, report.disks[0].outlook) == (None, "steady at today's write rates")
    assert report.afford_days == pytest.approx(0.8 * 320 / 240, abs=0.02)
    assert (await elman.risks(admin)).items == []


async def test_a_disk_that_other_files_fill_says_so(admin):
    await fill(admin, TOPIC, [2 * DAY])
    admin.set_disk(100 * MIB, other_bytes=95 * MIB)

    (risk,) = (await elman.risks(admin)).items
    assert (
        "95% full, steady at today's write rates; 95 MiB of it is not in this log directory" in risk.headline
    )
    assert "Look for other files" in risk.advice


async def test_a_rate_is_the_higher_of_the_last_hours_and_the_last_days(admin):
    await fill(admin, "events.busy-now.fw", evenly(10, HOUR), size=KIB - RECORD)
    await fill(admin, "events.busy-before.fw", [5 * HOUR] * 500, size=KIB - RECORD)
    await fill(
        admin, "events.short.fw", evenly(40, 20 * MINUTE), {"retention.ms": 10 * MINUTE}, size=KIB - RECORD
    )
    await fill(admin, "billing", [2 * DAY], size=KIB - RECORD)
    admin.expire()

    items = (await elman.usage(admin)).items
    assert [(item.tenant, item.bytes // KIB, round(item.bytes_per_day / KIB)) for item in items] == [
        ("busy-before", 500, 500),
        ("short", 20, 20 * 144),
        ("busy-now", 10, 240),
        (None, 1, 0),
    ]
    with pytest.raises(Invalid, match="tenant, topic, broker"):
        await elman.usage(admin, by="lane")


async def test_a_future_stamp_makes_a_rate_unknown_and_not_huge(admin):
    await fill(admin, TOPIC, [-30 * DAY, *evenly(100, 2 * DAY)], size=KIB)
    admin.set_disk(200 * KIB)

    report = await elman.usage(admin, by="topic")
    assert (report.items[0].bytes_per_day, report.disks[0].outlook) == (None, "growth partly unknown")
    assert "is partial" in report.warnings[0]


async def test_what_cannot_be_read_is_said_and_stops_nothing_else(admin):
    for topic in (TOPIC, "received.acme.vpn"):
        await fill(admin, topic, [3 * DAY - HOUR])
        admin.commit_offsets("parsec", topic, {0: 0})
    search = admin.search_by_time

    async def failing(at):
        return await search(at) | {TOPIC: KafkaError("KAFKA_STORAGE_ERROR", "a bad disk", temporary=True)}

    with mock.patch.object(admin, "search_by_time", failing):
        report = await elman.risks(admin)
    assert (found(report), report.failed) == ([("unread_expiring", "received.acme.vpn")], True)
    assert report.warnings == [
        f"Some topics could not be measured (KAFKA_STORAGE_ERROR): {TOPIC}. a bad disk"
    ]


async def test_with_no_managed_topic_no_risk_is_not_all_is_well(admin):
    await fill(admin, "billing", [0])

    assert "no topic is managed" in (await elman.risks(admin)).warnings[0]


async def test_two_risks_of_one_size_limit_advise_the_same_and_an_exemption_is_not_advised_away(admin):
    await fill(admin, TOPIC, evenly(200, 2 * HOUR), {"retention.bytes": 200 * KIB}, size=KIB - RECORD)
    admin.commit_offsets("stuck", TOPIC, {0: 0})
    replay = await fill(admin, "events.acme.replay", [20 * DAY, 5 * DAY])
    await elman.AuditedAdmin(admin).set_config(replay, {"retention.ms": "30d"}, exempt_for="1h")

    assert [risk.command for risk in (await elman.risks(admin)).items] == [
        *[f"elman topic config set {TOPIC} --config retention.bytes=3MiB"] * 2,
        f"elman topic records delete {replay} --older-than 7d",
    ]
