"""The buttons, and who may press them. Each test that presses one has a topic of its own."""

import pytest
from playwright.sync_api import expect

from tests.console import lanes
from tests.console.lanes import MARKUP, READ_TOKEN, UNCONFIRMED, UNREAD, WRITE_TOKEN
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR

EXEMPTED, MENDED = "events.acme.replay", "events.acme.mended"
MOVING, SLOW = "events.acme.moving", "events.acme.slow"


def arrange(witness):
    lanes.create_holds(witness)
    for topic in witness.create_topics([EXEMPTED, MENDED, MOVING, SLOW], retention=30 * DAY):
        witness.produce(topic, ages=[5 * DAY, 0])


@pytest.fixture(scope="module")
def site(start_site):
    return start_site(arrange)


def test_accepting_a_loss_cuts_that_topic_and_no_other(tab, site):
    tab.press(f"Accept loss in {UNCONFIRMED}")
    tab.press("Cancel")
    assert [one.url for one in tab.requests if one.method != "GET"] == []

    tab.press(f"Accept loss in {UNCONFIRMED}")
    expect(tab.dialog).to_contain_text("from unlimited to 3d")
    expect(tab.dialog).to_contain_text("About 7 records")
    tab.press("Accept the loss")

    expect(tab.toast).to_have_text(f"{UNCONFIRMED} now keeps 3d.")
    expect(tab.hold(UNCONFIRMED)).to_have_count(0)
    assert site.witness.retentions([UNCONFIRMED, UNREAD]) == {UNCONFIRMED: 3 * DAY, UNREAD: 14 * DAY}
    (line,) = site.elman.audit(topic=UNCONFIRMED, action="correct")
    assert (line["principal"], line["outcome"]) == ("oncall", "applied")


def test_a_dialog_asks_again_when_the_target_or_the_groups_have_changed(tab, site):
    config = site.elman.folder / "elman.conf"
    tab.press(f"Accept loss in {MOVING}")
    expect(tab.dialog).to_contain_text("from 30d to 3d")
    config.write_text(config.read_text() + f"[rule:short]\ntopics={MOVING}\nmin=1h\noptimal=6h\n")
    site.elman("reload", "-c", config, expect=0)
    tab.press("Accept the loss")
    expect(tab.dialog).to_contain_text("from 30d to 6h")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("Nothing was cut")

    site.witness.commit("billing", MOVING, {0: 0})
    tab.press("Accept the loss")
    expect(tab.dialog).to_contain_text("billing loses 1 of its 2 unread")
    assert site.witness.retention(MOVING) == 30 * DAY
    tab.press("Accept the loss")
    expect(tab.toast).to_have_text(f"{MOVING} now keeps 6h.")
    assert site.witness.retention(MOVING) == 6 * HOUR


def test_an_exemption_keeps_the_retention_and_its_reason_stays_text(tab, site):
    tab.excuse(400)
    tab.press(f"Exempt {EXEMPTED}")
    expect(tab.dialog).to_contain_text("Matches 1 managed topic.")
    tab.page.get_by_label("Reason").fill(" ")
    tab.press("Exempt")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("reason")
    tab.page.get_by_label("Reason").fill(MARKUP)
    tab.press("Exempt")

    expect(tab.toast).to_contain_text(f"{EXEMPTED} is exempt until")
    expect(tab.hold(EXEMPTED)).to_have_count(0)
    assert site.elman.audit(action="exempt_add", topic=EXEMPTED)[-1]["principal"] == "oncall"
    wait_until(lambda: any(EXEMPTED.encode() in one.value() for one in site.witness.consume("_elman.audit")))
    wait_until(lambda: site.daemon.metric("elman_topics", state="skipped") == 1)
    assert site.witness.retention(EXEMPTED) == 30 * DAY
    assert any(b"planted" in (one.value() or b"") for one in site.witness.consume("_elman.state"))
    for route in ("audit", f"topics/{EXEMPTED}", "exemptions"):
        expect(tab.go(route).content).to_contain_text(MARKUP)
        expect(tab.content.locator("img, script")).to_have_count(0)

    tab.press(f"End the exemption of {EXEMPTED}")
    expect(tab.dialog).to_contain_text(f"would be held for now.{EXEMPTED}: 30d → 3d (unconfirmed cut)")
    tab.press("End the exemption")
    expect(tab.content).to_contain_text("No exemption is in force.")
    expect(tab.go("").hold(EXEMPTED)).to_be_visible()


def test_a_colleagues_longer_exemption_is_shown_before_it_is_shortened(tab, site):
    def reasons():
        return [one["reason"] for one in site.elman("exempt", "list", "--json").json["items"]]

    tab.excuse(409)
    tab.press(f"Exempt {EXEMPTED}")
    site.elman("exempt", "add", EXEMPTED, "--for", "90d", "--reason", "legal hold", expect=0)
    tab.page.get_by_label("Reason").fill("replay")
    tab.press("Exempt")
    expect(tab.dialog).to_contain_text("legal hold")
    assert reasons() == ["legal hold"]

    tab.press("Shorten it")
    expect(tab.toast).to_contain_text("This has shortened exemption")
    assert reasons() == ["replay"]
    site.elman("exempt", "remove", EXEMPTED, expect=0)


def test_ending_an_exemption_promises_nothing_while_another_node_has_another_policy(tab, site):
    pattern, other = "events.hooli.*", site.elman.another()
    site.elman("exempt", "add", pattern, "--for", "1h", "--reason", "replay", expect=0)
    config = other.config("[elman]\nnode_id=strict\n[kafka]\nretention.ms_max=5d")
    standby = other.start("-c", config).wait_ready()
    wait_until(lambda: site.daemon.get(f"/admin/exemptions/{pattern}/ending").json["otherPolicies"])
    tab.go("exemptions").press(f"End the exemption of {pattern}")
    expect(tab.dialog).to_contain_text("Another is in force on strict, which may cut more.")
    expect(tab.dialog).not_to_contain_text("no topic would be cut")
    assert standby.stop() == 0
    wait_until(lambda: not site.daemon.metric("elman_policies_differ"))
    site.elman("exempt", "remove", pattern, expect=0)


def test_ending_an_exemption_names_the_cuts_that_would_really_follow(tab, site):
    def exempt(pattern):
        site.elman("exempt", "add", pattern, "--for", "1h", "--reason", "replay", expect=0)

    topic = site.witness.create_topic("events.initech.dns", retention=6 * DAY)
    site.witness.produce(topic, ages=[5 * DAY, 4 * DAY, 0])
    wait_until(lambda: site.daemon.get(f"/admin/topics/{topic}").json["lastGoodMs"])
    exempt(topic)
    exempt("events.initech.*")
    site.witness.set_retention(topic, 30 * DAY)
    tab.go("exemptions").press(f"End the exemption of {topic}")
    expect(tab.dialog).to_contain_text("no topic would be cut.1 topic stays under another exemption.")

    site.elman("exempt", "remove", "events.initech.*", expect=0)
    tab.press("End the exemption")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("Nothing has changed yet")
    expect(tab.dialog).to_contain_text("The next sweep cuts 1 topic with no further question.")
    expect(tab.dialog.locator(".cuts li")).to_have_text(
        [f"{topic}: 30d → 3dWould be lost: About 2 records at once"]
    )
    assert site.witness.retention(topic) == 30 * DAY
    tab.press("End the exemption")
    wait_until(lambda: site.witness.retention(topic) == 3 * DAY)


def test_a_mistyped_name_is_exempted_only_after_a_question(tab, site):
    mistyped = "events.acme.repaly"
    tab.go("exemptions").press("Add an exemption…")
    tab.page.get_by_label("Topics", exact=True).fill(mistyped)
    tab.page.get_by_label("Reason").fill("replay")
    tab.press("Exempt")
    expect(tab.dialog.get_by_role("alert")).to_contain_text(f"No managed topic matches {mistyped}")
    assert site.elman.audit(topic=mistyped) == []

    tab.excuse(400)
    tab.page.get_by_label("Topics", exact=True).fill("two names")
    tab.press("Exempt")
    tab.press("Exempt anyway")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("one topic's name, or a pattern such as")
    tab.page.get_by_label("Topics", exact=True).fill(mistyped)
    tab.press("Exempt")
    tab.press("Exempt anyway")
    expect(tab.toast).to_contain_text(f"No managed topic matches {mistyped} now.")
    site.elman("exempt", "remove", mistyped, expect=0)


def test_escape_does_not_close_the_dialog_of_a_cut_that_is_under_way(tab, site):
    sent = []
    tab.page.route("**/admin/sweeps", lambda route: sent.append(route))
    tab.go(f"topics/{SLOW}").press(f"Accept loss in {SLOW}")
    tab.press("Accept the loss")
    for _ in range(3):
        tab.page.keyboard.press("Escape")
    expect(tab.dialog).to_contain_text("It can no longer be cancelled.")

    wait_until(lambda: tab.page.evaluate("0") or sent)[0].continue_()
    expect(tab.toast).to_have_text(f"{SLOW} now keeps 3d.")
    assert site.witness.retention(SLOW) == 3 * DAY


def test_a_deleted_topic_loses_its_buttons_and_gets_them_back_with_the_topic(tab, site):
    topic = site.witness.create_topic("events.initech.brief", retention=2 * DAY)
    buttons = tab.go(f"topics/{topic}").content.get_by_role("button")
    expect(buttons).to_contain_text(["Exempt…", "Records"])
    tab.excuse(404)
    site.witness.delete_topics(topic)
    tab.refresh()
    expect(buttons).to_have_text(["Try again"])

    site.witness.create_topic(topic, retention=2 * DAY)
    tab.refresh()
    expect(buttons).to_contain_text(["Exempt…", "Records"])


def test_a_hold_that_has_ended_meanwhile_cannot_be_accepted(tab, site):
    tab.page.route("**/admin/plan*", lambda route: None)  # the page goes on showing the hold
    site.witness.set_retention(MENDED, 6 * DAY)
    tab.press(f"Accept loss in {MENDED}")

    expect(tab.dialog).to_contain_text("no longer held")
    expect(tab.dialog.get_by_role("button", name="Accept the loss")).to_be_disabled()
    assert site.witness.retention(MENDED) == 6 * DAY


def expect_read_only(tab, why):
    expect(tab.identity).to_contain_text("read-only")
    expect(tab.content).to_contain_text(why)
    expect(tab.hold(UNREAD).locator("button:disabled")).to_have_text(["Exempt…", "Accept loss…"])


def test_a_read_token_shows_records_and_changes_nothing(open_tab, site):
    tab = open_tab(site.daemon.url, READ_TOKEN)
    expect_read_only(tab, "this token may not make changes")
    expect(tab.go("exemptions").page.get_by_role("button", name="Add an exemption")).to_be_disabled()
    expect(tab.go(f"topics/{UNREAD}?tab=records").page.locator(".records li")).to_have_count(5)


def test_records_are_shown_from_signing_in_until_signing_out(open_tab, site):
    tab = open_tab(site.daemon.url)
    tab.excuse(401)
    records = tab.page.locator(".records li")
    expect_read_only(tab, "changes need a write token")
    expect(tab.go(f"topics/{UNREAD}?tab=records").content).to_contain_text("shown only with a token")

    tab.identity.get_by_role("button", name="Sign in").click()
    tab.page.get_by_label("Token").fill("mistyped é")
    tab.press("Sign in")
    expect(tab.dialog).to_contain_text("This node does not know that token.")
    tab.page.get_by_label("Token").fill(WRITE_TOKEN)
    tab.press("Sign in")
    expect(records).to_have_count(5)
    expect(tab.page.get_by_role("button", name="Accept loss")).to_be_enabled()

    tab.press("Sign out")
    expect(records).to_have_count(0)
    assert tab.page.evaluate("sessionStorage.length") == 0


def test_a_link_with_an_old_token_asks_for_another(open_tab, site):
    tab = open_tab(site.daemon.url, "from-an-earlier-demo")
    tab.excuse(401)
    expect(tab.content).to_contain_text("This node does not know that token.")
    tab.press("Go on without a token")
    expect_read_only(tab, "changes need a write token")
