"""elman's own process is killed, loses its disk, or has its clock stepped."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

from tests.rigs.brokers.proxy import Api
from tests.rigs.processes.command import CHECKOUT
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR, MINUTE
from tests.stories.checks import assert_audit_whole, changes, complaints, lane, started

TAMPERING = {"PYTHONPATH": os.pathsep.join([str(CHECKOUT), str(Path(__file__).with_name("tampering"))])}
STEPS_IN_A_BATCH = 14


def killed_apply(elman, proxy, point):
    """Kill at a step on disk, or as a request leaves. That request still reaches the broker."""
    env = TAMPERING | {"KILL_AT_STEP": point} if isinstance(point, int) else None
    child = subprocess.Popen(
        elman.command("apply"), env=elman.environment(env=env), stdout=subprocess.DEVNULL
    )
    fault = None if env else proxy.before(point[0], child.kill, skip=point[1])
    code = child.wait(120)
    if fault:
        fault.end()
    return code == -signal.SIGKILL


def test_each_change_has_exactly_one_applied_line_wherever_elman_is_killed(clean_kafka, elman):
    witness, proxy, chance = clean_kafka.witness, clean_kafka.proxy, random.Random(4)
    elman.bootstrap = proxy.bootstrap
    topics = witness.create_topics([f"events.acme.s{number:03}" for number in range(210)], retention=7 * DAY)
    elman("apply", expect=0)
    requests = [(Api.INCREMENTAL_ALTER_CONFIGS, 0), (Api.PRODUCE, 0), (Api.INCREMENTAL_ALTER_CONFIGS, 1)]
    steps = [step + STEPS_IN_A_BATCH * chance.randrange(2) for step in range(1, STEPS_IN_A_BATCH + 1, 2)]
    points = chance.sample(requests + steps, 10)
    expected, kills = {}, 0
    for days in range(30, 35):
        witness.set_retention(topics, days * DAY)
        expected |= {(topic, days * DAY): 1 for topic in topics}
        kills += sum(killed_apply(elman, proxy, points.pop()) for _ in range(2))  # the second, in recovery
        elman("apply", expect=0)
        assert set(witness.retentions(topics).values()) == {3 * DAY}
        assert changes(elman) == expected
    assert kills >= 8
    assert len(elman.audit(action="correct")) == len(expected)
    observed = elman.audit(action="observed")  # A kill can repeat one, but makes none up.
    assert {(line["topic"], int(line["after"]["retention.ms"])) for line in observed} == expected.keys()
    assert_audit_whole(elman, witness)


def test_a_torn_last_line_stops_neither_a_listing_nor_a_start_and_is_written_again(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    topics = witness.create_topics(["events.acme.a", "events.acme.b"], retention=30 * DAY)
    assert killed_apply(elman, None, 7)  # the lines are written, and not yet synced
    file = elman.state_dir / "audit.jsonl"
    os.truncate(file, file.stat().st_size - 40)

    listing = elman("audit", "list", "--json", expect=0)
    assert len(listing.json["items"]) == 1
    assert "1 torn" in listing.stderr
    started(elman)
    assert changes(elman) == {(topic, 30 * DAY): 1 for topic in topics}
    assert_audit_whole(elman, witness)


def test_nothing_changes_while_the_audit_file_cannot_be_written(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    topic = witness.create_topic("events.acme.fw", retention=7 * DAY)
    daemon = started(elman)
    file = elman.state_dir / "audit.jsonl"
    (elman.folder / "link").symlink_to(elman.folder)
    (elman.folder / "link").replace(file)  # in one step, and unwritable for root too
    witness.set_retention(topic, 30 * DAY)

    daemon.wait_sweeps(5, outcome="failed")
    assert (daemon.get("/ready").status, daemon.metric("elman_audit_writable")) == (503, 0)
    (said,) = complaints(daemon)
    for words in (said, elman("apply", expect=1).stderr):
        assert f"cannot write {file}" in words
        assert "ELMAN_ELMAN__STATE_DIR" in words
    assert witness.retention(topic) == 30 * DAY

    file.unlink()
    wait_until(lambda: changes(elman) == {(topic, 30 * DAY): 1})
    assert daemon.wait_ready().metric("elman_audit_writable") == 1
    assert_audit_whole(elman, witness)


def test_sweeps_holds_and_the_shared_state_outlast_steps_of_the_wall_clock(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    held = lane(witness, "events.acme.held", -1, [9 * DAY, 0])
    topic = witness.create_topic("events.acme.fw", retention=7 * DAY)
    elman.env = TAMPERING | {"CLOCK_FILE": elman.config("0", "clock")}
    daemon = started(elman)

    # Kafka 4 refuses a record that is stamped more than an hour ahead.
    for days, shift in enumerate((HOUR + MINUTE, 0, -HOUR), 30):
        elman.config(str(shift // 1000), "clock")

        def swept_at_the_new_time(shift=shift):
            at = daemon.metric("elman_last_successful_sweep_timestamp_seconds")
            return abs(at - time.time() - shift / 1000) < 30

        wait_until(swept_at_the_new_time)
        witness.set_retention(topic, days * DAY, wait=False)
        wait_until(lambda days=days: (topic, days * DAY) in changes(elman))
        assert_audit_whole(elman, witness)
    assert [line["action"] for line in elman.audit()] == ["hold", *["observed", "correct"] * 3]
    assert (witness.retention(held), witness.watermarks(held)) == (-1, (0, 2))
    assert complaints(daemon) == []
