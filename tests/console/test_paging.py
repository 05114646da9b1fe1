"""Paging through records and lists, and coming back to the same place."""

import pytest
from playwright.sync_api import expect

from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY

TRANSACTED, ABORTED, OPEN = "transacted", "aborted", "open"
MANY = [f"events.acme.s{number:03}" for number in range(160)]


def lines(start, end):
    return [f"line {number}" for number in range(start, end)]


def arrange(witness):
    witness.create_topics(MANY, retention=2 * DAY)
    witness.create_topics([TRANSACTED, ABORTED, OPEN], partitions=2)
    for start in range(0, 50, 5):
        witness.produce(TRANSACTED, lines(start, start + 5), partition=1, transaction="commit")
    witness.produce(ABORTED, lines(0, 3))
    witness.produce(ABORTED, lines(3, 53), transaction="abort")


@pytest.fixture(scope="module")
def site(start_site):
    return start_site(arrange)


def shown(tab):
    return tab.page.locator(".records pre")


def test_records_between_markers_are_paged_once_each_and_a_reload_keeps_the_place(tab):
    tab.go(f"topics/{TRANSACTED}?tab=records").page.get_by_label("Partition").fill("1")
    tab.press("Show")
    expect(shown(tab)).to_have_text(lines(30, 50))
    tab.press("Earlier")
    expect(shown(tab)).to_have_text(lines(10, 30))
    expect(shown(tab).first).to_be_in_viewport()

    tab.page.reload()
    expect(shown(tab)).to_have_text(lines(10, 30))
    expect(tab.page.get_by_label("Partition")).to_have_value("1")
    tab.press("Earlier")
    expect(shown(tab)).to_have_text(lines(0, 10))
    expect(tab.page.get_by_role("button", name="Earlier")).to_be_disabled()
    tab.press("Later")
    expect(shown(tab)).to_have_text(lines(10, 30))

    tab.page.get_by_role("link", name="Nodes").click()
    tab.page.go_back()
    expect(shown(tab)).to_have_text(lines(10, 30))


def test_the_newest_records_are_found_behind_an_aborted_transaction(tab):
    expect(shown(tab.go(f"topics/{ABORTED}?tab=records"))).to_have_text(lines(0, 3))


def test_an_open_transaction_is_said_to_hide_the_rest(tab, site):
    site.witness.produce(OPEN, lines(0, 2))
    producer = site.witness.produce(OPEN, lines(2, 4), transaction="open")
    site.witness.produce(OPEN, lines(4, 6))
    expect(shown(tab.go(f"topics/{OPEN}?tab=records"))).to_have_text(lines(0, 2))
    expect(tab.content).to_contain_text("A transaction is open since offset 2.")

    producer.commit_transaction(30)
    wait_until(lambda: tab.refresh() or shown(tab).count() == 6)
    expect(tab.content).not_to_contain_text("A transaction is open")


@pytest.mark.parametrize(
    ("route", "table"), [("topics?q=acme", "Managed topics"), ("kafka-topics?q=acme", "All topics")]
)
def test_a_page_begins_at_its_top_and_outlasts_back_and_reload(tab, route, table):
    names = tab.go(route).column(table, "Topic")
    for start in (50, 100):
        tab.press("Next")
        expect(names).to_have_text(MANY[start : start + 50])
        expect(names.first).to_be_in_viewport()

    names.first.get_by_role("link").click()
    expect(tab.rows("Partitions")).to_have_count(1)
    tab.page.go_back()
    expect(names).to_have_text(MANY[100:150])
    tab.page.reload()
    expect(names).to_have_text(MANY[100:150])
    tab.press("Previous")
    expect(names).to_have_text(MANY[50:100])


def test_a_shared_link_opens_its_page_and_a_damaged_one_the_first(tab, open_tab, site):
    names = tab.go("kafka-topics?q=acme").column("All topics", "Topic")
    for start in (50, 100):
        tab.press("Next")
        expect(names.first).to_have_text(MANY[start])

    colleague = open_tab(site.daemon.url).go(tab.page.url.partition("#/")[2])
    names = colleague.column("All topics", "Topic")
    expect(names).to_have_text(MANY[100:150])
    colleague.press("First page")
    expect(names).to_have_text(MANY[:50])
    colleague.excuse(400)
    colleague.go("kafka-topics?q=acme&page=3&page-cursor=torn")
    expect(names).to_have_text(MANY[:50])
