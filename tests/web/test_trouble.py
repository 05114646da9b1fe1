"""A node of its own, behind the proxy, whose Kafka or audit log fails."""

import pytest

from tests.rigs.brokers.proxy import Api
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.web.rigs import APART, Client, with_tokens

CHANGE = {"configs": {"segment.ms": "1d"}}


@pytest.fixture
def start(elman, kafka):
    def start(*arguments, interval="1h"):
        config = with_tokens(elman, APART)
        return Client(elman.start("-b", kafka.proxy.bootstrap, "-c", config, *arguments, interval=interval))

    return start


def test_a_lost_reply_is_a_502_and_an_unwritable_audit_log_a_503(start, elman, kafka, witness, tenant):
    api, path = start(), f"/admin/topics/{witness.create_topic(tenant)}"
    api.daemon.wait_ready()
    kafka.proxy.drop_reply(Api.CREATE_PARTITIONS)
    assert "may have been made" in api.post(f"{path}/partitions", {"count": 2}, expect=502)
    wait_until(lambda: len(witness.layout(tenant)) == 2)
    witness.produce(tenant, ages=[0])

    (elman.folder / "link").symlink_to(elman.folder)
    (elman.folder / "link").replace(elman.state_dir / "audit.jsonl")  # unwritable for root too
    for method, target, body in (
        ("PATCH", path, CHANGE),
        ("POST", f"{path}/partitions", {"count": 3}),
        ("DELETE", f"{path}/partitions/0/records?beforeOffset=1&acceptLoss=true", None),
        ("POST", "/admin/topics", {"name": f"{tenant}x"}),
        ("POST", "/admin/lanes", {"tenant": tenant, "stream": "a"}),
        ("POST", "/admin/exemptions", {"pattern": tenant, "forMs": HOUR, "reason": "why"}),
    ):
        assert "audit.jsonl" in api.call(method, target, body, expect=503)
    with_tokens(elman, APART + "[guard]\nunread_age=1h")
    assert "cannot be audited" in api.post("/admin/reload", expect=503)

    assert (witness.overrides(tenant), len(witness.layout(tenant)), witness.watermarks(tenant)) == (
        {},
        2,
        (0, 1),
    )
    assert [topic for topic in witness.topics() if tenant in topic] == [tenant]
    assert api.get(path)["partitions"] == 2


def test_without_kafka_reads_are_502_and_writes_503_until_it_is_back(start, kafka, witness, tenant):
    api, path = start(interval="200ms"), f"/admin/topics/{witness.create_topic(tenant)}"
    api.daemon.wait_ready()
    line = api.patch(path, {"configs": {"flush.ms": 7}})["auditId"]
    kafka.proxy.cut()
    wait_until(lambda: api.daemon.get("/ready").status == 503)

    assert api.daemon.get("/ready").json.items() >= {"ready": False, "nodeId": "apart"}.items()
    assert api.daemon.get("/health").text == "ok"
    for target in ("/admin/cluster", "/admin/topics", path, "/admin/plan", "/admin/overview"):
        assert kafka.proxy.bootstrap in api.get(target, expect=502)
    assert "not ready" in api.patch(path, CHANGE, expect=503)
    assert api.get("/admin/nodes/apart")["ready"] is False
    history = api.get("/admin/audit", topic=tenant)
    assert [one["id"] for one in history["items"]] == [line]
    assert "Other nodes' lines are missing" in history["warnings"][0]

    kafka.proxy.restore()
    api.daemon.wait_ready()
    assert api.patch(path, CHANGE)["changed"] == 1
    assert witness.overrides(tenant) == {"flush.ms": "7", "segment.ms": str(DAY)}


def test_a_dry_run_refuses_every_change(start, witness, tenant):
    api, path = start("--dry-run"), f"/admin/topics/{witness.create_topic(tenant)}"
    api.daemon.wait_ready()
    assert "dry_run is on" in api.patch(path, CHANGE, expect=409)
    assert "dry_run is on" in api.post("/admin/sweeps", expect=409)
    assert "dry_run is on" in api.post(
        "/admin/exemptions", {"pattern": "*", "forMs": 1, "reason": "x"}, expect=409
    )
    assert api.patch(path, CHANGE | {"validateOnly": True})["changed"] == 1
    assert witness.overrides(tenant) == {}
