"""The audit page's search, a topic's history, and the report."""

import csv
import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.console.lanes import MARKUP
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR

FW, SUFFIX, GONE = "events.acme.Fire", "events.acme.Fire-2", "events.acme.Fir"


@pytest.fixture(scope="module")
def site(start_site):
    site = start_site(lambda witness: witness.create_topics([FW, SUFFIX, GONE], retention=3 * DAY))
    site.elman("exempt", "add", "events.*", "--for", "1h", "--reason", MARKUP, expect=0)
    site.witness.set_retention([FW, SUFFIX], HOUR)
    site.witness.delete_topics(GONE)
    wait_until(lambda: len(site.elman.audit()) == 4)
    return site


def test_a_full_name_lists_that_topic_with_its_exemptions_and_words_search_as_on_topics(tab):
    names = tab.go("audit").page.locator(".timeline .what .name")
    for text, found in (
        (FW, ["events.*", FW]),
        (GONE, ["events.*", GONE]),
        ("fire ACME", [FW, SUFFIX]),
        ("events.acme.Fi", [GONE, FW, SUFFIX]),
        ("*-2", [SUFFIX]),
    ):
        tab.page.get_by_role("searchbox").fill(text)
        tab.press("Search")
        tab.settle()
        assert sorted(names.all_inner_texts()) == found
    tab.go(f"topics/{FW}?tab=history")
    expect(names).to_have_text([FW, "events.*"])


def test_the_report_is_shown_and_saved_in_each_format(tab, browser):
    tab.go("report").page.get_by_label("Tenant").fill("acme")
    tab.press("Make the report")
    expect(tab.column("Topics in the report", "Verdict")).to_have_text(["fail", "fail", "unknown"])
    expect(tab.column("Topics in the report", "Retention").first).to_have_text("3d → 1h")
    tab.page.get_by_text("Details").first.click()
    expect(tab.rows("Topics in the report").first).to_contain_text(MARKUP)

    files = {}
    for label in ("CSV", "JSON", "HTML"):
        with tab.page.expect_download() as saved:
            tab.press(f"Save as {label}")
        assert re.fullmatch(rf"elman-report-acme-[\d-]+\.{label.lower()}", saved.value.suggested_filename)
        files[label] = Path(saved.value.path()).read_text()
    topics = [item["topic"] for item in json.loads(files["JSON"])["items"]]
    assert [row["topic"] for row in csv.DictReader(files["CSV"].splitlines())] == topics == [FW, SUFFIX, GONE]
    with browser.new_page(viewport={"width": 1017, "height": 700}) as page:  # A4 on its side, less margins
        page.set_content(files["HTML"])
        page.emulate_media(media="print")
        expect(page.locator("section").first).to_contain_text(MARKUP)
        assert page.evaluate("document.documentElement.scrollWidth") <= 1017

    tab.excuse("400")
    tab.page.get_by_label("First day").fill("2999-01-01")
    tab.press("Make the report")
    expect(tab.content).to_contain_text("has not begun yet")
