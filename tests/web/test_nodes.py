"""Two nodes of one group, each answering for the other."""

import pytest

from elman.demo.server import HOST
from elman.version import VERSION
from tests.rigs.processes.daemon import leader_of
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.web.rigs import SECRETS, Client, with_tokens


@pytest.fixture(scope="module")
def second(home, daemon):
    installation, address = home.another(), f"{HOST}:{home.ports.take()}"
    config = with_tokens(installation, f"[elman]\nnode_id=second\n[admin]\nmetrics_address={address}")
    other = installation.start("-c", config, interval="1h").wait_ready()
    leader_of([daemon, other])
    for one in (daemon, other):
        wait_until(lambda one=one: Client(one).every("/admin/nodes", "ready") == [True, True])
    yield other
    assert other.stop() == 0
    wait_until(lambda: Client(daemon).every("/admin/nodes", "id") == ["main"])
    wait_until(lambda: daemon.roles == ["leader"])


def test_the_cluster_is_the_one_that_the_witness_sees(api, kafka, witness):
    found = api.get("/admin/cluster")
    assert (found["nodeId"], found["version"], found["clusterId"]) == ("main", VERSION, witness.cluster_id())
    assert [(one["id"], f"{one['host']}:{one['port']}") for one in found["brokers"]] == [
        (1, kafka.address(1))
    ]


def test_each_node_lists_both_and_shows_the_others_settings_without_secrets(api, second, witness):
    for client in (api, Client(second)):
        assert client.every("/admin/nodes", "id", limit=1) == ["main", "second"]
    for asked, about, name in ((api, Client(second), "second"), (Client(second), api, "main")):
        settings = asked.get(f"/admin/nodes/{name}")["settings"]
        assert settings == about.get(f"/admin/nodes/{name}")["settings"]
        assert (settings["elman.node_id"], settings["token:ops.file"]) == (name, "<redacted>")
    published = b"".join(one.value() or b"" for one in witness.consume("_elman.nodes")).decode()
    assert [secret for secret in SECRETS.values() if secret in published] == []
    assert "it may have stopped" in api.get("/admin/nodes/third", expect=404)


def test_both_nodes_name_the_same_lease(api, second):
    leader = leader_of([api.daemon, second]).id

    def agreed():
        (ours,), (theirs,) = (client.get("/admin/leases")["items"] for client in (api, Client(second)))
        return (ours["holder"], ours["epoch"]) == (theirs["holder"], theirs["epoch"]) and ours

    lease = wait_until(agreed)
    assert (lease["group"], lease["holder"]) == ("elman", leader)
    assert lease["expiresAtMs"] > api.get("/admin/nodes/main")["seenAtMs"]
    assert api.every("/admin/leases", "holder", node=leader) == [leader]
    assert api.every("/admin/leases", "holder", node="third") == []


def test_a_standby_sweeps_when_asked_and_the_leader_shows_its_line(api, second, witness, tenant):
    leader = leader_of([api.daemon, second])
    standby = second if leader is api.daemon else api.daemon
    topic = witness.create_topic(f"others.{tenant}", retention=HOUR)
    Client(standby).post("/admin/sweeps", {"topics": [topic]})

    assert witness.retention(topic) == 3 * DAY
    assert Client(standby).every("/admin/plan", "state", tenant=tenant) == ["ok"]
    (line,) = Client(leader).get("/admin/audit", topic=topic, action="correct")["items"]
    assert (line["node"], line["principal"], line["action"]) == (standby.id, "ops", "correct")
    Client(standby).post("/admin/exemptions", {"pattern": topic, "forMs": HOUR, "reason": "why"})
    assert topic in Client(leader).every("/admin/exemptions", "pattern")


def test_metrics_are_fetched_from_the_other_nodes_metrics_address(api, second):
    def started(text):
        return next(line for line in text.splitlines() if line.startswith("process_start_time_seconds"))

    theirs = started(api.get("/admin/nodes/second/metrics"))
    assert theirs == started(second.get("/metrics").text) != started(api.get("/admin/nodes/main/metrics"))
    assert "no metrics_address" in Client(second).get("/admin/nodes/main/metrics", expect=409)

    second.freeze()
    try:
        assert api.get("/admin/nodes/second")["id"] == "second"  # from what it has published
        assert "no answer within 5s" in api.get("/admin/nodes/second/metrics", expect=502)
    finally:
        second.thaw()
