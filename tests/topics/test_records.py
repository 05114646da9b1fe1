import base64
import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import NewTopic, Record
from elman.topics.change.deletion import delete_records, preview_deletion
from elman.topics.change.loss import loss_message
from elman.topics.errors import Conflict, Invalid
from elman.topics.read.records import list_records, view_of
from tests.rigs.waiting import wait_until
from tests.rigs.witness import HOUR
from tests.topics.rigs import audited


def shown(value):
    return view_of(Record(None, value)).to_json()


async def test_committed_records_are_listed_in_every_codec_and_no_group_appears(live, kafka, tenant):
    topic, groups = kafka.witness.create_topic(tenant), kafka.witness.groups()
    codecs = ["none", "gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        kafka.witness.produce(topic, [codec * 200], keys=["k"], headers=[("from", "fw")], codec=codec)
    kafka.witness.produce(topic, ["never"], transaction="abort")

    page = (await list_records(live, topic, 0)).to_json()
    assert ([item["value"]["data"] for item in page["items"]], page["next"]) == (
        [c * 200 for c in codecs],
        None,
    )
    text = {"data": "fw", "encoding": "utf-8", "bytes": 2, "truncated": False}
    assert page["items"][0]["headers"] == [{"key": "from", "value": text}]
    assert kafka.witness.groups() == groups


async def test_a_listing_starts_at_an_offset_or_a_time_and_says_where_to_go_on(live, kafka, tenant):
    topic, now = kafka.witness.create_topic(tenant), int(time.time() * 1000)
    kafka.witness.produce(topic, ages=[5 * HOUR, 3 * HOUR, HOUR])

    async def offsets(**where):
        page = await list_records(live, topic, 0, **where)
        return [item.offset for item in page.items], page.next

    assert await offsets(offset=1, limit=1) == ([1], 2)
    assert await offsets(timestamp_ms=now - 4 * HOUR) == ([1, 2], None)
    assert await offsets(timestamp_ms=now) == await offsets(offset=3) == ([], None)
    with pytest.raises(KafkaError, match=r"OFFSET_OUT_OF_RANGE.* from 0 to 3"):
        await offsets(offset=4)
    with pytest.raises(UnknownTopic, match="only partition 0"):
        await list_records(live, topic, 1)
    with pytest.raises(Invalid):
        await offsets(offset=-1)


def test_a_value_is_text_or_base64_and_is_cut_at_4_kib():
    assert shown(b"a\tb\r\n")["value"]["data"] == "a\tb\r\n"
    for raw in (b"\x1b[2J", b"\xff", "\x9b".encode(), b"\0" * 5000):
        value = shown(raw)["value"]
        assert (value["encoding"], base64.b64decode(value["data"])) == ("base64", raw[:4096])
    cut = {"data": "€" * 1365, "encoding": "utf-8", "bytes": 6000, "truncated": True}
    assert shown("€".encode() * 2000)["value"] == cut
    assert (shown(None)["value"], shown(b"")["value"]["bytes"]) == (None, 0)


@pytest.mark.parametrize(
    "raw", [b"NaN", b'{"a": Infinity}', b"[1e999]", b'"\\ud800"', b"[" * 900 + b"]" * 900, b"1" * 5000, b"{"]
)
def test_only_a_value_that_any_json_reader_takes_comes_as_a_row(raw):
    assert shown(raw)["row"] is None
    assert shown(b'{"a": [1.5]}')["row"] == {"a": [1.5]}


@given(st.binary() | st.text().map(str.encode))
def test_any_record_becomes_strict_json(raw):
    assert json.loads(json.dumps(shown(raw), allow_nan=False))["value"]["bytes"] == len(raw)


@pytest.fixture
def filled(kafka, tenant):
    kafka.witness.create_topic(tenant, partitions=3)
    for partition in range(3):
        kafka.witness.produce(tenant, list("abcde"), partition=partition)
    return tenant


async def test_each_partition_is_cut_at_its_own_offset_or_has_its_own_error(live, kafka, filled):
    kafka.witness.commit(filled, filled, {0: 1, 1: 5})
    preview = await preview_deletion(live, filled, {1: 5, 0: 3, 2: 6, 7: 1})
    assert "delete 8 records" in loss_message(preview.losses[0])
    assert [(lag.group, lag.at_risk) for lag in preview.losses[0].unread_groups] == [(filled, 2)]
    with pytest.raises(Conflict, match="cannot be undone"):
        await delete_records(live, preview)
    assert kafka.witness.watermarks(filled) == (0, 5)

    kafka.witness.produce(filled, list("fg"), partition=2)  # the refused offset now exists
    done = await delete_records(live, preview, accept_loss=True)
    results = [cut.error.name if cut.error else cut.low_watermark for cut in done.items]
    assert results == [3, 5, "OFFSET_OUT_OF_RANGE", "UNKNOWN_TOPIC_OR_PARTITION"]
    assert [kafka.witness.watermarks(filled, index)[0] for index in range(3)] == [3, 5, 0]
    assert [line["impact"]["records"] for line in audited(live, outcome="applied")] == [3, 5]

    again = await delete_records(live, await preview_deletion(live, filled, {0: 2}))
    assert (again.items[0].low_watermark, len(audited(live))) == (3, 2)


@pytest.mark.parametrize("meanwhile", ["reader", "remade"])
async def test_nothing_is_deleted_if_the_preview_no_longer_holds(live, kafka, filled, meanwhile):
    preview = await preview_deletion(live, filled, {0: 2})
    if meanwhile == "reader":
        kafka.witness.commit(filled, filled, {0: 0})
    else:
        kafka.witness.delete_topics(filled)
        kafka.witness.produce(kafka.witness.create_topic(filled), list("xyz"))
    with pytest.raises(Conflict, match="changed meanwhile"):
        await delete_records(live, preview, accept_loss=True)
    assert kafka.witness.watermarks(filled)[0] == 0


async def test_a_negative_offset_a_compacted_topic_and_the_audit_topic_are_refused(live, kafka, tenant):
    topic = kafka.witness.create_topic(tenant, {"cleanup.policy": "compact"})
    kafka.witness.produce(topic, keys=list("ab"))
    with pytest.raises(Invalid, match="negative"):
        await preview_deletion(live, topic, {0: -1})
    with pytest.raises(Conflict, match="compacted"):
        await preview_deletion(live, topic, {0: 1})
    with pytest.raises(Conflict, match="elman's own"):
        await preview_deletion(live, "_elman.audit", {0: 1})
    kafka.witness.set_config(topic, {"cleanup.policy": "compact,delete"})
    await delete_records(live, await preview_deletion(live, topic, {0: 1}), accept_loss=True)
    assert kafka.witness.watermarks(topic) == (1, 2)


async def walk_back(workspace, topic, limit):
    """The offsets on each page, from the newest page to the oldest."""
    pages, before = [], "end"
    while before is not None:
        page = await list_records(workspace, topic, 0, before=before, limit=limit, is_bounded=True)
        pages.append([item.offset for item in page.items])
        before = page.previous
    return pages


def in_pages_from_the_end(offsets, limit):
    return [offsets[max(0, end - limit) : end] for end in range(len(offsets), 0, -limit)]


@pytest.mark.parametrize("kind", ["plain", "transactional", "compacted"])
async def test_paging_backwards_shows_each_record_once_in_full_pages(live, kafka, tenant, kind):
    witness = kafka.witness
    compacting = {"cleanup.policy": "compact", "segment.ms": HOUR, "min.cleanable.dirty.ratio": 0}
    topic = witness.create_topic(tenant, compacting if kind == "compacted" else {})
    if kind == "plain":
        witness.produce(topic, ["x"] * 47)
    elif kind == "compacted":
        keys = [f"key {number}" if number % 7 == 0 else "same" for number in range(200)]
        witness.produce(topic, keys=keys, ages=[3 * HOUR] * 199 + [0])
        wait_until(lambda: len(witness.consume(topic)) < 40)
    else:
        producer = witness.produce(topic, ["x"], transaction="commit")
        for records, outcome in [(1, "commit")] * 12 + [(300, "abort"), (25, "commit"), (50, "abort")]:
            producer.begin_transaction()
            for _ in range(records):
                producer.produce(topic, "x", partition=0)
            producer.flush(30)
            getattr(producer, f"{outcome}_transaction")(30)
        wait_until(lambda: witness.watermarks(topic)[1] == 404)
    offsets = [message.offset() for message in witness.consume(topic)]
    assert await walk_back(live, topic, 20) == in_pages_from_the_end(offsets, 20)


async def test_the_last_page_says_that_an_open_transaction_hides_the_rest(live, kafka, elman, tenant):
    topic = kafka.witness.create_topic(tenant)
    kafka.witness.produce(topic, ["a", "b", "c"])
    producer = kafka.witness.produce(topic, ["open"], transaction="open")
    kafka.witness.produce(topic, ["behind it"])
    pages = [
        await list_records(live, topic, 0, **how) for how in ({"before": "end"}, {"offset": 4}, {"limit": 2})
    ]
    assert [(len(page.items), page.open_transaction_offset) for page in pages] == [(3, 3), (0, 3), (2, None)]
    listed = elman("topic", "records", "list", topic, "--partition", "0", "-b", kafka.bootstrap, expect=0)
    assert "An open transaction hides the records from offset 3 on" in listed.stderr
    producer.abort_transaction(30)


async def test_a_bounded_page_ends_early_in_both_directions_and_skips_nothing(fake, monkeypatch):
    await fake.admin.create_topics([NewTopic("wide")])
    await fake.admin.append_records("wide", 0, [Record(b"k" * 4000, b"v" * 4000)] * 700)
    first = await list_records(fake, "wide", 0, limit=500, is_bounded=True)
    assert 200 < len(first.items) == first.next < 300
    for max_page_s in (10, -1):
        monkeypatch.setattr("elman.topics.read.records.MAX_PAGE_S", max_page_s)
        pages = await walk_back(fake, "wide", 500)
        assert [offset for page in reversed(pages) for offset in page] == list(range(700))
        assert max(map(len, pages)) < 300
