"""The console as sites run it: on three brokers, under ACLs, and behind a reverse proxy."""

import re

import pytest
from playwright.sync_api import expect

from tests.console import lanes
from tests.console.lanes import FINE, UNCONFIRMED, UNREAD, WRITE_TOKEN
from tests.console.reverse_proxy import FOLDER, reverse_proxy
from tests.rigs.witness import DAY


@pytest.mark.slow
def test_a_broker_that_is_down_is_named_and_what_it_hides_is_not_called_fine(open_tab, elman, clean_kafka3):
    kafka, witness, alone = clean_kafka3, clean_kafka3.witness, "events.acme.alone"
    witness.create_topic(FINE, retention=2 * DAY, assignment=[[1, 2, 3]])
    witness.create_topic(alone, retention=2 * DAY, assignment=[[1], [3]])
    for topic in (FINE, alone):
        witness.produce(topic, ["kept"])
    daemon = elman.start("-b", kafka.bootstrap, "-c", lanes.config(elman)).wait_log("Swept ").wait_ready()
    tab = open_tab(daemon.url, WRITE_TOKEN)
    tab.excuse(502, 503)
    expect(tab.verdict).to_contain_text("Nothing needs you")

    kafka.kill(3)
    kafka.wait_without(3)
    expect(tab.verdict).to_contain_text("elman cannot see everything")
    expect(tab.go("capacity").content).to_contain_text("Broker 3")
    expect(tab.go("nodes").column("Brokers", "Id")).to_have_text(["1", "2"])
    expect(tab.go(f"topics/{FINE}").column("Partitions", "In sync")).to_have_text(
        [re.compile("only [12], [12]")]
    )
    expect(tab.go(f"topics/{alone}").column("Partitions", "Leader")).to_have_text(["1", "offline"])
    expect(tab.content).not_to_contain_text("No consumer group that elman watches")
    expect(tab.go(f"topics/{alone}?tab=records").page.locator(".records pre")).to_have_text(["kept"])
    expect(tab.go(f"topics/{alone}?tab=records&partition=1").content).to_contain_text(
        "a partition has no leader"
    )

    kafka.heal()
    expect(tab.content).to_contain_text("There is no committed record here.")
    expect(tab.verdict).to_contain_text("Nothing needs you")


def test_hidden_groups_are_unknown_and_a_refused_cut_says_which_acl_it_needs(open_tab, elman, clean_secured):
    kafka, witness = clean_secured, clean_secured.witness
    lanes.create_holds(witness)
    kafka.grant("elman", "topic", "events.*", "describe", "describe_configs")
    kafka.grant("elman", "topic", "_elman.*", "all")
    kafka.grant("elman", "group", "elman", "read", "describe")
    config = lanes.config(elman)
    config.write_text(config.read_text() + kafka.ini())
    elman.bootstrap = None
    tab = open_tab(elman.start("-c", config).wait_log("Swept ").wait_ready().url, WRITE_TOKEN)
    tab.excuse(502)

    expect(tab.verdict).to_contain_text("ACLs may hide consumer groups from elman")
    expect(tab.hold(UNREAD)).not_to_contain_text("siem")
    expect(tab.go(f"topics/{UNREAD}").page.locator(".groups")).to_contain_text("None in what could be read.")
    tab.press("Records")
    expect(tab.content).to_contain_text(f"grant this principal the ACL Read on topic {UNREAD}")

    tab.go("").press(f"Accept loss in {UNCONFIRMED}")
    tab.press("Accept the loss")
    expect(tab.dialog.get_by_role("alert")).to_contain_text(f"the ACL AlterConfigs on topic {UNCONFIRMED}")
    expect(tab.toast).to_be_empty()
    assert witness.retention(UNCONFIRMED) == -1


def test_behind_a_proxy_in_a_folder_all_works_and_its_error_page_is_not_taken_for_kafkas(
    open_tab, elman, clean_kafka
):
    name = "elman.localhost"  # Chromium itself takes it for the loopback address.
    lanes.create_holds(clean_kafka.witness)
    admin = {"ELMAN_ADMIN__ADMIN_REMOTE": "yes", "ELMAN_ADMIN__ALLOWED_HOSTS": name}
    daemon = elman.start("-b", clean_kafka.bootstrap, "-c", lanes.config(elman), env=admin).wait_log("Swept ")
    with reverse_proxy(daemon.wait_ready().port) as port:
        tab = open_tab(f"http://{name}:{port}{FOLDER}", WRITE_TOKEN)
        tab.press(f"Accept loss in {UNCONFIRMED}")
        tab.press("Accept the loss")
        expect(tab.toast).to_have_text(f"{UNCONFIRMED} now keeps 3d.")
        assert clean_kafka.witness.retention(UNCONFIRMED) == 3 * DAY
        for route in ("topics", "capacity", "exemptions", "audit", "nodes", f"topics/{UNREAD}?tab=records"):
            expect(tab.go(route).content.locator(".notice.bad")).to_have_count(0)
        expect(tab.page.locator(".records li")).to_have_count(5)

        tab.excuse(502, 503)
        daemon.stop()
        expect(tab.verdict).to_contain_text("elman does not answer")
        tab.page.goto("about:blank")
