import random
import signal
import socket
import time
from pathlib import Path

import pytest

from tests.rigs.brokers.proxy import Api
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR


def test_each_correction_is_one_audit_line_one_log_line_and_one_count(clean_kafka, elman):
    witness = clean_kafka.witness
    witness.create_topic("events.acme.fw", {"segment.ms": HOUR}, retention=-1)
    witness.create_topic("billing", retention=HOUR)
    config = elman.config("[rule:money]\ntopics=billing")
    daemon = elman.start("-b", clean_kafka.bootstrap, "-c", config, interval="200ms").wait_ready()
    assert daemon.get("/health").text == "ok"
    wait_until(lambda: len(elman.audit()) == 2)
    assert witness.overrides("events.acme.fw") == {"retention.ms": str(3 * DAY), "segment.ms": str(HOUR)}

    witness.set_retention("events.acme.fw", 1000, wait=False)
    witness.create_topic("others.acme")
    wait_until(lambda: daemon.metric("elman_topics", state="ok") == 3 and len(elman.audit()) == 6)
    daemon.wait_sweeps(3)

    assert set(witness.retentions(["events.acme.fw", "billing", "others.acme"]).values()) == {3 * DAY}
    counted = [
        ("events", "above_max"),
        ("events", "below_min"),
        ("none", "below_min"),
        ("others", "new_topic"),
    ]
    for lane, reason in counted:
        assert daemon.metric("elman_corrections_total", lane=lane, reason=reason) == 1
    assert daemon.metric("elman_corrections_total", lane="received", reason="above_max") == 0
    assert daemon.metric("elman_corrections_total") == len(elman.audit(outcome="applied")) == 4
    assert daemon.metric("elman_topic_retention_seconds", topic="billing") == 3 * 86400
    assert [daemon.log.count(line["id"]) for line in elman.audit()] == [1] * 6
    assert daemon.stop() == 0


def test_a_dry_run_reports_drift_once_and_leaves_no_trace(clean_kafka, elman):
    witness = clean_kafka.witness
    witness.create_topic("events.acme.fw", retention=-1)
    topics = witness.topics()

    daemon = (
        elman.start("--dry-run", "-b", clean_kafka.bootstrap, interval="100ms").wait_ready().wait_sweeps(8)
    )

    assert daemon.metric("elman_topics", state="drift") == 1
    assert daemon.metric("elman_topic_retention_seconds", topic="events.acme.fw") == float("inf")
    assert daemon.stop() == 0
    assert daemon.log.count("would correct events.acme.fw") == 1
    assert (witness.retention("events.acme.fw"), witness.topics(), set(witness.groups())) == (
        -1,
        topics,
        set(),
    )
    assert not elman.state_dir.exists()


def test_without_kafka_the_daemon_stays_up_is_not_ready_and_says_so_once(elman):
    daemon = elman.start(interval="100ms").wait_sweeps(3, outcome="failed")

    answer = daemon.get("/ready")
    assert (answer.status, answer.json["ready"], daemon.get("/health").status) == (503, False, 200)
    assert daemon.stop() == 0
    assert daemon.log.count(elman.bootstrap) == 1


def test_a_busy_port_ends_the_daemon_with_the_cause(elman):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        daemon = elman.start(env={"ELMAN_ADMIN__ADMIN_ADDRESS": address})
        assert daemon.wait() == 1
    assert f"cannot listen on {address}" in daemon.log


def _handles_signals(daemon):
    """Before its first line runs, no program can: the interpreter is still starting."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{daemon.pid}/status").read_text().splitlines())
    return (int(status["SigBlk"], 16) | int(status["SigCgt"], 16)) >> (signal.SIGTERM - 1) & 1


@pytest.mark.slow
def test_sigterm_at_any_moment_of_the_start_ends_it_cleanly(elman):
    elman.fresh = True
    dice = random.Random(3)
    for delay in (0, *(dice.uniform(0, 1.2) for _ in range(4))):
        daemon = elman.start()
        wait_until(lambda daemon=daemon: _handles_signals(daemon))
        time.sleep(delay)
        assert daemon.stop() == 0, delay


def test_sigterm_in_the_middle_of_a_write_lets_the_batch_end_and_starts_no_other(clean_kafka, elman):
    topics = [f"events.acme.{number}" for number in range(120)]
    clean_kafka.witness.create_topics(topics, retention=HOUR)
    started = []
    clean_kafka.proxy.before(Api.INCREMENTAL_ALTER_CONFIGS, lambda: started[0].signal(signal.SIGTERM))
    started.append(elman.start("-b", clean_kafka.proxy.bootstrap))

    assert started[0].wait(60) == 0

    corrected = {topic for topic, ms in clean_kafka.witness.retentions(topics).items() if ms == 3 * DAY}
    assert sorted(line["topic"] for line in elman.audit(outcome="applied")) == sorted(corrected)
    assert len(corrected) == 50
    assert (elman.state_dir / "journal.jsonl").read_bytes() == b""
