import pytest
from playwright.sync_api import expect

from tests.console.crowd import HELD, TOPICS


@pytest.mark.slow
def test_ten_thousand_topics_are_all_searched_and_few_are_drawn(crowd, open_tab):
    tab = open_tab(crowd.wait_ready().url)
    elements, names = tab.page.locator("*"), tab.column("Managed topics", "Topic")

    expect(tab.verdict).to_contain_text("6 topics need you")
    expect(tab.page.locator(".hold")).to_have_count(4)
    expect(tab.page.locator(".picture .label")).to_contain_text(["All 10,000", "tenant199", "tenant000"])
    assert elements.count() < 2000
    tab.page.get_by_role("link", name="See all 6 topics").click()
    expect(names).to_have_text(HELD)

    tab.page.get_by_label("State").select_option("")
    expect(names).to_have_text(HELD + TOPICS[:44])
    tab.press("Next")
    expect(names).to_have_text(TOPICS[44:94])
    expect(tab.content).to_contain_text("51\N{EN DASH}100 of 10,000 topics")
    assert elements.count() < 2000

    tab.page.get_by_label("Search").fill("*.stream07")
    expect(tab.content).to_contain_text("200 of 10,000 topics")
    expect(names).to_have_text(TOPICS[7::50][:50])
    tab.page.get_by_label("Search").fill("tenant187 stream33")
    expect(names).to_have_text(["events.tenant187.stream33"])

    tab.page.set_viewport_size({"width": 320, "height": 700})
    assert tab.go("").overhang() == 0
