import csv
import io
import re
from datetime import UTC, datetime
from html.parser import HTMLParser

import pytest

from elman.report.as_csv import as_csv
from elman.report.as_html import as_html
from elman.topics.change.exempt import add_exemptions
from tests.report.rigs import site_fixture  # noqa: F401
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import QUICK, lane, started

HOSTILE = '=cmd|calc;@SUM(1),"+1\r\n-2 </td><script>alert(1)</script><img src=x> \u202e\ud800 žluť'


@pytest.fixture
async def report(site):
    await site.kafka.topic("-rule.topic", 3 * DAY)
    await site.start("[rule:odd]\ntopics=-rule.*").run(HOUR)
    await add_exemptions(site.node.workspace, ["*"], DAY, HOSTILE, principal=HOSTILE)
    await site.run(HOUR)
    return await site.report()


async def test_no_cell_can_become_a_formula_whatever_the_separator(report):
    text = as_csv(report)
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["topic"], row["verdict"], row["below_min_ms"]) == ("'-rule.topic", "pass", "0")
    assert "<script>alert(1)" in row["exemptions"]
    assert not [cell for cell in re.split(r"[;,\t\n]", text) if cell.lstrip(' "')[:1] in tuple("=+-@")]
    text.encode()


async def test_the_page_keeps_users_text_as_text_and_needs_nothing_else(report):
    tags, texts = [], []

    class Parser(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append((tag, dict(attributes)))

        def handle_data(self, data):
            texts.append(data)

    Parser().feed(page := as_html(report))
    assert not {"script", "img", "link", "iframe"} & {tag for tag, _ in tags}
    assert {attributes.get("href", "#")[0] for _, attributes in tags} == {"#"}
    assert any("<script>alert(1)</script>" in text and "žluť" in text for text in texts)
    assert (page.isascii(), "url(" in page, "@media print" in page) == (True, False, True)


def test_an_auditor_on_another_host_gets_what_a_daemon_saw_on_a_real_broker(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    elman.timings["PAUSE_MARGIN_S"] = 8
    good = lane(witness, "events.acme.good", 3 * DAY, [2 * DAY, 0])
    cut = lane(witness, "events.acme.cut", 3 * DAY, [0])
    purged = lane(witness, "events.acme.purged", 3 * DAY, [2 * HOUR, 0])
    overdue = witness.create_topic("events.acme.overdue", {"segment.ms": 30 * DAY}, retention=3 * DAY)
    witness.produce(overdue, ages=[10 * DAY, 0])
    witness.create_topic("others.globex", retention=3 * DAY)
    daemon, laptop = started(elman), elman.another()
    wait_until(lambda: daemon.metric("elman_last_watch_timestamp_seconds"))
    since = datetime.now(UTC).isoformat()

    def report(*arguments, **how):
        return laptop("report", "--tenant", "acme", "--from", since, *arguments, **how)

    def verdicts():
        return {
            item["topic"]: (item["keptMinimum"], item["withinMaximum"])
            for item in report("--json").json["items"]
        }

    witness.set_retention(cut, HOUR, wait=False)
    witness.delete_records(purged, {0: 1})
    expected = {
        good: ("pass", "pass"),
        cut: ("fail", "pass"),
        purged: ("fail", "pass"),
        overdue: ("pass", "fail"),
    }
    wait_until(lambda: verdicts() == expected)
    assert (witness.retention(cut), witness.watermarks(purged), witness.watermarks(overdue)) == (
        3 * DAY,
        (1, 2),
        (0, 2),
    )
    table = report("--check", expect=3).stdout
    assert re.search(rf"fail +{cut} +1d\.\.7d +3d -> 1h -> 3d ", table)
    assert re.search(rf"pass +{good} +1d\.\.7d +3d +- +- +- +2d +0\n", table)
    assert "Of 4 topics, 3 failed, 1 passed." in table
    assert len(list(csv.DictReader(io.StringIO(report("--csv", expect=0).stdout)))) == 4
    assert report("--html", expect=0).stdout.startswith("<!doctype html>")
    laptop("report", "--tenant", "globex", "--from", since, "--check", expect=0)

    daemon.stop()
    wait_until(lambda: report("--json").json["unwatched"])
    # A new policy ends the day, so that what follows rests on summaries.
    elman.start("-c", elman.config("[kafka]\nretention.ms_max=8d"), interval=QUICK)
    wait_until(lambda: len(elman.audit(action="summary")) == 2)
    unknown = {
        topic: tuple("unknown" if one == "pass" else one for one in pair) for topic, pair in expected.items()
    }
    wait_until(lambda: verdicts() == unknown)
    assert "No node watched\n  " in report().stdout


def test_bad_usage_is_named_and_without_kafka_nothing_passes(elman):
    assert "choose one of" in elman("report", "--csv", "--json", expect=2).stderr
    assert (
        "does not end after it"
        in elman("report", "--from", "2020-02-01", "--to", "2020-01-01", expect=2).stderr
    )
    assert "has not begun yet" in elman("report", "--from", "2999-01-01", expect=2).stderr
    alone = elman("report", "--json", expect=1)
    assert (alone.json["complete"], alone.json["verdict"]) == (False, "unknown")
    assert "Kafka could not be read" in alone.stderr
