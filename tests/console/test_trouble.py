"""What the console says when there is nothing to show, or it cannot know."""

import re
import signal

from playwright.sync_api import expect

from tests.console import lanes
from tests.console.lanes import FINE, READ_TOKEN, WRITE_TOKEN
from tests.rigs.brokers.proxy import Api
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR


def test_the_verdict_follows_a_cluster_from_empty_to_fine_to_down_and_back(open_tab, elman, clean_kafka):
    def hold_the_plan(tab):
        tab.page.clock.install()
        tab.page.route("**/admin/plan*", lambda route: None)

    def comes_to(verdict):
        """By the page's own polling, on a quicker clock."""
        wait_until(lambda: tab.page.clock.run_for(300) or verdict in tab.verdict.inner_text(), what=verdict)

    proxy = clean_kafka.proxy
    daemon = elman.start("-b", proxy.bootstrap, "-c", lanes.config(elman)).wait_ready()
    tab = open_tab(daemon.url, WRITE_TOKEN, before=hold_the_plan)
    expect(tab.identity).to_contain_text("oncall")
    expect(tab.verdict).to_contain_text("Loading…")
    expect(tab.content.locator(".card").first).to_have_text("Loading…")

    tab.page.unroute("**/admin/plan*")
    expect(tab.verdict).to_contain_text("No topic is managed")
    expect(tab.content).to_contain_text("appear here by themselves")
    expect(tab.content).to_contain_text("begins to record changes, with 0 managed topics")

    clean_kafka.witness.create_topic(FINE, retention=2 * DAY)
    comes_to("Nothing needs you")

    tab.excuse(502, 503)
    tab.go(f"topics/{FINE}")
    proxy.cut()
    comes_to("Kafka does not answer")
    expect(tab.verdict).to_contain_text("The topics are shown as they were")
    expect(tab.page.locator(".dated", has_text="Decision")).to_have_css("filter", "grayscale(1)")
    expect(tab.go("").page.locator(".picture")).to_have_css("filter", "grayscale(1)")
    proxy.restore()
    comes_to("Nothing needs you")
    expect(tab.page.locator(".picture")).to_have_css("filter", "none")

    plan = daemon.get("/admin/plan").json
    old = plan | {"sweptAtMs": plan["sweptAtMs"] - HOUR}
    tab.page.route("**/admin/plan*", lambda route: route.fulfill(json=old))
    comes_to("This view is out of date")

    tab.excuse("ERR_")
    daemon.stop()
    comes_to("elman does not answer")
    expect(tab.go("exemptions").page.get_by_role("button", name="Add an exemption")).to_be_disabled()


def test_a_correction_that_fails_is_shown_with_its_error(open_tab, elman, clean_kafka):
    clean_kafka.witness.create_topic(FINE, retention=HOUR)
    clean_kafka.proxy.drop_request(Api.INCREMENTAL_ALTER_CONFIGS, times=None)
    daemon = elman.start("-b", clean_kafka.proxy.bootstrap).wait_log("Swept ")
    tab = open_tab(daemon.url)
    tab.excuse(503)

    expect(tab.verdict).to_contain_text("1 topic could not be read or corrected.")
    (item,) = daemon.get("/admin/plan").json["items"]
    expect(tab.hold(FINE)).to_contain_text(item["error"])
    expect(tab.page.locator(".picture .track .shape.failed")).to_be_visible()
    assert clean_kafka.witness.retention(FINE) == HOUR


def test_a_dry_run_says_what_is_due_and_offers_no_change(open_tab, elman, clean_kafka):
    clean_kafka.witness.create_topic(FINE, retention=HOUR)
    daemon = elman.start("--dry-run", "-b", clean_kafka.bootstrap, "-c", lanes.config(elman)).wait_ready()
    tab = open_tab(daemon.url, WRITE_TOKEN)

    expect(tab.verdict).to_contain_text("1 correction is due")
    expect(tab.go(f"topics/{FINE}").page.get_by_role("button", name="Exempt")).to_be_disabled()
    expect(tab.content).to_contain_text("this node is in a dry run")


def test_a_locked_node_that_never_reached_kafka_asks_for_a_token_and_then_says_so(open_tab, elman):
    daemon = elman.start("-c", lanes.config(elman), env={"ELMAN_ADMIN__ADMIN_REMOTE": "yes"})
    tab = open_tab(daemon.wait_listening().url)
    tab.excuse(401, 502, 503)
    expect(tab.page.get_by_role("heading", name="A token is needed")).to_be_visible()
    expect(tab.verdict).to_be_hidden()

    tab.page.keyboard.type(f"{READ_TOKEN}\n")
    expect(tab.verdict).to_contain_text("Kafka does not answer")
    expect(tab.verdict).to_contain_text(elman.bootstrap)
    expect(tab.content).to_contain_text("None among the lines that could be read.")
    for route in ("", "topics"):
        expect(tab.go(route).content).to_contain_text("their state is unknown")
    expect(tab.go(f"topics/{FINE}").content.get_by_role("button", name="Try again")).to_be_visible()


def test_a_node_that_cannot_write_its_audit_log_says_why_it_is_not_ready(open_tab, elman, clean_kafka):
    (elman.state_dir / "audit.jsonl").mkdir(parents=True)
    tab = open_tab(elman.start("-b", clean_kafka.bootstrap).wait_log("cannot write").url)
    tab.excuse(503)

    expect(tab.verdict).to_contain_text("This node is not ready")
    expect(tab.verdict).to_contain_text(str(elman.state_dir / "audit.jsonl"))


def test_an_open_page_says_why_a_reload_has_shut_it_out(open_tab, elman, clean_kafka):
    name = "elman.localhost"  # Chromium itself takes it for the loopback address.
    clean_kafka.witness.create_topic(FINE, retention=2 * DAY)
    config = elman.config(f"[admin]\nallowed_hosts={name}")
    daemon = elman.start("-b", clean_kafka.bootstrap, "-c", config).wait_log("Swept ").wait_ready()
    tab = open_tab(f"http://{name}:{daemon.port}")
    expect(tab.verdict.get_by_role("status")).to_have_text("Nothing needs you")

    tab.excuse(403)
    elman.config("[admin]\nallowed_hosts=elman.example")
    daemon.signal(signal.SIGHUP)
    expect(tab.verdict).to_contain_text("elman refuses this page")
    expect(tab.verdict).to_contain_text("add it to allowed_hosts")

    elman.config(f"[admin]\nallowed_hosts={name}")
    daemon.signal(signal.SIGHUP)
    expect(tab.verdict.get_by_role("status")).to_have_text("Nothing needs you")


def test_while_kafka_is_down_tokens_and_exemptions_stay_true_and_errors_end_with_it(
    open_tab, elman, clean_kafka
):
    proxy = clean_kafka.proxy
    clean_kafka.witness.create_topic(FINE, retention=2 * DAY)
    daemon = elman.start("-b", proxy.bootstrap, "-c", lanes.config(elman)).wait_log("Swept ").wait_ready()
    tab, other = open_tab(daemon.url, READ_TOKEN), open_tab(daemon.url)
    for one, route in ((tab, "exemptions"), (other, f"topics/{FINE}")):
        one.excuse(502, 503)
        expect(one.verdict).to_contain_text("Nothing needs you")
        one.go(route)
    proxy.cut()
    other.refresh()
    expect(tab.verdict).to_contain_text("Kafka does not answer")

    tab.press("Sign out")
    tab.press("Sign in")
    tab.page.get_by_label("Token").fill(WRITE_TOKEN)
    tab.press("Sign in")
    expect(tab.identity).to_have_text("oncallSign out")
    tab.press("Add an exemption…")
    tab.page.get_by_label("Topics", exact=True).fill(FINE)
    tab.page.get_by_label("Reason").fill("replay")
    tab.press("Exempt")
    expect(tab.column("Exemptions", "Reason")).to_have_text(["replay"])
    expect(tab.content).to_contain_text("Other nodes do not see the latest change")
    tab.press(f"End the exemption of {FINE}")
    expect(tab.dialog).to_contain_text("What that would cut is unknown")
    tab.press("End the exemption")
    expect(tab.content).to_contain_text("No exemption is known to be in force.")

    errors = other.content.locator(".notice.bad")
    expect(errors.first).to_contain_text("What follows was read")
    proxy.restore()
    expect(other.verdict).not_to_contain_text(re.compile("does not answer|not ready"))
    assert errors.count() == 0
    expect(tab.content).to_contain_text("No exemption is in force.")
