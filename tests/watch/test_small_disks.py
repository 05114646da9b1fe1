"""Two log directories on real small disks, of which one fills."""

import os
import re
import time

import pytest

from tests.rigs.brokers.small_disks import SmallDisks
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import QUICK
from tests.watch.rigs import evenly

MIB = 2**20
SIZES = {"a": 32 * MIB, "b": 33 * MIB}
RECORD, RECORDS_AN_HOUR = 100_000, 40


@pytest.fixture
def disks(jars):
    with SmallDisks(SIZES) as cluster:
        yield cluster


@pytest.mark.slow
def test_a_disk_fills_when_it_was_forecast_to_and_one_that_levels_off_is_no_risk(disks, elman):
    witness, elman.bootstrap = disks.witness, disks.bootstrap
    elman.env = {"ELMAN_WATCH__DISK_AT": "80%", "ELMAN_KAFKA__RETENTION_MS_MIN": "1h"}
    segments = {"segment.bytes": MIB}
    flood = witness.create_topic("received.cyberdyne.fw", segments, retention=3 * DAY)
    steady = witness.create_topic("received.acme.fw", segments, retention=2 * HOUR)
    filling, level = sorted(SIZES, key=lambda name: not (disks.disk(name) / f"{flood}-0").exists())
    assert (disks.disk(level) / f"{steady}-0").exists()

    def write(topic, ages):
        witness.produce(topic, [os.urandom(RECORD)] * len(ages), ages=ages)

    for topic in (flood, steady):
        write(topic, evenly(RECORDS_AN_HOUR, HOUR))

    def usage_that_agrees_with_the_disks():
        """The broker writes checkpoints of its own at any time, also between these two readings."""
        usage = elman("usage", "--json", expect=0).json
        shown = {disk["path"][-1]: (disk["totalBytes"], disk["usedBytes"]) for disk in usage["disks"]}
        assert shown == {name: (size, size - disks.free_bytes(name)) for name, size in SIZES.items()}
        return usage

    usage = wait_until(usage_that_agrees_with_the_disks)
    held = sum(path.stat().st_size for path in disks.disk(filling).glob(f"{flood}-0/*.log"))
    assert {item["tenant"]: item["bytes"] for item in usage["items"]}["cyberdyne"] == held
    assert usage["items"][0]["bytesPerDay"] == 24 * held
    (risk,) = elman("risks", "--json", expect=3).json["items"]
    assert (risk["risk"], risk["broker"], risk["path"][-1]) == ("disk_filling", 1, filling)
    assert "tenant cyberdyne wrote 100% of today's bytes" in risk["message"]

    # What that rate would write by the forecast time is written at once: all but a twentieth, then the rest.
    records = RECORDS_AN_HOUR * (risk["dueAtMs"] - time.time() * 1000) / HOUR
    write(flood, [0] * int(0.95 * records))
    assert 0 < disks.free_bytes(filling) < 0.05 * SIZES[filling]
    assert re.search(r"warning +risks +broker 1 .* is 9\d% full", elman("doctor", expect=0).stdout)
    daemon = elman.start(interval=QUICK)
    wait_until(lambda: elman.audit(action="risk"))
    assert daemon.metric("elman_disk_used_ratio", path=risk["path"]) > 0.95
    assert (daemon.stop(), len(elman.audit(action="risk"))) == (0, 1)
    producer = witness._producer(one_a_batch=True)
    for _ in range(int(0.07 * records)):
        producer.produce(flood, os.urandom(RECORD))
    wait_until(lambda: producer.poll(0.05) >= 0 and "No space left on device" in disks.log())
    producer.purge()

    def says_it_is_offline():
        after = elman("risks", "--json")
        assert any(
            f"{risk['path']} on broker 1 cannot be seen" in warning for warning in after.json["warnings"]
        )
        return after

    after = wait_until(says_it_is_offline)
    assert after.code == 3
    assert "cannot be checked now" in after.json["items"][0]["message"]
    doctor = elman("doctor", env={"ELMAN_SHRINK__ENABLED": "yes"}).stdout
    assert f"{risk['path']} on broker 1 cannot be seen, so [shrink] cannot act there" in doctor
    assert "Every live broker" not in doctor
    assert "kafka-acls" not in doctor
