"""`/admin/risks`, `/admin/lag` and `/admin/usage`, on the in-memory cluster."""

import pytest

from elman.cluster.in_memory.admin import InMemoryAdmin
from tests.rigs.witness import DAY, HOUR
from tests.watch.rigs import fill
from tests.web.rigs import Client, node_on, serving

TOPICS = [f"events.tenant{number}.fw" for number in range(5)]


@pytest.fixture
def api(tmp_path):
    async def make_node():
        admin = InMemoryAdmin()
        for number, topic in enumerate(TOPICS):
            await fill(admin, topic, [3 * DAY - (number + 1) * HOUR] * (9 - number))
            admin.commit_offsets("siem", topic, {0: 0})
        admin.commit_offsets("done", await fill(admin, "billing", [0]), {0: 1})
        return node_on(admin, tmp_path)

    with serving(make_node) as served:
        yield Client(served)


@pytest.mark.parametrize(("path", "query"), [("risks", {}), ("lag", {}), ("usage", {"by": "topic"})])
def test_each_list_pages_in_its_order(api, path, query):
    page, topics = api.get(f"/admin/{path}", limit=2, **query), []
    while True:
        topics += [item["topic"] for item in page["items"]]
        if not page["next"]:
            break
        page = api.get(f"/admin/{path}", limit=2, cursor=page["next"], **query)
    assert ([topic for topic in topics if topic in TOPICS], len(topics)) == (TOPICS, page["total"])


def test_one_topic_can_be_asked_for_even_if_it_is_not_managed(api):
    risks = api.get("/admin/risks", topic=TOPICS[1])
    assert ([item["topic"] for item in risks["items"]], risks["summary"]["warning"]) == ([TOPICS[1]], 5)
    lag = api.get("/admin/lag", topic="billing")
    assert ([(item["group"], item["unread"]) for item in lag["items"]], lag["oldestRecordAtMs"] > 0) == (
        [("done", 0)],
        True,
    )
    assert "billing" in api.get("/admin/lag", topic="biling", expect=404)


def test_a_risk_is_gone_as_soon_as_its_advice_is_followed(api):
    assert api.get("/admin/risks", topic=TOPICS[0])["items"][0]["command"].endswith("retention.ms=7d")
    api.call("PATCH", f"/admin/topics/{TOPICS[0]}", {"configs": {"retention.ms": "7d"}})
    assert api.get("/admin/risks", topic=TOPICS[0])["items"] == []
