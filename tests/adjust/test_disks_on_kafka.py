"""`[shrink]` and `disk_limit` on brokers with real small disks."""

import contextlib
import re
import time

import pytest

from tests.adjust.rigs import MIB, SECONDS, leading, old_lane, steps
from tests.rigs.brokers.small_disks import SmallDisks
from tests.rigs.processes.daemon import leader_of
from tests.rigs.processes.timings import SHORT_SESSION
from tests.rigs.traffic import Reader, Writer
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, SECOND
from tests.stories.checks import QUICK, by_topic, let_the_broker_expire

pytestmark = pytest.mark.slow

DISK, SIZE = "disk", 100 * MIB
SHRINK = "[shrink]\nenabled=yes\nsettle=3s\n"
EARLY_SHRINK = SHRINK + "above=55%\nto=40%\n"
"""It leaves a busy machine fifteen seconds of a flood in which to act."""
FLOOD, QUIET, STALLED = "received.cyberdyne.fw", "received.acme.fw", "received.initech.fw"
FLOOD_RECORD = 300_000


@pytest.fixture
def disks(jars, elman):
    with SmallDisks({DISK: SIZE}) as cluster:
        cluster.witness.start_coordinator()
        if cluster.release < (3, 9):  # It expires nothing for its first 30 s, which no `settle` here covers.
            let_the_broker_expire(cluster.witness)
        elman.bootstrap = cluster.bootstrap
        yield cluster


def live_lane(stack, witness, topic, retention=120 * SECOND):
    witness.create_topic(topic, {"segment.ms": SECOND}, retention=retention)
    writer, reader = (
        stack.enter_context(Writer(witness, topic)),
        stack.enter_context(Reader(witness, topic, topic)),
    )
    wait_until(lambda: reader.offsets)
    return writer, reader


def other_files(disks, share, broker=1):
    """Put a file on the disk that brings it to this share. With 0, remove that file."""
    file = disks.disk(DISK, broker) / "core.dump"
    file.unlink(missing_ok=True)
    if share:
        file.write_bytes(bytes(int((share - disks.used_share(DISK, broker)) * SIZE)))


def test_without_adjusting_a_stalled_consumer_loses_records_and_a_flood_kills_the_broker(disks, elman):
    witness = disks.witness
    leading(elman, SECONDS)
    with contextlib.ExitStack() as stack:
        _, stalled = live_lane(stack, witness, STALLED, 3 * SECOND)
        stalled.stop()
        witness.create_topic(FLOOD, {"segment.ms": SECOND}, retention=120 * SECOND)
        flood = stack.enter_context(Writer(witness, FLOOD, FLOOD_RECORD // 3))
        wait_until(lambda: witness.watermarks(STALLED)[0] > stalled.offsets[-1] + 1)
        risks = elman("risks", env={"ELMAN_WATCH__DISK_AT": "1%"}, expect=3)
        assert "enabled=yes in [shrink] would free" in risks.stdout
        flood.record_bytes = 3 * FLOOD_RECORD
        wait_until(lambda: "No space left on device" in disks.log())
    wait_until(lambda: not disks.is_running())


def test_a_flooding_tenant_pays_with_read_records_while_another_is_extended_and_both_come_back(disks, elman):
    witness, peak = disks.witness, [0]
    daemon = leading(elman, f"{SECONDS}{EARLY_SHRINK}[extend]\nenabled=yes")
    with contextlib.ExitStack() as stack:
        (flood, flood_reader), (_, quiet_reader) = (
            live_lane(stack, witness, topic) for topic in (FLOOD, QUIET)
        )
        _, stalled = live_lane(stack, witness, STALLED, 24 * SECOND)
        stalled.stop()
        flood.record_bytes, first = FLOOD_RECORD, witness.watermarks(FLOOD)[1]

        def has_written_more_than_the_disk_holds():
            peak[0] = max(peak[0], disks.used_share(DISK))
            return (witness.watermarks(FLOOD)[1] - first) * FLOOD_RECORD > 1.1 * SIZE

        wait_until(has_written_more_than_the_disk_holds, 90)
        assert (witness.retention(FLOOD) < 30 * SECOND, witness.retention(STALLED)) == (True, 300 * SECOND)
        flood.record_bytes = 100
        back = stack.enter_context(Reader(witness, STALLED, STALLED, stalled.offsets))
        baselines = [120 * SECOND, 120 * SECOND, 24 * SECOND]
        wait_until(lambda: [witness.retention(topic) for topic in (FLOOD, QUIET, STALLED)] == baselines, 90)
    assert [reader.missed() for reader in (flood_reader, quiet_reader, back)] == [0, 0, 0]
    assert (peak[0] < 0.9, disks.is_running(), steps(elman, QUIET), witness.watermarks(QUIET)[0]) == (
        True,
        True,
        [],
        0,
    )
    assert min(ms for _, ms in steps(elman, FLOOD)) >= 3 * SECOND
    wait_until(lambda: daemon.metric("elman_adjusted_topics") == 0)


def test_shrink_spares_unread_exempt_and_held_topics_stops_at_the_floors_and_says_what_is_missing(
    disks, elman
):
    witness = disks.witness
    read, unread = old_lane(witness, FLOOD, 12), old_lane(witness, STALLED, 15, read=0.6)
    exempt = old_lane(witness, "events.acme.exempt", 20)
    held = old_lane(witness, "events.acme.held", 20, span=9 * DAY, retention=30 * DAY)
    never_read = old_lane(witness, "events.acme.behind", 10, read=0)
    elman("exempt", "add", exempt, "--for", "1h", "--reason", "a replay", expect=0)
    other_files(disks, 0.95)
    daemon = leading(elman, SHRINK)
    daemon.wait_log("[shrink] cannot free enough on broker 1")
    assert re.search(r"What stays: .*of (held|exempt) topics.*Add disk", daemon.log)
    wait_until(lambda: daemon.metric("elman_adjustments_stopped", reason="disk_pressure") == 1)
    wait_until(lambda: witness.watermarks(read)[0] > 60 and witness.watermarks(unread)[0] > 0)
    let_the_broker_expire(witness)
    assert witness.retention(read) == DAY
    assert (
        2 * 0.395 * 70 * 3_600_000 <= witness.retention(unread) < 3 * DAY
    )  # Twice its oldest unread record.
    assert witness.watermarks(unread)[0] <= 60
    assert [witness.watermarks(topic)[0] for topic in (exempt, held, never_read)] == [0, 0, 0]
    assert {line["topic"] for line in elman.audit(action="adjust")} == {read, unread}


def test_a_revert_warns_if_its_exemption_keeps_a_topic_shrunk(disks, elman):
    witness = disks.witness
    elman.env["ELMAN_CONFIG"] = elman.config(SHRINK + "[kafka]\nsegment.ms_max=30min")
    old_lane(witness, FLOOD, 30)
    other_files(disks, 0.97)
    elman("apply", expect=0)
    (cap,), (cut,) = elman.audit(action="correct"), elman.audit(action="adjust")
    assert f"{FLOOD} keeps 1d instead of 3d" in elman("audit", "revert", cap["id"], expect=0).stderr
    assert witness.retention(FLOOD) == DAY
    assert "shrunk" not in elman("audit", "revert", cut["id"], expect=0).stderr
    assert witness.retention(FLOOD) == 3 * DAY


def test_other_files_freeze_an_extension_and_shrink_a_topic_and_a_larger_disk_undoes_both(disks, elman):
    witness = disks.witness
    old_lane(witness, FLOOD, 30), old_lane(witness, STALLED, 2, read=0)
    daemon = leading(elman, f"{SHRINK}[extend]\nenabled=yes")
    wait_until(lambda: witness.retention(STALLED) == 7 * DAY)
    daemon.freeze()  # So that it sees the whole file, and not a disk on its way up.
    other_files(disks, 0.92)
    daemon.thaw()
    daemon.wait_log("This freezes the extension")
    wait_until(lambda: disks.used_share(DISK) < 0.76)
    assert disks.used_share(DISK) > 0.7
    wait_until(lambda: len(steps(elman, STALLED)) == 3)
    assert steps(elman, STALLED) == [
        ("lagging_consumer", 7 * DAY),
        ("disk_pressure", 3 * DAY),
        ("lagging_consumer", 7 * DAY),
    ]
    assert (len(steps(elman, FLOOD)), witness.watermarks(STALLED)[0]) == (1, 0)
    disks.resize(DISK, 2 * SIZE)
    wait_until(lambda: witness.retention(FLOOD) == 3 * DAY)


def test_a_new_leader_waits_for_the_last_ones_cut_to_settle_and_undoes_it_once_the_disk_has_room(
    disks, elman
):
    witness, config = disks.witness, "[shrink]\nenabled=yes\nsettle=25s"
    elman.timings |= SHORT_SESSION
    for topic, mib in ((FLOOD, 40), (QUIET, 30)):
        old_lane(witness, topic, mib)
        witness.set_config(topic, {"file.delete.delay.ms": 20 * SECOND})
    first, other = leading(elman, config), elman.another()
    second = other.start("-c", other.config(config), interval=QUICK)
    assert leader_of([first, second]) is first
    other_files(disks, 0.88)
    (cut,) = wait_until(lambda: elman.audit(action="adjust"))
    first.kill()
    wait_until(lambda: second.metric("elman_last_watch_timestamp_seconds"))
    assert disks.used_share(DISK) > 0.85
    wait_until(lambda: time.time() * 1000 > cut["atMs"] + 26 * SECOND and disks.used_share(DISK) < 0.85)
    second.wait_sweeps(14)
    assert (cut["topic"], steps(other), witness.retention(QUIET)) == (FLOOD, [], 3 * DAY)
    disks.resize(DISK, 2 * SIZE)
    wait_until(lambda: steps(other) == [("restored", 3 * DAY)])
    assert witness.retention(FLOOD) == 3 * DAY


def test_under_a_released_leader_a_standby_restores_a_shrunk_topic_before_its_stopped_consumer_loses_a_record(
    disks, elman, released
):
    witness, config = disks.witness, SECONDS.replace("=3s", "=12s") + SHRINK
    released.bootstrap = disks.bootstrap
    new = leading(elman, config)
    old = released.start("-c", released.config(SECONDS), interval=QUICK)
    assert leader_of([new, old]) is new
    witness.create_topic(FLOOD, {"segment.ms": SECOND}, retention=300 * SECOND)
    witness.produce(FLOOD, [bytes(100_000)] * 50, ages=range(100 * SECOND, 50 * SECOND, -SECOND))
    with Writer(witness, FLOOD):
        with Reader(witness, "reader", FLOOD) as first:
            other_files(disks, 0.9)
            wait_until(lambda: steps(elman) == [("disk_pressure", 12 * SECOND)])
            assert new.stop() == 0
            assert leader_of([elman.start("-c", elman.config(config), interval=QUICK), old]) is old
        back_at = time.monotonic() + 16
        wait_until(lambda: witness.retention(FLOOD) == 300 * SECOND)
        wait_until(lambda: time.monotonic() > back_at)
    assert witness.watermarks(FLOOD)[0] <= first.offsets[-1] + 1
    assert (steps(elman)[-1], released.audit(action="observed")) == (("restored", 300 * SECOND), [])


def test_only_the_fuller_brokers_topic_is_cut_and_it_stays_cut_while_that_broker_is_down(jars, elman):
    with SmallDisks({DISK: SIZE}, 3) as disks:
        witness, elman.bootstrap = disks.witness, disks.bootstrap
        witness.start_coordinator()
        elman.env["ELMAN_CONFIG"] = elman.config(SHRINK)
        old_lane(witness, FLOOD, 30, assignment=[[1, 3]]), old_lane(witness, QUIET, 40, assignment=[[2]])
        witness.catch_up(disks.ids)
        other_files(disks, 0.88, broker=3)
        due = by_topic(elman("apply", "--json", expect=0))
        assert (due[FLOOD]["reason"], due[QUIET]["state"]) == ("disk_pressure", "ok")
        assert elman.audit(action="adjust")[0]["broker"] == 3
        wait_until(lambda: disks.used_share(DISK, 3) < 0.76)
        other_files(disks, 0, broker=3)
        wait_until(lambda: by_topic(elman("plan", "--json"))[FLOOD]["reason"] == "restored")
        disks.kill(3)
        disks.wait_without(3)
        elman.bootstrap = f"{disks.address(1)},{disks.address(2)}"
        after = wait_until(lambda: elman("apply", "--json", expect=0))
        assert by_topic(after)[FLOOD]["adjustment"]["reason"] == "disk_pressure"
        assert ("Some disks cannot be seen" in after.stderr, witness.retention(FLOOD) < 3 * DAY) == (
            True,
            True,
        )
