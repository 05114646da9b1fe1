"""An adjusted topic on the overview, in the list of topics, on its own page and in the audit log."""

from playwright.sync_api import expect

from tests.adjust.rigs import EXTEND, leading, old_lane
from tests.console.lanes import MARKUP
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY

TOPIC = "received.acme.fw"


def test_an_extended_topic_shows_its_baseline_its_cause_and_its_end_until_it_is_restored(
    clean_kafka, elman, open_tab
):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    old_lane(witness, TOPIC, 1)
    witness.create_topic("received.acme.fine", retention=3 * DAY)
    witness.commit(MARKUP, TOPIC, {0: 0})
    daemon = leading(elman, EXTEND + "max=14d")
    wait_until(lambda: elman.audit(action="adjust"))
    daemon.wait_sweeps(14)
    assert elman.audit(action="risk") == []
    tab = open_tab(daemon.url).settle()
    page = tab.page
    expect(page.get_by_text("1 topic is adjusted", exact=True)).to_be_visible()
    expect(page.get_by_text("1 topic has its retention within bounds. 1 other is adjusted")).to_be_visible()
    (row,) = tab.rows("Adjusted topics").all_text_contents()
    assert (
        row == f"{TOPIC}extended to 14d3d{MARKUP} fell behindwhen no consumer group is more than 15m behind"
    )
    assert page.locator(".planted").count() == 0
    tab.go("topics?state=adjusted")
    expect(tab.rows("Managed topics")).to_contain_text(["extended from 3d"])
    tab.go(f"topics/{TOPIC}?tab=history")
    for text in ("Baseline", "when no consumer group is more than 15m behind", "a consumer is behind"):
        expect(page.get_by_text(text).first).to_be_visible()
    witness.commit(MARKUP, TOPIC, {0: 100})
    expect(page.get_by_text("Nothing needs you")).to_be_visible(timeout=60_000)
    expect(page.get_by_text("Baseline", exact=True)).to_have_count(0)
