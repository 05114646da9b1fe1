"""The range of bytes that a loss frees, against the files that a broker then removes."""

from dataclasses import replace

import pytest

from elman.config.sizes import GIB, MIB
from elman.policy.guard import Freed
from elman.policy.loss import RetentionConfig, loss
from elman.policy.measured import Ages, Extent, Measured, cut_impact, retention_impact
from elman.policy.unknown import NOT_ASKED
from elman.sweep.notes import format_impact
from elman.topics.change.deletion import delete_records, preview_deletion
from elman.topics.change.loss import loss_message
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY
from tests.stories.checks import lane
from tests.topics.rigs import change


def measured(cut, *, start=0, size=10 * GIB, **facts):
    """One partition of 100 records, in segments of Kafka's default size."""
    extent = Extent({0: start}, {0: start + 100}, {0: start + cut})
    ages = Ages(extent.cut, extent.cut, {})
    return replace(Measured(extent, {}, None, ages, {0: size}, extent.start, extent.start, GIB), **facts)


@pytest.mark.parametrize(
    ("topic", "gib"),
    [
        (measured(0), (0, 0)),
        (measured(10), (0, 1)),
        (measured(50), (4, 5)),
        (measured(100), (10, 10)),
        (measured(50, segment_bytes=MIB), (4, 5)),
        (measured(50, segment_bytes=2 * GIB), (3, 5)),
        (measured(50, segment_bytes=None), (3, 5)),
        (measured(50, compacted=True), (0, 5)),
        (measured(100, first_dated={0: 100}), (0, 10)),
        (measured(100, start=7), (0, 10)),
        (measured(50, tiered=True, local_start={0: 80}), (0, 0)),
        (measured(90, tiered=True, local_start={0: 80}), (0, 5)),
    ],
)
def test_an_expiry_frees_whole_segments(topic, gib):
    freed = retention_impact(topic).freed
    assert (round(freed.least / GIB), freed.most / GIB) == gib


def test_a_deletion_leaves_the_active_segment_and_compaction_may_free_nothing():
    assert cut_impact(measured(0), {0: 100}).freed == Freed(9 * GIB, 10 * GIB, 9 * GIB)
    (compaction,) = loss(RetentionConfig(), RetentionConfig(compacts=True), measured(0))
    assert compaction.impact.freed == Freed(most=10 * GIB)


@pytest.mark.parametrize(
    ("topic", "words"),
    [
        (measured(50), "about 50 records now, which frees about 4 GiB to 5 GiB per replica"),
        (measured(5), "at most 512 MiB per replica and maybe nothing, as only whole segments go"),
        (measured(5, segment_bytes=MIB), "maybe nothing (511 MiB or more if record sizes are even"),
        (measured(50, sizes=NOT_ASKED), "about 50 records now, which frees an unknown amount of disk"),
        (measured(50, compacted=True), "up to 50 records now"),
        (measured(50, tiered=True, local_start={0: 80}), "(25 GiB) now, which frees nothing on the brokers'"),
    ],
)
def test_the_range_is_put_in_words(topic, words):
    assert words in format_impact(retention_impact(topic))


async def test_a_broker_frees_what_the_range_says(live, kafka, tenant):
    witness, one, many = kafka.witness, GIB, MIB
    half_old, all_old = [5 * DAY] * 20 + [0] * 20, [5 * DAY] * 40
    cases = {
        "one-ms": (one, half_old, {"retention.ms": "3d"}),
        "one-lowered": (one, half_old, {"retention.ms": "3d", "segment.bytes": "1MiB"}),
        "one-bytes": (one, half_old, {"retention.bytes": "2MB"}),
        "one-delete": (one, half_old, 40),
        "one-all-ms": (one, all_old, {"retention.ms": "3d"}),
        "one-all-bytes": (one, half_old, {"retention.bytes": "0"}),
        "many-ms": (many, [5 * DAY] * 25 + [0] * 15, {"retention.ms": "3d"}),
        "many-bytes": (many, half_old, {"retention.bytes": "1.5MB"}),
        "many-delete": (many, half_old, 25),
    }

    def on_disk(name):
        return sum(file.stat().st_size for file in kafka.folder.glob(f"1/data/{tenant}-{name}-0/*.log"))

    promised, before = {}, {}
    for name, (segment, ages, action) in cases.items():
        topic = witness.create_topic(f"{tenant}-{name}", {"segment.bytes": segment}, retention=-1)
        witness.produce(topic, [b"x" * 100_000] * 40, ages=ages)
        before[name] = on_disk(name)
        if isinstance(action, int):
            shown = await preview_deletion(live, topic, {0: action})
            done = await delete_records(live, shown, accept_loss=True)
        else:
            done = await change(live, topic, action, accept_loss=True)
        promised[name] = done.losses[0].impact.freed
    for number in range(2):  # The second canary expires in a pass that began after every change.
        canary = lane(witness, f"{tenant}-canary-{number}", DAY, [2 * DAY, 0])
        wait_until(lambda canary=canary: witness.watermarks(canary) == (1, 2))

    freed = {name: before[name] - on_disk(name) for name in cases}
    for name, promise in promised.items():
        assert promise.least <= promise.likely <= freed[name] <= promise.most, name
    assert [name for name in cases if not freed[name]] == ["one-ms", "one-lowered", "one-bytes", "one-delete"]
    assert [name for name in cases if promised[name].least] == ["one-all-ms", "one-all-bytes"]


async def test_counts_on_a_compacted_topic_are_upper_limits(live, kafka, tenant):
    topic = kafka.witness.create_topic(tenant, {"cleanup.policy": "compact,delete"}, retention=-1)
    kafka.witness.produce(topic, keys="aab", ages=[5 * DAY, 5 * DAY, 0])

    deletion = await preview_deletion(live, topic, {0: 2})
    cut = await change(live, topic, {"retention.ms": "3d"})

    assert "would delete up to 2 records" in loss_message(deletion.losses[0])
    assert "would expire up to 2 records" in str(cut.error)
    assert deletion.to_json()["impact"]["atMost"] is True
