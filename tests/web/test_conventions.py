import json

import pytest

from elman.web.http.limits import RequestLimits
from elman.web.routes import ROUTES
from tests.rigs.waiting import wait_until
from tests.web.rigs import READS, WRITES, path_of

LISTS = ["topics", "lanes", "plan", "audit", "exemptions", "nodes", "leases", "topics/x/partitions"]
RECORDS = "/admin/topics/x/partitions/0/records"


def test_the_probes_need_no_token(daemon):
    assert daemon.get("/health").text == "ok"
    assert daemon.get("/ready").json == {"ready": True, "nodeId": "main", "roles": ["leader"]}
    assert daemon.metric("elman_leader") == 1


def test_an_unknown_route_or_method_is_an_error_like_any_other(api):
    for path in ("/nope", "/admin", "/admin/nope", "/admin/topics/", "/static/nope.js"):
        assert "there is no route" in api.get(path, expect=404)
    assert "takes GET, PATCH, not DELETE" in api.delete("/admin/topics/x", expect=405)
    assert api.send("PUT", "/admin/topics").headers["Allow"] == "GET, POST"


@pytest.mark.parametrize("name", LISTS)
def test_a_list_refuses_a_bad_limit_and_an_unknown_parameter(api, name):
    for limit in (0, 1001, -1, "ten", ""):
        assert api.get(f"/admin/{name}", limit=limit, expect=400).startswith("limit: ")
    assert "unknown query parameter 'limt'" in api.get(f"/admin/{name}", limt=5, expect=400)
    assert "more than once" in api.get(f"/admin/{name}?limit=1&limit=2", expect=400)


@pytest.mark.parametrize("offset", ["1.000", "1,000", "1_000", "1e3", "0x10", "-1", "", "\u0661", 2**63])
def test_a_number_in_a_query_is_plain_digits(api, offset):
    assert api.delete(RECORDS, beforeOffset=offset, expect=400).startswith("beforeOffset: ")


@pytest.mark.parametrize("name", ["%2E%2E", "%2E", "a%20b", "a%0A", "a%2Fb", "%C3%A9", "a*", "x" * 250])
def test_a_name_that_no_topic_can_have_does_not_parse(api, name):
    assert api.get(f"/admin/topics/{name}", expect=400).startswith("name: ")


def test_a_cursor_is_good_only_for_its_own_list(api, witness, tenant):
    witness.create_topics([f"{tenant}.a", f"{tenant}.b"])
    cursor = api.get("/admin/topics", limit=1)["next"]
    for name in LISTS[1:-1]:
        assert api.get(f"/admin/{name}", cursor=cursor, expect=400).startswith("cursor: ")
    for bad in ("", "é", "e30", "bnVsbA", cursor[:-2], cursor + "A"):
        assert api.get("/admin/topics", cursor=bad, expect=400).startswith("cursor: ")


def test_a_cursor_stays_right_while_topics_come_and_go(api, witness, tenant):
    a, b, c, d, e, f, g = (f"{tenant}.{letter}" for letter in "abcdefg")
    witness.create_topics([b, c, d, e, f])
    pages = api.pages("/admin/topics", prefix=tenant, limit=2)
    assert [item["topic"] for item in next(pages)] == [b, c]

    witness.delete_topics(b, c, d)  # the cursor's own topic among them
    witness.create_topic(a)
    assert [item["topic"] for page in pages for item in page] == [e, f]

    pages = api.pages("/admin/topics", prefix=tenant, limit=2)
    assert [item["topic"] for item in next(pages)] == [a, e]
    api.post("/admin/topics", {"name": g})
    assert [item["topic"] for page in pages for item in page] == [f, g]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("{", "not JSON"),
        (b"\xff", "not JSON"),
        ("[" * 5000, "not JSON"),
        ('{"name": "\\ud800"}', "not JSON"),
        ("[]", "a JSON object"),
        ("{}", "name: it is required"),
        ('{"name": "x", "replication_factor": 1}', "unknown field 'replication_factor'"),
        ('{"name": "x", "partitions": "2"}', "partitions: "),
        ('{"name": "x", "partitions": 0, "exemptForMs": 0}', "; partitions: "),
        ('{"name": "x", "configs": {"retention.ms": [1]}}', "configs[retention.ms]: it should be a string"),
        ('{"name": "x", "configs": {"retention.ms": NaN}}', "retention.ms: "),
        ('{"name": "x", "reason": "why"}', "give exemptForMs too"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_body_is_refused_with_its_cause(api, witness, body, words):
    assert words in api.using(Content_Type="application/json").post("/admin/topics", body, expect=400)
    assert "x" not in witness.topics()


def test_a_body_must_be_sent_as_json_and_only_where_one_is_taken(api):
    for kind in ("text/plain", "application/x-www-form-urlencoded", "multipart/form-data"):
        assert "application/json" in api.using(Content_Type=kind).post("/admin/sweeps", "{}", expect=415)
    assert "takes no body" in api.call("DELETE", "/admin/exemptions", {"id": "x"}, expect=400)
    mislabelled = api.using(Content_Type="application/json", Content_Encoding="gzip")
    assert "not encoded as" in mislabelled.post("/admin/sweeps", "{}", expect=400)


def test_a_body_may_be_as_large_as_the_limit_and_no_larger(api, witness, tenant):
    api, body = api.using(Content_Type="application/json"), json.dumps({"name": tenant})
    too_large = body.ljust(RequestLimits().body_bytes + 1).encode()
    for sent in (too_large, iter([too_large])):  # with a length, and in chunks
        assert "256 KiB" in api.post("/admin/topics", sent, expect=413)
    assert tenant not in witness.topics()
    assert api.post("/admin/topics", too_large[:-1])["created"]


def test_too_many_writes_are_refused_for_that_token_alone(api, witness, tenant):
    eager, burst = api.using("eager"), RequestLimits().writes.burst

    def attempt():
        return eager.send("POST", "/admin/topics", {})

    assert {attempt().status for _ in range(burst)} == {400}
    refused = next(answer for _ in range(10 * burst) if (answer := attempt()).status != 400)
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
    assert "100 at once, then 300 a minute" in refused.json["error"]
    assert eager.get("/admin/cluster")["access"]["token"] == "eager"
    assert api.post("/admin/topics", {"name": tenant})["created"]
    wait_until(lambda: attempt().status == 400)


def test_no_get_creates_a_topic_or_a_group_or_commits(api, home, witness, tenant):
    topic = witness.create_topic(f"events.{tenant}.fw", retention=-1)
    witness.produce(topic, ages=[0, 0])
    witness.commit(tenant, topic, {0: 1})
    wait_until(lambda: "_elman.nodes" in witness.topics())
    exemption = api.post("/admin/exemptions", {"pattern": topic, "forMs": 60_000, "reason": "replay"})

    def world():
        return witness.topics(), witness.groups(), witness.committed(tenant), home.audit()

    before = world()
    for route in READS:
        api.get(path_of(route, topic, exemption["id"] if "exemptions" in route.path else "main"))
        if "{" in route.path:
            assert "no" in api.get(path_of(route, f"{topic}x"), expect=404)
    assert world() == before
    assert witness.retention(topic) == -1


def test_a_write_to_a_mistyped_topic_suggests_a_name_and_creates_nothing(api, witness, tenant):
    witness.create_topic(tenant)
    bodies = {"PATCH": {"configs": {"segment.ms": "1d"}}, "POST": {"count": 2}}
    for route in (route for route in WRITES if "{name}" in route.path):
        path = path_of(route, f"{tenant}x") + "?beforeOffset=1" * (route.method == "DELETE")
        assert f"did you mean {tenant}?" in api.call(route.method, path, bodies.get(route.method), expect=404)
    assert f"{tenant}x" not in witness.topics()


def test_the_document_has_every_route_and_only_camel_case_names(api):
    document = api.get("/admin/openapi.json")
    served = {(method.upper(), path) for path, methods in document["paths"].items() for method in methods}
    probes = {("GET", path) for path in ("/health", "/live", "/ready", "/metrics")}
    assert served == {(route.method, route.path) for route in ROUTES} | probes
    schemas = document["components"]["schemas"].values()
    names = {name for schema in schemas for name in schema.get("properties", ())}
    assert [name for name in names if not name.isalnum() or name[0].isupper() or name.endswith("At")] == []
