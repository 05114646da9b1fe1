import base64

from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR


def principals(home, topic):
    return [(line["action"], line["principal"]) for line in home.audit(topic=topic, outcome="applied")]


def test_a_topic_is_created_once_in_the_tokens_name(api, home, witness, tenant):
    name, configs = f"events.{tenant}.fw", {"retention.ms": "2d", "preallocate": False, "segment.ms": 3.6e6}
    body = {"name": name, "partitions": 2, "configs": configs | {"min.insync.replicas": 1.0}}
    made = api.post("/admin/topics", body)

    assert witness.layout(name) == [[1], [1]]
    assert witness.overrides(name) == {
        "retention.ms": str(2 * DAY),
        "preallocate": "false",
        "segment.ms": str(HOUR),
        "min.insync.replicas": "1",
    }
    assert [line["principal"] for line in home.audit(id=made["auditId"])] == ["ops"]
    assert "TOPIC_ALREADY_EXISTS" in api.post("/admin/topics", body, expect=409)
    assert "collides" in api.post("/admin/topics", {"name": name.replace(".", "_")}, expect=409)


def test_a_topic_that_kafka_or_the_policy_refuses_is_not_created(api, witness, tenant):
    name, long = f"others.{tenant}", {"configs": {"retention.ms": "30d"}}
    for body, status, words in (
        ({"replicationFactor": 2}, 400, "INVALID_REPLICATION_FACTOR"),
        ({"configs": {"nope": 1}}, 400, "INVALID_CONFIG"),
        (long, 409, "add exemptForMs"),
        ({"name": f"_elman.{tenant}"}, 409, "elman's own"),
    ):
        assert words in api.post("/admin/topics", {"name": name} | body, expect=status)
    assert [topic for topic in witness.topics() if tenant in topic] == []
    assert api.post("/admin/topics", {"name": name, "exemptForMs": HOUR} | long)["exempted"]
    assert api.get(f"/admin/topics/{name}")["decision"]["reason"] == "exempt"


def test_topics_are_listed_by_prefix_tenant_and_state(api, witness, tenant):
    fine = witness.create_topic(f"events.{tenant}.a", retention=2 * DAY, partitions=2)
    compacted = witness.create_topic(f"received.{tenant}.a", {"cleanup.policy": "compact"})
    free = witness.create_topic(tenant)
    witness.create_topic(f"events.{tenant}x.a", retention=2 * DAY)
    api.post("/admin/sweeps", {"topics": [fine]})

    def listed(**query):
        return api.every("/admin/topics", "topic", limit=1, **query)

    assert listed(tenant=tenant) == [fine, compacted]
    assert listed(tenant=tenant, state="skipped") == [compacted]
    assert listed(prefix=tenant) == [free]
    assert "_elman.nodes" in listed(prefix="_")
    assert api.every("/admin/topics", "topic") == [one for one in witness.topics() if one[0] != "_"]
    (item,) = api.get("/admin/topics", prefix=fine)["items"]
    assert item.items() >= {"state": "ok", "partitions": 2, "retentionMs": 2 * DAY, "stream": "a"}.items()
    assert api.get("/admin/topics", state="fine", expect=400).startswith("state: ")


def test_a_topic_is_described_with_its_rule_and_decision(api, witness, tenant):
    topic = witness.create_topic(f"others.{tenant}", retention=HOUR)
    found = api.get(f"/admin/topics/{topic}")
    assert (found["rule"], found["state"]) == ("default", "drift")
    assert found["bounds"] == {"minMs": DAY, "optimalMs": 3 * DAY, "maxMs": 7 * DAY}
    assert (found["decision"]["reason"], found["decision"]["targetMs"]) == ("below_min", 3 * DAY)
    assert {one["key"]: one["value"] for one in found["configs"]} == witness.config(topic)

    free = api.get(f"/admin/topics/{witness.create_topic(tenant)}")
    assert [free[key] for key in ("rule", "state", "bounds", "decision")] == [None] * 4


def test_configs_are_set_and_reset_and_the_others_stay(api, home, witness, tenant):
    path = f"/admin/topics/{witness.create_topic(tenant, {'flush.ms': 7, 'segment.ms': DAY})}"
    body = {"configs": {"retention.bytes": "1GiB", "segment.ms": None}}
    assert api.patch(path, body | {"validateOnly": True})["changed"] == 2
    assert witness.overrides(tenant) == {"flush.ms": "7", "segment.ms": str(DAY)}

    assert [api.patch(path, body)["changed"] for _ in range(2)] == [2, 0]
    assert "did you mean segment.ms?" in api.patch(path, {"configs": {"segment.m": None}}, expect=400)
    assert "hunter2" not in api.patch(path, {"configs": {"sasl.password": "hunter2"}}, expect=400)
    assert witness.overrides(tenant) == {"flush.ms": "7", "retention.bytes": str(2**30)}
    assert principals(home, tenant) == [("config_set", "ops")]
    assert "elman's own" in api.patch("/admin/topics/_elman.nodes", body, expect=409)


def test_a_cut_needs_consent_and_a_value_outside_the_bounds_an_exemption(api, home, witness, tenant):
    topic = witness.create_topic(f"others.{tenant}", retention=7 * DAY)
    witness.produce(topic, ages=[2 * DAY, 0])
    path, cut = f"/admin/topics/{topic}", {"configs": {"retention.ms": "6h"}}
    exempt = cut | {"exemptForMs": HOUR, "reason": "disks"}

    assert "(1d..7d, optimal 3d)" in api.patch(path, cut | {"acceptLoss": True}, expect=409)
    assert "with acceptLoss" in api.patch(path, exempt, expect=409)
    assert "acceptLoss: " in api.patch(path, exempt | {"acceptLoss": "yes"}, expect=400)
    assert api.patch(path, exempt | {"validateOnly": True})["impact"]["records"] == 1
    assert (witness.retention(topic), home.audit(topic=topic)) == (7 * DAY, [])

    assert api.patch(path, exempt | {"acceptLoss": True})["exempted"]
    assert witness.retention(topic) == 6 * HOUR
    assert principals(home, topic) == [("exempt_add", "ops"), ("config_set", "ops")]
    assert api.every("/admin/plan", "reason", tenant=tenant) == ["exempt"]


def test_partitions_show_offsets_bytes_and_lag(api, witness, tenant):
    witness.produce(witness.create_topic(tenant, partitions=2), ages=[0] * 3)
    witness.commit(tenant, tenant, {0: 1})
    producer = witness.produce(tenant, ages=[0], transaction="open")
    (first,), (second,) = api.pages(f"/admin/topics/{tenant}/partitions", limit=1)
    producer.abort_transaction(30)

    assert [first[f"{edge}Offset"] for edge in ("earliest", "lastStable", "latest")] == [0, 3, 4]
    assert first["groups"] == [
        {"group": tenant, "committed": 1, "lag": 3, "lost": 0, "commit": "in_log", "vanished": False}
    ]
    assert first["bytes"] > second["bytes"] == 0


def test_partitions_can_only_be_added(api, home, witness, tenant):
    path = f"/admin/topics/{witness.create_topic(tenant)}/partitions"
    assert api.post(path, {"count": 5, "validateOnly": True})["auditId"] is None
    assert "twice" in api.post(path, {"count": 2, "assignments": [[1, 1]]}, expect=400)
    assert "INVALID_REPLICA_ASSIGNMENT" in api.post(path, {"count": 2, "assignments": [[7]]}, expect=400)

    grown = api.post(path, {"count": 3, "assignments": [[1], [1]]})
    assert (grown["before"], grown["count"], witness.layout(tenant)) == (1, 3, [[1]] * 3)
    assert "INVALID_PARTITIONS" in api.post(path, {"count": 3}, expect=409)
    assert principals(home, tenant) == [("partitions_create", "ops")]


def test_records_come_as_text_or_base64_cut_at_4_kib_and_parsed_if_json(api, witness, tenant):
    values = [
        '{"a": [1, "<b>"]}',
        "a\tb\r\nž",
        "bell\a",
        b"\xff",
        "x" + "ž" * 2048,
        bytes(5000),
        "NaN",
        "",
        None,
    ]
    keys = [b"\x00", *[None] * (len(values) - 1)]
    witness.create_topic(tenant)
    witness.produce(tenant, values, keys=keys, headers=[("h", "v"), ("h", None)], ages=[0] * len(values))
    items = api.get(f"/admin/topics/{tenant}/partitions/0/records")["items"]

    def payload(data, size, encoding="utf-8", truncated=False):
        return {"data": data, "encoding": encoding, "bytes": size, "truncated": truncated}

    assert [item["value"] for item in items] == [
        payload(values[0], 17),
        payload("a\tb\r\nž", 7),
        payload("YmVsbAc=", 5, "base64"),
        payload("/w==", 1, "base64"),
        payload("x" + "ž" * 2047, 4097, truncated=True),
        payload(base64.b64encode(bytes(4096)).decode(), 5000, "base64", truncated=True),
        payload("NaN", 3),
        payload("", 0),
        None,
    ]
    assert [item["row"] for item in items] == [{"a": [1, "<b>"]}, *[None] * 8]
    assert [item["key"] for item in items[:2]] == [payload("AA==", 1, "base64"), None]
    assert items[0]["headers"] == [{"key": "h", "value": payload("v", 1)}, {"key": "h", "value": None}]
    seen = [(message.offset(), message.timestamp()[1]) for message in witness.consume(tenant)]
    assert [(item["offset"], item["timestampAtMs"]) for item in items] == seen


def test_only_committed_records_are_read_in_pages_from_an_offset_or_a_time(api, witness, tenant):
    path = f"/admin/topics/{witness.create_topic(tenant, partitions=2)}/partitions/0/records"
    witness.produce(tenant, ages=[DAY] * 55 + [HOUR] * 5)
    witness.produce(tenant, ages=[0], transaction="abort")
    witness.produce(tenant, ages=[0], transaction="commit")
    committed = [*range(60), 62]

    first, second = api.pages(path)
    assert (len(first), [item["offset"] for item in first + second]) == (50, committed)
    assert api.every(path, "offset", offset=57, limit=2) == committed[57:]
    assert api.every(path, "offset", timestamp=second[5]["timestampAtMs"], limit=2) == committed[55:]
    assert api.every(path, "offset", timestamp=2**62) == api.every(path, "offset", offset=64) == []
    assert "from 0 to 64" in api.get(path, offset=65, expect=409)
    for bad in ({"limit": 501}, {"limit": 0}, {"offset": -1}, {"offset": 1, "timestamp": 1}):
        api.get(path, **bad, expect=400)
    api.get(path.replace("/0/", "/1/"), cursor=api.get(path)["next"], expect=400)
    assert "no partition 2" in api.get(path.replace("/0/", "/2/"), expect=404)


def test_records_are_deleted_only_with_consent(api, home, witness, tenant):
    path = f"/admin/topics/{witness.create_topic(tenant)}/partitions/0/records"
    witness.produce(tenant, ages=[0] * 4)
    witness.commit(f"{tenant}-siem", tenant, {0: 1})

    refusal = api.delete(path, beforeOffset=3, expect=409)
    assert all(words in refusal for words in ("3 records", f"{tenant}-siem", "with acceptLoss"))
    assert "true or false" in api.delete(path, beforeOffset=3, acceptLoss="t", expect=400)
    assert "it is required" in api.delete(path, acceptLoss="true", expect=400)
    assert "OFFSET_OUT_OF_RANGE" in api.delete(path, beforeOffset=5, acceptLoss="true", expect=409)
    api.delete(path.replace("/0/", "/1/"), beforeOffset=1, acceptLoss="true", expect=404)
    api.delete(path.replace(tenant, "_elman.nodes"), beforeOffset=1, acceptLoss="true", expect=409)
    assert witness.watermarks(tenant) == (0, 4)

    cut = api.delete(path, beforeOffset=3, acceptLoss="true")
    assert (cut["records"], cut["lowWatermark"], witness.watermarks(tenant)) == (3, 3, (3, 4))
    assert principals(home, tenant) == [("records_delete", "ops")]


def test_a_lane_is_created_around_the_topics_that_exist_and_listed(api, home, witness, tenant):
    kept = witness.create_topic(f"events.{tenant}.a.b", retention=2 * DAY)
    received, others = f"received.{tenant}.a.b", f"others.{tenant}"
    assert api.every("/admin/lanes", "missing", tenant=tenant) == [[received, others]]

    lane = {"tenant": tenant, "stream": "a.b", "partitions": 2}
    assert [item["created"] for item in api.post("/admin/lanes", lane)["items"]] == [True, False, True]
    assert witness.retentions([received, kept, others]) == {received: 3 * DAY, kept: 2 * DAY, others: 3 * DAY}
    assert (len(witness.layout(others)), principals(home, others)) == (2, [("topic_create", "ops")])
    assert "already" in api.post("/admin/lanes", lane, expect=409)
    assert api.post("/admin/lanes", lane | {"tenant": "a.b"}, expect=400).startswith("tenant: ")

    api.post("/admin/lanes", lane | {"stream": "a"})
    wait_until(lambda: api.every("/admin/lanes", "stream", tenant=tenant, limit=1) == ["a", "a.b"])
    assert api.every("/admin/lanes", "missing", tenant=tenant, stream="a.b") == [[]]
