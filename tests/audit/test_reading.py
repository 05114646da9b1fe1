import json
import random
import signal
import subprocess
import tracemalloc

import pytest

from elman.audit.reading import history, index, pages
from elman.audit.reading.filter import AuditFilter
from elman.audit.reading.pages import PageRequest
from elman.audit.record import AuditRecord
from tests.rigs.waiting import wait_until
from tests.stories.desk import OFFLINE, desk_fixture  # noqa: F401

T0 = 1_700_000_000_000


def lines_at(times, **fields):
    return [AuditRecord(**{"action": "hold", "topic": "events.acme.fw"} | fields, at_ms=at) for at in times]


async def write(node, records, *, ship=True):
    await node.connect()
    for start in range(0, len(records), 500):
        await node.audit.write(records[start : start + 500])
    if ship:
        await node.publish_changes()
    return records


@pytest.mark.parametrize("order", ["sorted", "shuffled", "equal", "late backlog"])
async def test_the_history_is_in_order_and_has_each_line_once_however_little_may_wait(
    desk, monkeypatch, order
):
    monkeypatch.setattr(history, "STRETCH_BYTES", 8000)
    monkeypatch.setattr(history, "MAX_WAITING_BYTES", 60_000)
    times = [T0] * 900 if order == "equal" else [T0 + number // 3 for number in range(900)]
    if order == "shuffled":
        random.Random(1).shuffle(times)
    if order == "late backlog":
        times = times[600:] + times[:600]
    ours = desk.node("a", "[audit]\nmax_size=50KiB")
    written = await write(ours, lines_at(times[:600])) + await write(desk.node("b"), lines_at(times[600:800]))
    written += await write(ours, lines_at(times[800:]), ship=False)
    expected = sorted(written, key=lambda record: record.at_ms)

    found = await ours.audit_reader.history(AuditFilter()).all()
    assert [record.id for record in found] == [record.id for record in expected]
    window = await ours.audit_reader.history(AuditFilter(since_ms=T0, until_ms=T0 + 100)).all()
    assert [record.id for record in window] == [one.id for one in expected if one.at_ms < T0 + 100]


async def test_ten_times_the_history_takes_no_more_memory_to_read(desk, monkeypatch):
    monkeypatch.setattr(history, "STRETCH_BYTES", 50_000)
    peaks = []
    for name, size in (("a", 1000), ("b", 10_000)):
        await write(node := desk.node(name), lines_at(range(T0, T0 + size)), ship=False)
        tracemalloc.start()
        batches = node.audit_reader.history(AuditFilter(), local=True).batches()
        assert sum([len(batch) async for batch in batches]) == size
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


async def test_a_topic_that_fails_between_the_passes_leaves_this_nodes_lines_and_an_error(desk, monkeypatch):
    monkeypatch.setattr(history, "STRETCH_BYTES", 8000)
    await write(desk.node("b"), lines_at(range(T0, T0 + 100)))
    own = await write(ours := desk.node("a"), lines_at(range(T0, T0 + 100)))
    reading, found = ours.audit_reader.history(AuditFilter()), []
    async for batch in reading.batches():
        desk.kafka.unusable["_elman.audit"] = OFFLINE
        found += batch
    assert reading.error
    assert {record.id for record in own} <= {record.id for record in found}


@pytest.fixture
def parsed(monkeypatch):
    """The number of lines in each block that has been indexed."""
    counts, of = [], index.Block.of
    monkeypatch.setattr(
        index.Block, "of", lambda one, chunk: counts.append(len(chunk.lines)) or of(one, chunk)
    )
    return counts


async def test_the_newest_page_reads_only_the_end_and_older_pages_read_on(desk, monkeypatch, parsed):
    monkeypatch.setattr(index, "PAGE_RECORDS", 200)
    monkeypatch.setattr(index, "BLOCK_BYTES", 20_000)
    node, written = desk.node(), []
    for hour in range(20):
        at_ms = T0 + hour * 3_600_000
        desk.kafka._clock = lambda at_ms=at_ms: (at_ms + 500_000) / 1000
        written += await write(node, lines_at(range(at_ms, at_ms + 500_000, 1000)))
    page = await node.audit_reader.read_page(PageRequest(AuditFilter(), True, None, 50))
    assert ([record.id for record in page.records], page.warnings) == (
        [one.id for one in written[:-51:-1]],
        [],
    )
    assert sum(parsed) < len(written) / 10

    after = written[3].at_ms, written[3].id
    page = await node.audit_reader.read_page(PageRequest(AuditFilter(), True, after, 50))
    assert (page.records, page.has_more) == (written[2::-1], False)


async def test_a_page_that_a_late_backlog_may_hide_lines_from_says_so_until_it_is_past_that(
    desk, monkeypatch
):
    monkeypatch.setattr(index, "PAGE_RECORDS", 100)
    (newest,) = await write(desk.node("b"), lines_at([T0 + 10_000]))
    await write(desk.node("c"), lines_at(range(T0, T0 + 500)))
    reader, request = desk.node("a").audit_reader, PageRequest(AuditFilter(), True, None, 5)
    first, second = await reader.read_page(request), await reader.read_page(request)
    assert "may be missing" in first.warnings[0]
    assert (second.records[0], second.warnings) == (newest, [])


async def test_a_page_of_long_lines_ends_early_and_the_next_goes_on(desk, monkeypatch):
    monkeypatch.setattr(pages, "MAX_PAGE_BYTES", 10_000)
    written = await write(node := desk.node(), lines_at(range(T0, T0 + 20), note="x" * 3000))
    found, after, sizes = [], None, set()
    while not found or page.has_more:  # noqa: F821
        page = await node.audit_reader.read_page(PageRequest(AuditFilter(), False, after, 100))
        found, after = found + page.records, (page.records[-1].at_ms, page.records[-1].id)
        sizes.add(len(page.records))
    assert (found, max(sizes)) == (written, 3)


@pytest.mark.parametrize(
    ("wanted", "action", "topic", "passes"),
    [
        ({"topics": ("events.acme.fw",)}, "hold", "events.acme.fw-suffix", False),
        ({"topics": ("events.acme.fw",)}, "exempt_add", "events.*", True),
        ({"topics": ("events.acme.fw",)}, "exempt_expire", "*.[ef]w", True),
        ({"topics": ("events.acme.fw",)}, "exempt_remove", "received.*", False),
        ({"topics": ("events.acme.*",)}, "exempt_add", "*", True),
        ({"topics": ("events.acme.fw",), "words": ("events.acme.fw",)}, "exempt_add", "*", False),
        ({"tenants": ("acme",)}, "hold", "others.acme", True),
        ({"tenants": ("acme",)}, "hold", "events.acme-eu.fw", False),
        ({"tenants": ("acme",)}, "hold", "events.globex.acme.x", False),
        ({"tenants": ("acme",)}, "reload", None, False),
        ({"tenants": ("acme",)}, "exempt_add", "*", True),
        ({"tenants": ("acme",)}, "exempt_add", "*.fw", True),
        ({"tenants": ("acme",)}, "exempt_add", "others.a*", True),
        ({"tenants": ("acme",)}, "exempt_add", "events.acme.a.b*", True),
        ({"tenants": ("acme",)}, "exempt_add", "*.globex.*", False),
        ({"tenants": ("acme",)}, "exempt_add", "events.acme-*", False),
        ({"words": ("FIRE", "acme")}, "hold", "events.acme.firewall", True),
        ({"words": ("fire", "globex")}, "hold", "events.acme.firewall", False),
        ({"words": ("events.*.dns",)}, "hold", "events.acme.dns", True),
    ],
)
def test_which_lines_are_about_a_topic_a_tenant_or_a_search(wanted, action, topic, passes):
    record, wanted = AuditRecord(action=action, topic=topic), AuditFilter(**wanted)
    assert wanted.passes(record) is passes
    assert wanted.may_pass(record.to_line()) or not passes


def test_a_long_listing_is_one_table_or_one_document_and_a_date_includes_its_day(elman):
    records = lines_at(range(T0, T0 + 6000 * 60_000, 60_000))
    elman.config(b"".join(record.to_line() for record in records).decode(), "state/audit.jsonl")
    rows = elman("audit", "list", "--local", expect=0).stdout.splitlines()
    assert [row.split()[0] for row in rows] == ["ID", *(record.id for record in records)]
    listed = elman("audit", "list", "--local", "--json", expect=0)
    assert (
        listed.stdout == json.dumps({"items": [one.to_json() for one in records], "complete": False}) + "\n"
    )

    day = elman("audit", "list", "--local", "--since", "2023-11-15", "--until", "2023-11-15", expect=0)
    assert len(day.stdout.splitlines()) == 1 + 24 * 60
    assert "is not after --since" in elman("audit", "list", "--since", "1h", "--until", "2h", expect=2).stderr
    assert "has no end" in elman("audit", "list", "--follow", "--until", "2h", expect=2).stderr
    assert "is no tenant's name" in elman("audit", "list", "--tenant", "events.acme", expect=2).stderr


def test_following_prints_each_new_line_of_any_node_once_also_across_an_outage(clean_kafka, elman, tmp_path):
    elman.bootstrap, other, out = clean_kafka.bootstrap, elman.another(), tmp_path / "out"

    def exempt(node, pattern):
        node("exempt", "add", pattern, "--for", "1h", "--reason", "x", "-b", clean_kafka.bootstrap, expect=0)

    def printed():
        return [json.loads(line)["topic"] for line in out.read_text().splitlines() if line.startswith("{")]

    exempt(elman, "events.acme.before")
    arguments = "audit", "list", "--follow", "--json", "--tenant", "acme", "-b", clean_kafka.proxy.bootstrap
    with out.open("w") as file:
        streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        follower = subprocess.Popen(elman.command(*arguments), env=elman.environment(arguments), **streams)
    try:
        wait_until(printed)
        exempt(elman, "events.acme.own")
        exempt(other, "events.globex.other")
        wait_until(lambda: len(printed()) == 2)
        clean_kafka.proxy.cut()
        wait_until(lambda: "until Kafka answers again" in out.read_text())
        exempt(other, "events.acme.meanwhile")
        clean_kafka.proxy.restore()
        wait_until(lambda: "no line of other nodes was skipped" in out.read_text())
        assert printed() == ["events.acme.before", "events.acme.own", "events.acme.meanwhile"]
        follower.send_signal(signal.SIGINT)
        assert follower.wait(30) == 0
    finally:
        follower.kill()
        follower.wait()
