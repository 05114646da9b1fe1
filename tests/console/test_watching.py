"""Risks, the verdict that counts them, the disks and the groups' places in a log."""

import re

import pytest
from playwright.sync_api import expect

from elman.clock import now_ms
from tests.console.risky import FLOOD, HELD, KEYED, STRANGE_GROUP, UNMANAGED, VPN
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR

_ALARMING_ELEMENTS = """() => {
  const colourOf = (name) => {
    document.body.style.caretColor = `var(${name})`;
    return getComputedStyle(document.body).caretColor;
  };
  const alarms = ["--failed", "--held"].map(colourOf);
  const isAlarming = (style) => alarms.includes(style.color) || alarms.includes(style.backgroundColor);
  return [...document.querySelectorAll("main *")].filter((node) => isAlarming(getComputedStyle(node))).length;
}"""


@pytest.fixture
def tab(open_tab, risky):
    return open_tab(risky.url, permissions=["clipboard-read", "clipboard-write"]).settle()


def edges(locator):
    box = locator.bounding_box()
    return box["x"], box["x"] + box["width"]


def overhangs(tab):
    for width in (320, 768, 980):
        tab.page.set_viewport_size({"width": width, "height": 700})
        yield tab.overhang()


def test_risks_come_first_each_with_a_command_to_copy_and_a_link(tab):
    risks = tab.page.locator(".card", has=tab.page.get_by_role("heading", name="Risks")).locator("li")
    expect(tab.verdict.get_by_role("status")).to_have_text("4 risks and 1 topic need you")
    expect(tab.verdict).to_contain_text("Records were deleted before they were read.")
    expect(risks.locator(".badge")).to_have_text(["disk filling", *["unread expiring"] * 2, "unread lost"])
    expect(tab.hold(HELD)).to_contain_text("Waiting is not safe")
    expect(tab.page.locator(".card", has_text="Most lag")).to_contain_text("parsec, 15 lost")
    expect(tab.page.locator(".ranking li", has_text=UNMANAGED).first).to_contain_text("not managed")

    strange = risks.filter(has_text=STRANGE_GROUP)
    strange.get_by_role("button", name="Copy").click()
    expect(tab.toast).to_have_text("The command is copied.")
    assert tab.page.evaluate("navigator.clipboard.readText()").startswith(f"elman topic config set {HELD} ")
    assert list(overhangs(tab)) == [0, 0, 0]

    strange.get_by_role("link").click()
    expect(tab.page.locator(".own-risks .badge")).to_have_text(["unread expiring", "overdue"])
    expect(tab.group(STRANGE_GROUP).locator(".cut")).to_have_count(2)
    expect(tab.content.locator("img, script")).to_have_count(0)

    lines = tab.go("audit").page.locator(".timeline li")
    expect(lines.filter(has_text="disk filling")).to_contain_text("Warning beganbroker 0")
    tab.page.get_by_label("Action").select_option(label="Unread records lost")
    expect(lines).to_have_text([re.compile(f"parsec lost 15 unread records in {VPN}")])


def test_the_verdict_is_green_only_when_no_risk_is_known_or_could_be_hidden(open_tab, risky):
    plan, cluster, found = (risky.get(f"/admin/{path}").json for path in ("plan", "cluster", "risks"))
    fine = [item for item in plan["items"] if item["state"] == "ok"]
    plan |= {"items": fine, "total": len(fine), "summary": plan["summary"] | {"held": 0}}
    (lost,) = (risk for risk in found["items"] if risk["risk"] == "unread_lost")
    answers, waiting = {}, []

    def answer_instead(tab):
        for path in answers:
            tab.page.route(f"**/admin/{path}*", lambda route, _, path=path: route.fulfill(**answers[path]))
        tab.page.route("**/admin/risks*", lambda route: waiting.append(route), times=1)

    def arrange(*risks, warning=0, unseen=(), age=0, drift=0, dry_run=False):
        counts = {"warning": warning, "notice": sum(risk["level"] == "notice" for risk in risks)}
        page = {"items": risks, "summary": counts, "total": sum(counts.values()), "warnings": unseen}
        answers["risks"] = {"json": found | page | {"measuredAtMs": now_ms() - age}}
        summary = plan["summary"] | {"drift": drift}
        answers["plan"] = {"json": plan | {"sweptAtMs": now_ms(), "summary": summary}}
        answers["cluster"] = {"json": cluster | {"dryRun": dry_run}}

    def says(title, tone, detail):
        tab.refresh()
        expect(tab.verdict.get_by_role("status")).to_have_text(title)
        expect(tab.verdict).to_have_class(re.compile(tone))
        expect(tab.verdict).to_contain_text(detail)

    arrange()
    tab = open_tab(risky.url, before=answer_instead)
    says("Looking for risks…", "idle", "Risks are not known yet.")
    waiting[0].fulfill(**answers["risks"])
    says("Nothing needs you", "good", "elman finds no risk in the managed topics")
    expect(tab.settle().content).to_contain_text("Unread records lost")
    assert tab.page.evaluate(_ALARMING_ELEMENTS) == 0

    arrange(lost | {"level": "notice"})
    says("1 notice, no warning", "info", "Records were deleted before they were read.")
    arrange(unseen=["The disks cannot be seen"])
    says("elman cannot see everything", "warn", "The disks cannot be seen")
    arrange(age=HOUR)
    says("Risks are unknown", "warn", "The last look for risks was 1h ago")
    arrange(drift=1, unseen=["The disks cannot be seen"])
    says("Correcting 1 topic", "busy", "no risk in what it can see")
    arrange(lost, warning=1, drift=1, dry_run=True)
    says("1 risk needs you", "bad", "dry run")
    assert tab.page.evaluate(_ALARMING_ELEMENTS) > 0

    arrange(*[lost] * 100, warning=5000)
    says("5,000 risks need you", "bad", "Records were deleted")
    expect(tab.page.locator(".risks li")).to_have_count(4)
    expect(tab.page.get_by_role("link", name="See all 5,000 risks")).to_have_attribute("href", "#/risks")

    tab.excuse(502)
    answers["risks"] = {"status": 502, "json": {"error": "The search by time took too long"}}
    says("5,000 risks need you", "bad", "so newer ones are unknown")
    expect(tab.verdict).to_contain_text("The search by time took too long.")
    tab.page.reload()
    says("Risks are unknown", "warn", "The risks could not be read")


def test_capacity_shows_each_disk_its_tenants_and_when_it_is_full(tab, risky):
    usage = risky.get("/admin/usage").json
    (seen,) = usage["disks"]
    tab.page.get_by_role("link", name="See the disks").click()
    disk = tab.page.locator(".disk", has_text="Broker 0")
    expect(tab.content).to_contain_text(re.compile("These disks afford (1 day|1.1 days|2.h)"))
    expect(disk).to_contain_text(re.compile(r"69% full, full in 1\dh"))
    expect(disk.locator(".parts li").first).to_contain_text(re.compile("cyberdyne4.8 MiB.* MiB a day"))
    expect(disk.locator(".parts li", has_text="Other files")).to_contain_text("2 MiB")

    area, limit, full = (
        disk.locator(f".forecast .{one}").bounding_box() for one in ("area", "limit", "full")
    )
    assert (limit["y"] - area["y"]) / area["height"] == pytest.approx(0.2, abs=0.02)
    full_after = (seen["fullAtMs"] - usage["measuredAtMs"]) / DAY
    assert (full["x"] - area["x"]) / area["width"] == pytest.approx(full_after, abs=0.02)
    tab.press("Topics")
    expect(tab.column("Largest", "Topic").first).to_have_text(FLOOD)
    assert list(overhangs(tab)) == [0, 0, 0]

    unseen = dict.fromkeys(seen) | {"broker": 7, "error": "it is down", "tenants": [], "forecast": []}
    tab.page.route(
        "**/admin/usage?limit=1", lambda route: route.fulfill(json=usage | {"disks": [seen, unseen]})
    )
    tab.refresh()
    expect(tab.page.locator(".disk").first).to_contain_text(re.compile("Broker 7.*unknown: it is down"))
    expect(tab.content).to_contain_text("The disks in sight afford")


def test_each_group_is_drawn_between_the_oldest_record_and_now(tab):
    tab.go(f"topics/{VPN}")
    oldest, now = edges(tab.group("prompt").locator(".read"))

    def days_ago(group, part):
        """The log is four days long."""
        return pytest.approx(
            4 * (now - sum(edges(tab.group(group).locator(part))) / 2) / (now - oldest), abs=0.1
        )

    assert [days_ago(group, ".position") for group in ("parsec", "halfway", "prompt")] == [4, 2, 0]
    assert days_ago("prompt", ".cut") == 5
    expect(tab.group("parsec").locator(".value b")).to_have_text(["243 unread", "15 lost"])
    tab.page.get_by_text("Each partition's commit").click()
    expect(tab.column("Commits", "Commit")).to_have_text(
        ["5before the log's start", "no commit", "500past the log's end"]
    )
    tab.page.get_by_label("Group").select_option("halfway")
    tab.refresh()
    expect(tab.column("Commits", "Unread")).to_have_text(["41"] * 3)
    assert list(overhangs(tab)) == [0, 0, 0]

    expect(tab.go(f"topics/{KEYED}").group("lookup")).to_contain_text("up to 30 unread")


def test_records_that_kafka_expires_unread_are_shown_as_lost(open_tab, elman, clean_kafka):
    witness = clean_kafka.witness
    witness.create_topic(VPN, retention=7 * DAY)
    witness.produce(VPN, ages=[3 * DAY] * 30)
    witness.commit("parsec", VPN, {0: 10})
    witness.set_retention(VPN, 2 * DAY)
    wait_until(lambda: witness.watermarks(VPN) == (30, 30))
    witness.produce(VPN, ages=[HOUR] * 5)

    tab = open_tab(elman.start("-b", clean_kafka.bootstrap).wait_ready().url)
    expect(tab.verdict.get_by_role("status")).to_have_text("1 risk needs you")
    expect(tab.page.locator(".risks")).to_contain_text(f"parsec lost 20 unread records in {VPN}")
    tab.page.get_by_role("link", name="See the topic").click()
    expect(tab.group("parsec").locator(".value b")).to_have_text(["5 unread", "20 lost"])
    expect(tab.group("parsec").locator(".lost")).to_be_visible()
    expect(tab.group("parsec")).to_contain_text("commit before the log's start")
