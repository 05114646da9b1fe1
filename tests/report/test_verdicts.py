"""Days of history on the in-memory cluster, and what the report says of them."""

import json
import random

import pytest

from elman.audit.record import AuditRecord
from elman.clock import now_ms
from elman.cluster.model import Record
from elman.report import summary
from elman.topics.change.exempt import add_exemptions, remove_exemption
from elman.workspace.write import finish_writing
from tests.report.rigs import INTERVAL, MIDNIGHT, site_fixture  # noqa: F401
from tests.rigs.witness import DAY, HOUR
from tests.stories.desk import OFFLINE
from tests.topics.rigs import change

FW, DNS = "events.acme.fw", "events.acme.dns"

AGES = range(30 * HOUR, 0, -HOUR)


def about(ms):
    return pytest.approx(ms, abs=5000)


def retentions(item):
    return [str(span.retention_ms) for span in item.timeline]


async def shipped(site, action):
    records = (await site.kafka.read_records("_elman.audit", 0, 0, 10_000)).records
    return [line for line in (json.loads(one.value) for one in records) if line["action"] == action]


async def exempt(site, pattern, for_ms, reason="a replay"):
    await add_exemptions(laptop := site.desk.node("laptop"), [pattern], for_ms, reason)
    await finish_writing(laptop)


async def test_untouched_topics_pass_on_one_summary_a_day_for_each_tenant_across_a_change_of_leader(site):
    await site.kafka.topic(FW, 3 * DAY, ages=[2 * DAY, 0])
    await site.kafka.topic("others.globex", 5 * DAY)
    await site.start().run(30 * HOUR)
    await site.stop()
    await site.start().run(20 * HOUR)
    lines = await shipped(site, "summary")
    assert [(line["tenant"], line["atMs"] // DAY - MIDNIGHT // DAY) for line in lines] == [
        ("acme", 1), ("globex", 1), ("acme", 2), ("globex", 2),
    ]  # fmt: skip

    report = await site.report()
    assert (report.verdict, report.unwatched, report.summary) == (
        "pass",
        [],
        {"pass": 2, "unknown": 0, "fail": 0},
    )
    (span,) = report.items[0].timeline
    assert (span.from_ms, span.to_ms, str(span.max_ms)) == (report.from_ms, report.to_ms, "7d")
    assert 2.9 * DAY < report.items[0].oldest_record_age_ms <= 3 * DAY
    assert (report.items[1].oldest_record_age_ms, report.items[1].lost_unread) == (None, 0)
    assert list(await site.items(tenant="globex")) == ["others.globex"]

    default = await site.report(None)
    assert (default.to_ms - default.from_ms, default.verdict) == (30 * DAY, "unknown")
    assert [(gap.from_ms, gap.to_ms) for gap in default.unwatched] == [
        (default.from_ms, about(MIDNIGHT + HOUR / 2))
    ]


async def test_a_time_that_no_node_watched_is_listed_and_nothing_passes_over_it(site):
    await site.kafka.topic(FW, 3 * DAY)
    await site.start().run(4 * HOUR)
    stopped_at = now_ms() - INTERVAL  # killed
    site.wait(3 * DAY)
    assert (await site.report()).unwatched[0].from_ms == about(stopped_at)
    await site.kafka.topic(DNS, 3 * DAY)
    back_at = now_ms()
    await site.start().run(4 * HOUR)

    report = await site.report()
    assert [(gap.from_ms, gap.to_ms) for gap in report.unwatched] == [(about(stopped_at), about(back_at))]
    assert [(item.verdict, item.own_reasons) for item in report.items if item.topic == FW] == [
        ("unknown", [])
    ]
    assert (await site.items(to_ms=stopped_at - HOUR))[FW].verdict == "pass"
    assert (await site.report(back_at + HOUR)).verdict == "pass"


async def test_an_exempt_topics_every_value_is_there_with_who_and_why(site):
    await site.kafka.topic(FW, 6 * DAY, ages=[0])
    await site.kafka.topic(DNS, 3 * DAY)
    await exempt(site, "*.fw", 30 * DAY)
    await exempt(site, "*.globex.*", 30 * DAY)
    await site.start().run(20 * HOUR)
    for ms, lasting in ((60 * DAY, 6 * HOUR), (23 * HOUR, HOUR), (2 * DAY, 2 * HOUR)):
        await site.kafka.set(FW, ms)
        await site.run(lasting, expire=False)
    await remove_exemption(site.node.workspace, "*.fw")
    removed_at = now_ms()
    await site.run(HOUR)

    items = await site.items()
    item = items[FW]
    assert retentions(item) == ["6d", "60d", "23h", "2d"]
    assert (item.above_max_ms, item.below_min_ms) == (about(6 * HOUR), about(HOUR))
    assert (item.verdict, item.kept_minimum, item.within_maximum) == ("fail", "fail", "pass")
    assert [(one.what, one.by, one.why, one.until_ms) for one in item.exemptions] == [
        ("*.fw", "alice@laptop", "a replay", about(removed_at))
    ]
    assert (items[DNS].verdict, items[DNS].exemptions) == ("pass", [])
    before = (await site.items(to_ms=MIDNIGHT + DAY))[FW]
    assert (before.verdict, retentions(before)) == ("pass", ["6d", "60d"])
    assert (await site.items(removed_at + 1000))[FW].exemptions == []


async def test_a_cut_fails_although_it_was_undone_and_a_new_topic_or_a_raised_minimum_does_not(site):
    await site.kafka.topic(FW, 3 * DAY)
    await site.kafka.topic(DNS, 3 * DAY)
    await site.start().run(2 * HOUR)
    await site.kafka.set(FW, HOUR)
    new = await site.kafka.topic("others.acme", 12 * HOUR)
    await site.run(2 * HOUR)
    await site.stop()
    await site.start("[kafka]\nretention.ms_min=4d\nretention.ms_optimal=5d").run(2 * HOUR)

    items = await site.items()
    assert {topic: item.verdict for topic, item in items.items()} == {FW: "fail", DNS: "pass", new: "pass"}
    assert [(str(span.min_ms), str(span.retention_ms)) for span in items[DNS].timeline] == [
        ("1d", "3d"), ("4d", "3d"), ("4d", "5d"),
    ]  # fmt: skip
    assert retentions(items[new]) == ["12h", "3d", "3d", "5d"]
    assert new not in await site.items(to_ms=MIDNIGHT + 2 * HOUR)


async def test_a_hold_from_before_the_period_records_that_outlive_the_maximum_and_a_loss(site):
    await site.kafka.topic(FW, -1, ages=[6 * DAY, 0])
    await site.kafka.topic(DNS, 3 * DAY, ages=[60 * HOUR, 60 * HOUR, 0])
    site.kafka.commit_offsets("siem", DNS, {0: 0})
    await site.start().run(30 * HOUR)
    items = await site.items()
    held = items[FW]
    assert (held.kept_minimum, held.within_maximum, held.oldest_record_age_ms) == (
        "pass",
        "fail",
        about(7.25 * DAY),
    )
    assert [(hold.what, hold.why) for hold in held.holds] == [
        ("unlimited -> 3d", "because nobody has confirmed it; it would expire about 1 record")
    ]
    assert (await site.items(to_ms=MIDNIGHT + 20 * HOUR))[FW].verdict == "pass"
    assert (items[DNS].lost_unread, items[DNS].losses[0].what) == (2, "2 records")
    await site.run(DAY)
    assert (await site.items(now_ms() - HOUR))[FW].holds == held.holds
    assert (await site.items(MIDNIGHT + 40 * HOUR, MIDNIGHT + 41 * HOUR))[FW].verdict == "fail"


async def test_an_extension_is_listed_with_its_group(site):
    await site.kafka.topic(FW, 3 * DAY, ages=[50 * HOUR, 0])
    site.kafka.commit_offsets("siem", FW, {0: 0})
    await site.start("[extend]\nenabled=yes").run(8 * HOUR)
    for from_ms in (MIDNIGHT + HOUR, now_ms() - HOUR):
        (adjustment,) = (await site.items(from_ms))[FW].adjustments
        assert (adjustment.what, adjustment.why) == ("3d -> 7d", "because siem is behind")


async def other_clients_deletion(site):
    await site.kafka.delete_records(FW, {0: 15})  # The oldest that stays is 17 hours old.


async def size_limit(site):
    await change(site.node.workspace, FW, {"retention.bytes": "1"}, accept_loss=True)


async def compaction(site):
    await site.kafka.set(FW, "compact,delete", "cleanup.policy")


async def deletion(site):
    site.kafka.delete_topic(FW)


async def made_again(site):
    site.kafka.delete_topic(FW)
    await site.kafka.topic(FW, 3 * DAY)


async def offline(site):
    site.kafka.unusable[FW] = OFFLINE
    await site.run(4 * HOUR)
    site.kafka.unusable.clear()


async def excluded(site):
    await site.stop()
    site.start(f"exclude={FW}")


async def line_that_never_arrives(site):
    await site.kafka.set(FW, 5 * DAY)
    site.kafka.unusable["_elman.audit"] = OFFLINE
    await site.run()
    site.kafka.unusable.clear()
    site.start()


@pytest.mark.parametrize(
    ("event", "verdict", "reason"),
    [
        (other_clients_deletion, "fail", "Records were gone before they had reached the minimum age"),
        (size_limit, "fail", "retention.bytes had no room for the minimum"),
        (compaction, "unknown", "compaction may have removed records"),
        (deletion, "unknown", "It was found deleted"),
        (made_again, "unknown", "It was found deleted"),
        (offline, "unknown", "The age of its records was not measured"),
        (excluded, "unknown", "elman did not manage it"),
        (line_that_never_arrives, "unknown", "Audit lines are missing"),
    ],
)
async def test_what_the_retention_alone_does_not_show_keeps_a_topic_from_passing(
    site, event, verdict, reason
):
    await site.kafka.topic(FW, 3 * DAY)
    await site.kafka.topic(DNS, 3 * DAY)
    await site.start().run(25 * HOUR)
    await site.kafka.append_records(FW, 0, [Record(b"k", b"v" * 100, now_ms() - age) for age in AGES])
    await site.run(2 * HOUR)
    await event(site)
    for lasting in (3 * HOUR, DAY):  # before the day's summary, and after it
        await site.run(lasting, expire=False)
        items = await site.items()
        assert (items[FW].verdict, items[DNS].verdict) == (verdict, "pass"), items[DNS].reasons
        assert reason in " ".join(items[FW].reasons)


async def test_nothing_passes_without_a_look_at_the_ages_or_without_the_whole_history(site):
    await site.kafka.topic(FW, 3 * DAY)
    await site.start("[watch]\nenabled=no").run(3 * HOUR)
    item = (await site.items())[FW]
    assert (item.kept_minimum, item.within_maximum, item.lost_unread) == ("pass", "unknown", None)
    site.kafka.unusable["_elman.audit"] = OFFLINE
    report = await site.report()
    assert (report.complete, report.items[0].kept_minimum) == (False, "unknown")


async def test_a_large_tenant_has_several_lines_and_a_missing_or_damaged_one_is_no_evidence(
    site, monkeypatch
):
    monkeypatch.setattr(summary, "MAX_TOPICS_BYTES", 100)
    for number in range(7):
        await site.kafka.topic(f"events.acme.s{number}", 3 * DAY)
    await site.start().run(25 * HOUR)
    assert [line["note"][-12:] for line in await shipped(site, "summary")] == [
        f"Part {n} of 3." for n in (1, 2, 3)
    ]
    assert (await site.report()).summary["pass"] == 7

    start, _, *other_parts = (await site.kafka.read_records("_elman.audit", 0, 0, 10)).records
    await site.kafka.delete_records("_elman.audit", {0: 4})
    await site.kafka.append_records("_elman.audit", 0, [start, *other_parts])
    damaged = {"id": "1", "atMs": now_ms(), "action": "summary", "summary": {"fromMs": "x"}}
    await site.kafka.append_records("_elman.audit", 0, [Record(None, json.dumps(damaged).encode())])
    report = await site.report()
    assert (report.summary, report.warnings) == (
        {"pass": 4, "unknown": 3, "fail": 0},
        ["1 audit line could not be understood."],
    )


@pytest.mark.parametrize("seed", range(4))
async def test_any_period_passes_exactly_if_it_was_watched_and_never_below_the_minimum(site, seed):
    chance, bad, gaps = random.Random(seed), [], []
    await site.kafka.topic(FW, 3 * DAY)
    await exempt(site, FW, 300 * DAY)
    await site.start().run(HOUR)
    for _ in range(12):
        if chance.random() < 0.15:
            gaps.append((now_ms() - INTERVAL, now_ms() + 5 * HOUR))
            site.wait(5 * HOUR)
            site.start()
        ms, start = chance.choice((HOUR, 2 * DAY, 3 * DAY, 5 * DAY, 60 * DAY, -1)), now_ms()
        await site.kafka.set(FW, ms)
        await site.run(chance.randrange(1, 9) * HOUR)
        bad += [(start, now_ms())] if ms == HOUR else []
    for _ in range(15):
        start = chance.randrange(MIDNIGHT + HOUR, now_ms() - 2 * HOUR) // HOUR * HOUR + 5 * 60_000
        end = min(start + chance.randrange(1, 30) * HOUR, now_ms() - HOUR)
        is_bad, is_blind = (any(a < end and b > start for a, b in periods) for periods in (bad, gaps))
        expected = "fail" if is_bad else "unknown" if is_blind else "pass"
        assert (await site.items(start, end))[FW].kept_minimum == expected


async def test_a_correction_by_a_release_that_records_no_changes_does_not_condemn_the_time_before_it(site):
    await site.kafka.topic(FW, 3 * DAY)
    await site.start().run(4 * HOUR)
    await site.stop()
    site.wait(2 * HOUR)
    values = {"before": {"retention.ms": str(HOUR)}, "after": {"retention.ms": str(3 * DAY)}}
    line = AuditRecord(action="correct", topic=FW, outcome="applied", **values)
    await site.kafka.append_records("_elman.audit", 0, [Record(None, line.to_line())])
    site.wait(2 * HOUR)
    await site.start().run(HOUR)
    item = (await site.items())[FW]
    assert (item.verdict, item.below_min_ms, item.changes[0].what) == ("unknown", 0, "1h -> 3d")


async def test_a_topic_that_was_seen_to_be_new_needs_no_evidence_from_before(site):
    await site.start().run()
    await site.kafka.topic(FW, 3 * DAY)
    await site.run(HOUR)
    report = await site.report(None)
    assert (report.verdict, len(report.unwatched)) == ("pass", 1)


async def test_a_lost_audit_topic_turns_no_failure_into_a_pass_and_is_filled_again(site):
    await site.kafka.topic(FW, 3 * DAY)
    await site.start().run(2 * HOUR)
    await site.kafka.set(FW, HOUR)
    await site.run(2 * HOUR)
    site.kafka.delete_topic("_elman.audit")
    assert (await site.items())[FW].verdict == "unknown"
    await site.run()
    assert (await site.items())[FW].verdict == "fail"
    site.kafka.delete_topic("_elman.audit")
    await site.start().run(DAY)  # This node has none of the lines.
    assert (await site.items())[FW].verdict == "unknown"


@pytest.mark.parametrize("event", [deletion, made_again])
async def test_deleting_a_topic_changes_no_verdict_on_the_time_before(site, event):
    await site.kafka.topic(FW, 3 * DAY, ages=[30 * DAY])
    await site.start().run(2 * HOUR, expire=False)
    await site.kafka.set(FW, HOUR)
    await site.run(2 * HOUR, expire=False)
    until = now_ms() - INTERVAL
    before = (await site.items(to_ms=until))[FW]
    assert (before.kept_minimum, before.within_maximum) == ("fail", "fail")
    await event(site)
    for lasting in (HOUR, DAY):
        await site.run(lasting)
        after = (await site.items(to_ms=until))[FW]
        assert (after.timeline, after.reasons[0], after.within_maximum) == (
            before.timeline,
            before.reasons[0],
            "fail",
        )


async def test_what_happens_while_nobody_watches_is_blamed_on_no_other_time(site):
    await site.kafka.topic(FW, 3 * DAY, ages=[30 * DAY])
    await site.kafka.topic(DNS, 3 * DAY)
    await site.start().run(3 * HOUR, expire=False)
    await site.stop()
    stopped_at = now_ms() - INTERVAL
    site.wait(5 * DAY)
    await site.kafka.append_records(DNS, 0, [Record(b"k", b"v", now_ms() - 30 * DAY)])
    new = await site.kafka.topic("others.acme", 3 * DAY)
    assert (await site.items(to_ms=stopped_at - HOUR))[DNS].verdict == "pass"
    await site.start().run(2 * HOUR)
    assert {topic: one.verdict for topic, one in (await site.items(to_ms=stopped_at - HOUR)).items()} == {
        FW: "fail",
        DNS: "pass",
    }
    in_the_gap = await site.items(stopped_at + DAY, stopped_at + 2 * DAY)
    assert {topic: one.verdict for topic, one in in_the_gap.items()} == dict.fromkeys(
        (FW, DNS, new), "unknown"
    )


async def test_a_cut_that_only_a_command_saw_fails_and_so_does_a_new_topic_that_stays_too_short(site):
    await site.kafka.topic(FW, 3 * DAY)
    site.wait(HOUR)
    await site.desk.apply()
    await site.kafka.set(FW, HOUR)
    await site.desk.apply()
    await exempt(site, DNS, DAY)
    await site.start().run()
    await site.kafka.topic(DNS, 6 * HOUR)
    await site.run(2 * HOUR)
    assert {topic: item.kept_minimum for topic, item in (await site.items()).items()} == {
        FW: "fail",
        DNS: "fail",
    }
