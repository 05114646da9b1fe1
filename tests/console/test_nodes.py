"""The console of a node that does not lead."""

from playwright.sync_api import expect

from tests.console.lanes import CORRECTED, FINE, ROOMY_DISK
from tests.rigs.brokers.proxy import Api
from tests.rigs.processes.timings import SHORT_SESSION
from tests.rigs.witness import DAY, HOUR


def test_a_standby_shows_the_leader_what_it_has_yet_to_do_and_its_own_takeover(open_tab, elman, clean_kafka):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    witness.create_topic(FINE, retention=2 * DAY)
    first = {"ELMAN_ELMAN__NODE_ID": "first", "ELMAN_KAFKA__RETENTION_MS_MAX": "14d"}
    leader = elman.start(env=first, interval="1h").wait_log("Swept ")
    second = {"ELMAN_ELMAN__NODE_ID": "second", **ROOMY_DISK}
    standby = elman.another().start(env=second).wait_log("Standing by").wait_ready()

    tab = open_tab(standby.url)
    expect(tab.verdict).to_contain_text("1 warning to read")
    expect(tab.verdict).to_contain_text("have different policies")
    tab.go("nodes")
    expect(tab.column("Nodes", "Role")).to_have_text(["leader", "standby"])
    expect(tab.rows("Nodes").filter(has_text="this one")).to_contain_text("second")
    expect(tab.column("Leases", "Holder")).to_have_text(["first"])
    tab.rows("Nodes").get_by_role("link", name="first").click()
    expect(tab.rows("Settings").filter(has_text="retention.ms_max")).to_contain_text("14d")

    witness.create_topic(CORRECTED, retention=HOUR)
    expect(tab.go("").verdict).to_contain_text("Correcting 1 topic")
    assert leader.stop() == 0
    expect(tab.verdict.get_by_role("status")).to_have_text("Nothing needs you")
    assert witness.retention(CORRECTED) == 3 * DAY
    expect(tab.go("nodes").column("Leases", "Holder")).to_have_text(["second"])


def test_a_group_without_a_leader_is_not_called_fine(open_tab, elman, clean_kafka):
    elman.timings |= SHORT_SESSION
    clean_kafka.witness.create_topic(FINE, retention=2 * DAY)
    tab = open_tab(elman.start("-b", clean_kafka.proxy.bootstrap).wait_log("Swept ").wait_ready().url)
    expect(tab.verdict.get_by_role("status")).to_have_text("Nothing needs you")

    for api in (Api.JOIN_GROUP, Api.HEARTBEAT):
        clean_kafka.proxy.drop_request(api, times=None)
    expect(tab.verdict).to_contain_text("No node leads")
