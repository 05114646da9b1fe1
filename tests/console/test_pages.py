"""What the pages show, to whom, and on what screen. No test here changes anything."""

import re
from datetime import UTC, datetime
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.console import lanes
from tests.console.lanes import COMPACTED, CORRECTED, FINE, LONG, MARKUP, UNCONFIRMED, UNREAD
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY

TABLE = "Managed topics"


@pytest.fixture(scope="module")
def site(start_site):
    site = start_site(lanes.create_all)
    exemption = {"pattern": "events.initech.*", "forMs": DAY, "reason": MARKUP + "r" * 300}
    signed = {"Authorization": f"Bearer {lanes.WRITE_TOKEN}"}
    assert site.daemon.request("POST", "/admin/exemptions", exemption, signed).status == 201
    wait_until(lambda: site.daemon.metric("elman_topics", state="ok") == 3)
    return site


def middle(locator):
    box = locator.bounding_box()
    return pytest.approx(box["x"] + box["width"] / 2, abs=2)


def style(locator, name):
    return locator.evaluate("(node, name) => getComputedStyle(node)[name]", name)


def test_holds_come_first_with_what_would_be_lost(tab):
    expect(tab.verdict).to_contain_text("2 topics need you")
    expect(tab.page).to_have_title(re.compile("^2 topics need you"))
    expect(tab.content.locator("h2").first).to_have_text("Held cuts")
    expect(tab.page.locator(".hold h3")).to_have_text([UNREAD, UNCONFIRMED])
    for words in ("unread records", "14d → 3d", "About 4 records", "siem loses 3 of its 4 unread"):
        expect(tab.hold(UNREAD)).to_contain_text(words)
    for words in ("unlimited → 3d", "About 7 records", "never seen this topic within bounds"):
        expect(tab.hold(UNCONFIRMED)).to_contain_text(words)
    expect(tab.hold(UNREAD)).to_contain_text("Once they catch up it still needs consent, because elman has")
    expect(tab.hold(UNREAD)).to_contain_text(re.compile(r"measured \ds ago"))
    expect(tab.hold(UNCONFIRMED)).to_contain_text(re.compile("At most .* per replica, and maybe nothing"))
    expect(tab.hold(UNCONFIRMED).get_by_role("button")).to_have_text(["Exempt…", "Accept loss…"])
    expect(tab.hold(UNCONFIRMED)).to_be_in_viewport(ratio=1)
    expect(tab.page.locator(".card", has_text="Most lag").locator("li")).to_contain_text([FINE, UNREAD])


def test_the_picture_puts_each_topic_on_the_axis_against_its_bounds(tab):
    picture = tab.page.locator(".picture")

    def part(topic, selector):
        return picture.locator(".line", has_text=topic).locator(selector)

    def tick(label):
        return middle(picture.locator(".axis").get_by_text(label, exact=True))

    expect(picture.locator("h3")).to_have_text(["acme", "globex", "t" * 60])
    expect(picture.locator(".tenant").first.locator(".label")).to_have_text(
        [UNCONFIRMED, FINE, COMPACTED, CORRECTED]
    )
    band = part(FINE, ".band").bounding_box()
    assert (band["x"], band["x"] + band["width"]) == (tick("1d"), tick("7d"))
    assert middle(part(FINE, ".optimal")).expected == tick("3d")
    assert middle(part(CORRECTED, ".mark")).expected == tick("3d")
    assert middle(part(UNCONFIRMED, ".mark")).expected == tick("∞")
    assert tick("7d").expected < middle(part(UNREAD, ".mark")).expected < tick("30d").expected
    assert len({style(part(one, ".shape"), "backgroundColor") for one in (FINE, UNREAD, COMPACTED)}) == 3
    expect(part(UNREAD, ".track")).to_have_accessible_name("held, 14d → 3d; min 1d, optimal 3d, max 7d")

    picture.get_by_role("link", name="globex", exact=True).click()
    expect(tab.column(TABLE, "Topic")).to_have_text([UNREAD])


def test_topics_are_found_by_words_patterns_and_state(tab):
    names, search = tab.go("topics").column(TABLE, "Topic"), tab.page.get_by_label("Search")
    expect(names).to_have_text([UNCONFIRMED, UNREAD, FINE, LONG, CORRECTED, COMPACTED])
    tab.press("Topic")
    expect(names).to_have_text(lanes.MANAGED)
    for text, found in {"FIRE acme": [FINE], "*.d?s": [CORRECTED], "[(\\": [], MARKUP: []}.items():
        search.fill(text)
        expect(names).to_have_text(found)

    search.fill("acme")
    tab.page.get_by_label("State").select_option("held")
    tab.page.reload()
    expect(names).to_have_text([UNCONFIRMED])
    expect(tab.content).to_contain_text("1 of 6 topics")


@pytest.mark.parametrize(
    ("words", "topic"), [("LLING", "billing"), ("b*g", "billing"), ("state elm", "_elman.state")]
)
def test_a_search_goes_on_among_all_topics(tab, words, topic):
    tab.go("topics").page.get_by_label("Search").fill(words)
    tab.page.get_by_role("link", name="Look among all topics").click()
    expect(tab.rows("All topics")).to_have_text([re.compile(f"{topic}.*not managed")])


def test_a_long_name_leaves_the_rule_column_whole(tab):
    tab.page.set_viewport_size({"width": 900, "height": 700})
    lines = "cell => { const r = new Range(); r.selectNodeContents(cell); return r.getClientRects().length }"
    assert {cell.evaluate(lines) for cell in tab.go("topics").column(TABLE, "Rule").all()} == {1}


def test_a_topic_within_bounds_has_the_facts_that_explain_gives(tab, site):
    told = site.elman("explain", FINE, "--json").json
    tab.go(f"topics/{FINE}")
    assert "segment.ms (7d) is above the retention (2d)" in told["notes"][0]
    for words in ("within bounds, so it is left", "Last good2d", told["why"], *told["notes"]):
        expect(tab.content).to_contain_text(words)
    expect(tab.content).to_contain_text(f"Max7d ({told['origins']['max']})")


def test_a_topic_has_its_partitions_groups_configs_and_history(tab, site):
    tab.hold(UNREAD).get_by_role("link").click()
    expect(tab.content).to_contain_text("Min1d (default)Optimal3d (default)Max7d (default)")
    ends = [str(site.witness.watermarks(UNREAD, index)[1]) for index in (0, 1)]
    expect(tab.column("Partitions", "Latest")).to_have_text(ends)
    command = tab.page.get_by_text(f"elman apply --accept-loss {UNREAD}")
    expect(command).to_be_hidden()
    tab.page.get_by_text("On the command line").click()
    expect(command).to_be_visible()

    expect(tab.group("siem")).to_contain_text("4 unread")
    tab.press("Configs")
    expect(tab.rows("Configs").first.locator("td")).to_have_text(
        ["retention.ms", "1209600000 (14d)", "set on the topic"]
    )
    tab.press("History")
    expect(tab.page.locator(".timeline .what")).to_have_text([f"Held{UNREAD}14d → 3d"])


def test_records_are_paged_from_the_end_an_offset_or_a_time(tab, site):
    def shows(start, end):
        expect(tab.page.locator(".records pre")).to_have_text([f"line {one}" for one in range(start, end)])

    tab.go(f"topics/{FINE}?tab=records")
    shows(25, 45)
    tab.press("Earlier")
    shows(5, 25)
    tab.press("Earlier")
    shows(0, 5)
    tab.press("Later")
    shows(5, 25)

    tab.page.get_by_label("Start at").select_option("offset")
    tab.page.get_by_role("spinbutton", name="Offset").fill("42")
    tab.press("Show")
    shows(42, 45)

    at = datetime.fromtimestamp(site.witness.consume(FINE, 0)[30].timestamp()[1] / 1000, UTC)
    tab.page.get_by_label("Start at").select_option("time")
    tab.page.get_by_label("Time, in UTC").fill(f"{at:%Y-%m-%dT%H:%M:%S}".removesuffix(":00"))
    tab.press("Show")
    shows(30, 45)


def test_markup_in_records_groups_and_addresses_stays_text(tab):
    planted = tab.content.locator("img, script")
    tab.go(f"topics/{FINE}?tab=records").page.get_by_label("Partition").fill("1")
    tab.press("Show")
    expect(tab.page.locator(".records pre")).to_have_text(
        [MARKUP, "AP8=base64", "x" * 4096 + "the start of 4.9 KiB", '{"id": 9007199254740993}', "null"]
    )
    expect(tab.page.locator(".records header").first.locator("bdi")).to_have_text([MARKUP] * 3)
    expect(planted).to_have_count(0)

    expect(tab.page.locator(".groups .label")).to_have_text([MARKUP])
    expect(planted).to_have_count(0)

    tab.excuse(400, 404)
    for route in ("", "exemptions", "audit", f"topics?tenant={quote(MARKUP)}", f"nodes/{quote(MARKUP)}"):
        expect(tab.go(route).content).to_contain_text(MARKUP)
        expect(planted).to_have_count(0)


def test_the_audit_timeline_is_newest_first_and_can_be_filtered(tab, site):
    lines = tab.go("audit").page.locator(".timeline li")
    times = {line["id"]: line["atMs"] for line in site.elman.audit() + site.elman.audit(action="start")}
    expect(lines).to_have_count(5)
    shown = [times[re.search(r"· id (\w+)", text)[1]] for text in lines.all_inner_texts()]
    assert shown == sorted(times.values(), reverse=True)

    tab.page.get_by_label("Action").select_option("correct")
    expect(lines).to_have_text([re.compile(f"Corrected{CORRECTED}1h → 3d.*below min")])
    tab.page.get_by_role("searchbox").fill("globex")
    tab.press("Search")
    expect(tab.content).to_contain_text("No line matches.")


def test_the_nodes_page_shows_the_leader_its_lease_and_its_settings(tab, site, kafka):
    tab.go("nodes")
    expect(tab.column("Nodes", "Role")).to_have_text(["leader"])
    expect(tab.column("Leases", "Holder")).to_have_text([site.daemon.id])
    expect(tab.column("Brokers", "Address")).to_have_text([kafka.bootstrap])

    tab.rows("Nodes").get_by_role("link").click()
    expect(tab.rows("Settings").filter(has_text="bootstrap_servers")).to_contain_text(kafka.bootstrap)
    assert lanes.WRITE_TOKEN not in tab.page.content()


def test_an_address_that_names_nothing_says_so(tab):
    tab.excuse(400, 404)
    expect(tab.go("topics/a%20b").content.locator(".notice")).to_contain_text(
        "should be a name of ASCII letters"
    )
    expect(tab.go("nodes/gone").content.locator(".notice")).to_contain_text("'gone'; it may have stopped.")
    expect(tab.go("nowhere").content).to_contain_text("There is no such page.")
    expect(tab.go("topics/events.acme.firewal").content.locator(".notice")).to_contain_text(FINE)


def test_the_keyboard_gets_from_the_overview_to_a_topics_records(tab):
    keys, focused = tab.page.keyboard, tab.page.locator(":focus")

    def tab_to(text):
        for _ in range(12):
            keys.press("Tab")
            if focused.all_inner_texts() == [text]:
                break
        expect(focused).to_have_text(text)
        assert style(focused, "outlineStyle") == "solid"

    tab_to("Skip to the content")
    keys.press("Enter")
    tab_to("Accept loss…")
    keys.press("Enter")
    expect(focused).to_have_text("Cancel")
    keys.press("Escape")
    expect(focused).to_have_text("Accept loss…")

    keys.press("/")
    expect(tab.page.get_by_label("Search")).to_be_focused()
    keys.type("fire")
    tab_to(FINE)
    keys.press("Enter")
    expect(tab.rows("Partitions")).to_have_count(2)
    tab_to("Records")
    keys.press("Space")
    expect(tab.page.locator(".records li")).to_have_count(20)
    expect(focused).to_have_text("Records")


def test_no_page_scrolls_sideways_on_any_screen(tab, site):
    def overhangs():
        for width in (320, 768, 980):
            tab.page.set_viewport_size({"width": width, "height": 700})
            yield tab.overhang()

    routes = [
        "",
        "topics",
        "kafka-topics",
        "exemptions",
        "audit",
        "report?tenant=acme",
        "nodes",
        f"nodes/{site.daemon.id}",
    ]
    routes += [f"topics?tenant={'t' * 60}", f"topics/{LONG}?tab=configs", f"topics/{UNREAD}"]
    for route in [*routes, f"topics/{FINE}?tab=records"]:
        tab.go(route)
        assert (route, *overhangs()) == (route, 0, 0, 0)
    tab.page.get_by_label("Partition").fill("1")
    tab.press("Show")
    tab.settle()
    assert list(overhangs()) == [0, 0, 0]


def test_the_browser_picks_light_or_dark(tab):
    def brightness(name):
        return sum(map(int, re.findall(r"\d+", style(tab.page.locator("body"), name)))) / 3

    assert brightness("color") < 60 < 220 < brightness("backgroundColor")
    tab.page.emulate_media(color_scheme="dark")
    assert brightness("backgroundColor") < 60 < 220 < brightness("color")


def test_the_browser_is_told_to_refuse_markup_and_inline_scripts(open_tab, site):
    tab = open_tab(site.daemon.url).settle()
    policy = tab.requests[0].response().headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert not re.search(r"unsafe|\*|:", policy)

    with tab.page.expect_console_message(lambda message: message.text.startswith("violates")):
        tab.page.evaluate("try { document.body.innerHTML = '<b>bold</b>' } catch {}")
    expect(tab.verdict).to_be_visible()
    assert "violates require-trusted-types-for" in tab.faults()
    tab.complaints.clear()
