"""What the daemon's rounds write about risks, on the in-memory cluster."""

import asyncio
import logging
import re
from unittest import mock

import pytest

from elman.cluster.errors import KafkaError
from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.model import GroupSurvey
from elman.policy.watch import losses
from tests.rigs.witness import DAY, HOUR
from tests.watch.rigs import Leader, actions, fill

TOPIC = "received.acme.fw"
DISK = 10**9
DOWN = KafkaError("UNREACHABLE", "no answer", temporary=True)


@pytest.fixture
def admin():
    return InMemoryAdmin()


@pytest.fixture
async def stuck(admin):
    await fill(admin, TOPIC, [3 * DAY - HOUR] * 10 + [0] * 5)
    admin.commit_offsets("parsec", TOPIC, {0: 0})


async def test_a_disk_near_its_threshold_gets_one_line_and_one_more_when_it_is_well_below(admin, tmp_path):
    await fill(admin, TOPIC, [2 * DAY])
    leader, written = Leader(admin, tmp_path), []
    for used in (79, 81, 79, 81, 77, 83, 75, 79):
        admin.set_disk(DISK, other_bytes=DISK * used // 100)
        written += [(used, line["action"], line["broker"]) for line in await leader.round()]

    assert written == [(81, "risk", 0), (75, "risk_end", 0)]
    assert "Now it is 75% full" in leader.lines()[1]["note"]
    assert leader.metric("elman_disk_used_ratio", broker="0", path="/in-memory") == pytest.approx(
        0.79, abs=0.001
    )


async def test_a_group_that_hovers_at_the_threshold_does_not_flap(admin, tmp_path):
    await fill(admin, TOPIC, [int(3 * DAY * used) for used in (0.76, 0.74, 0.72, 0.70)])
    leader, written = Leader(admin, tmp_path), []
    for offset in (1, 0, 1, 0, 2, 3, 1):
        admin.commit_offsets("parsec", TOPIC, {0: offset})
        written += [(offset, line["action"]) for line in await leader.round()]

    assert written == [(0, "risk"), (3, "risk_end")]


async def test_a_new_leader_announces_nothing_again_and_ends_what_the_old_one_began(admin, stuck, tmp_path):
    await admin.delete_records(TOPIC, {0: 4})
    old, new = Leader(admin, tmp_path / "old"), Leader(admin, tmp_path / "new")
    assert actions(await old.round()) == [
        ("risk", "unread_expiring"),
        ("risk", "unread_lost"),
        ("lost", "unread_lost"),
    ]

    assert await new.round() == []
    assert new.metric("elman_risk_warnings", risk="unread_lost") == 1
    assert (old.metric("elman_unread_records_lost_total"), new.metric("elman_unread_records_lost_total")) == (
        4,
        0,
    )
    admin.commit_offsets("parsec", TOPIC, {0: 15})
    assert sorted(actions(await new.round())) == [
        ("risk_end", "unread_expiring"),
        ("risk_end", "unread_lost"),
    ]


async def test_each_lost_record_is_counted_once_and_at_once_and_has_a_line_within_the_hour(
    admin, stuck, tmp_path
):
    leader = Leader(admin, tmp_path)
    for start in (4, 4, 6, 9):
        await admin.delete_records(TOPIC, {0: start})
        await leader.round()
        assert leader.metric("elman_unread_records_lost_total") == start
    admin.commit_offsets("parsec", TOPIC, {0: 15})
    await leader.round()
    with mock.patch.object(losses, "REPORT_EVERY_MS", 0):
        await leader.round()
        await leader.round()

    lost = [
        (line["topic"], line["group"], line["records"]) for line in leader.lines() if line["action"] == "lost"
    ]
    assert lost == [(TOPIC, "parsec", 4), (TOPIC, "parsec", 5)]
    assert leader.node.workspace.risks.losses() == {}


async def test_a_warning_that_ends_because_the_records_expired_says_so(admin, stuck, tmp_path):
    leader = Leader(admin, tmp_path)
    await leader.round()
    await admin.delete_records(TOPIC, {0: 15})

    (ended,) = [line for line in await leader.round() if line["action"] == "risk_end"]
    assert ended["note"].endswith(f"Now they have expired: parsec lost 15 unread records in {TOPIC}")


@pytest.mark.parametrize(
    ("call", "answer", "kind"),
    [
        ("survey_groups", GroupSurvey({"parsec": DOWN}, DOWN), "unread_expiring"),
        ("search_by_time", {TOPIC: DOWN}, "unread_expiring"),
        ("log_dirs", {0: DOWN}, "disk_filling"),
    ],
)
async def test_a_warning_that_cannot_be_checked_stays(admin, stuck, tmp_path, call, answer, kind):
    admin.set_disk(DISK, other_bytes=DISK * 9 // 10)
    leader = Leader(admin, tmp_path)
    assert len(await leader.round()) == 2

    with mock.patch.object(admin, call, return_value=answer):
        assert await leader.round() == []
    (unchecked,) = [
        risk for risk in leader.node.watcher.last.risks.items if "cannot be checked" in risk.message
    ]
    assert (unchecked.risk, leader.metric("elman_risk_warnings", risk=kind)) == (kind, 1)
    assert leader.metric("elman_blind_spots") == 1
    assert await leader.round() == []


async def test_a_warning_that_a_longer_retention_ends_does_not_blame_an_earlier_loss(admin, stuck, tmp_path):
    await admin.delete_records(TOPIC, {0: 4})
    leader = Leader(admin, tmp_path)
    await leader.round()
    await admin.alter_configs({TOPIC: {"retention.ms": str(7 * DAY)}})

    (ended,) = await leader.round()
    assert re.search(
        r"Now it has 11 unread, and the first expires in 4d(1h)?\. It has lost 4 there$", ended["note"]
    )


async def test_a_look_that_fails_as_a_whole_is_a_blind_spot(admin, stuck, tmp_path):
    leader = Leader(admin, tmp_path)
    with mock.patch.object(admin, "log_dirs", side_effect=DOWN):
        assert (await leader.round(), leader.metric("elman_blind_spots")) == ([], 1)
    assert (len(await leader.round()), leader.metric("elman_blind_spots")) == (1, 0)


async def test_a_warning_ends_with_its_topic(admin, stuck, tmp_path):
    leader = Leader(admin, tmp_path)
    await leader.round()
    admin.delete_topic(TOPIC)

    (ended,) = await leader.round()
    assert ended["note"].endswith("Now Kafka no longer lists the topic")


async def test_a_notice_is_counted_and_has_no_line(admin, stuck, tmp_path):
    leader = Leader(admin, tmp_path, "[watch]\nwarn_of=none")

    assert await leader.round() == []
    kind = {"risk": "unread_expiring"}
    assert (leader.metric("elman_risks", **kind), leader.metric("elman_risk_warnings", **kind)) == (1, 0)
    assert leader.metric("elman_unread_expiry_seconds", topic=TOPIC, group="parsec") == pytest.approx(
        3600, abs=60
    )


async def test_groups_of_nodes_with_other_lanes_leave_each_others_warnings_alone(admin, stuck, tmp_path):
    ours, theirs = Leader(admin, tmp_path / "a"), Leader(admin, tmp_path / "b", "group=b\nlanes=events")

    assert [len(await leader.round()) for leader in (ours, theirs, ours)] == [1, 0, 0]


async def test_a_dry_run_logs_a_warning_once_and_writes_nothing(admin, stuck, tmp_path, caplog):
    leader = Leader(admin, tmp_path, "dry_run=yes")
    with caplog.at_level(logging.WARNING, "elman"):
        assert await leader.round() + await leader.round() == []

    assert sum("Dry run: parsec has 15 unread" in message for message in caplog.messages) == 1
    assert (await admin.list_topics()).topics == (TOPIC,)


async def test_with_watching_off_a_round_does_not_look(admin, stuck, tmp_path):
    leader = Leader(admin, tmp_path, "[watch]\nenabled=no")

    assert (await leader.round(), leader.node.watcher.last, leader.node.facts().last_watch) == (
        [],
        None,
        None,
    )


async def test_a_look_that_hangs_keeps_no_sweep_waiting(admin, stuck, tmp_path):
    leader, never = Leader(admin, tmp_path), asyncio.Event()
    with mock.patch.object(admin, "log_dirs", never.wait):
        await leader.node.sweep_loop.run()
        await admin.alter_configs({TOPIC: {"retention.ms": "1000"}})
        await leader.node.sweep_loop.run()

        assert (await admin.describe_configs([TOPIC], ["retention.ms"]))[TOPIC]["retention.ms"].value == str(
            3 * DAY
        )
        assert leader.node.watcher.last is None
        await leader.node.stop()
