"""A group or a key with a name that nobody expects stops nothing else."""

import asyncio
import json

from elman.cluster.kafka import KafkaAdmin
from elman.cluster.membership import commit_offsets
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY
from tests.stories.checks import by_topic, complaints, lane, started


async def commit_as_the_empty_group(kafka, topic):
    """The witness's client refuses that id."""
    async with KafkaAdmin(kafka.bootstrap) as admin:
        await commit_offsets(admin, "", topic, {0: 0})


def test_the_empty_group_holds_only_its_own_topic_once_kafka_has_forgotten_it(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    own, other = (lane(witness, f"events.acme.{name}", 7 * DAY, [5 * DAY, 0]) for name in ("own", "other"))
    stored = json.dumps({"v": 1, "offsets": {"0": 0}, "vanishedAtMs": None})
    elman("apply", expect=0)
    witness.produce("_elman.state", [stored], keys=[f"reader:{own}:"])
    witness.set_retention([own, other], 30 * DAY)

    items = by_topic(elman("apply", "--json"))
    assert (items[own]["hold"], items[other]["state"]) == ("unread", "corrected")
    assert witness.retentions([own, other]) == {own: 30 * DAY, other: 3 * DAY}
    assert '"" (2 unread' in " ".join(elman("explain", own).stdout.split())
    assert "cannot be read" not in elman("doctor").stdout


def test_the_empty_group_is_read_while_kafka_has_it(private_kafka, elman):
    kafka = private_kafka()
    elman.bootstrap, topic = (
        kafka.bootstrap,
        lane(kafka.witness, "events.acme.fw", 3 * DAY, [70 * DAY // 24, 0]),
    )
    asyncio.run(commit_as_the_empty_group(kafka, topic))
    [lag] = elman("lag", "--json", expect=0).json["items"]
    assert (lag["group"], lag["unread"]) == ("", 2)
    assert f'"" has 2 unread in {topic}' in " ".join(elman("risks").stdout.split())


def test_no_key_in_the_shared_state_fails_a_round(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    topic = lane(witness, "events.acme.fw", 7 * DAY, [5 * DAY, 0])
    elman("apply", expect=0)
    value = json.dumps({"v": 1, "offsets": {"0": 0}, "vanishedAtMs": None, "group": "elman", "at": [[0, 0]]})
    kinds = (
        "topic",
        "reader",
        "adjustment",
        "marker",
        "start",
        "day",
        "risk:elman",
        "lost:elman",
        "finding:elman",
    )
    names = ["x" * 40_000, "€" * 11_000]
    keys = [f"{kind}:{name}" for kind in kinds for name in [*names, "", "\0", "a b"]]
    keys += [f"{kind}:{topic}:{name}" for kind in kinds for name in names]
    keys += [f"{kind}:{name}:group" for kind in kinds for name in names]
    witness.produce("_elman.state", [value] * len(keys), keys=keys)

    daemon = started(elman)
    witness.set_retention(topic, 30 * DAY, wait=False)
    wait_until(lambda: elman.audit(action="correct", outcome="applied"))
    daemon.wait_sweeps(8)
    assert (witness.retention(topic), complaints(daemon)) == (3 * DAY, [])
    assert not daemon.metric("elman_sweeps_total", outcome="failed")
    for command in ("plan", "status", "risks", "lag", "report"):
        assert len((result := elman(command, expect=0)).stdout + result.stderr) < 5000
    assert "cannot be read" not in elman("doctor").stdout
