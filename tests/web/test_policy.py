import json

from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import lane


def test_a_sweep_corrects_the_topics_that_it_is_given(api, home, witness, tenant):
    a, b, c = witness.create_topics([f"events.{tenant}.{name}" for name in "abc"], retention=HOUR)
    swept = api.post("/admin/sweeps", {"topics": [f"events.{tenant}.[ab]"]})

    assert [(item["topic"], item["state"]) for item in swept["items"]] == [(a, "corrected"), (b, "corrected")]
    assert witness.retentions([a, b, c]) == {a: 3 * DAY, b: 3 * DAY, c: HOUR}
    assert [line["principal"] for line in home.audit(action="correct", topic=a)] == ["ops"]
    assert api.every("/admin/plan", "state", tenant=tenant, limit=2) == ["ok", "ok", "drift"]
    plan = api.get("/admin/plan", tenant=tenant, state="drift")
    assert (plan["total"], plan["items"][0]["targetMs"], witness.retention(c)) == (1, 3 * DAY, HOUR)

    assert api.post("/admin/sweeps")["summary"]["drift"] == 0
    assert witness.retention(c) == 3 * DAY


def test_a_loss_is_accepted_for_the_named_topics_alone(api, witness, tenant):
    a, b = witness.create_topics([f"events.{tenant}.{name}" for name in "ab"], retention=-1)
    for topic in (a, b):
        witness.produce(topic, ages=[9 * DAY, 0])
    held = api.post("/admin/sweeps", {"topics": [a, b]})["items"]
    assert [(item["hold"], item["impact"]["records"]) for item in held] == [("unconfirmed", 1)] * 2

    for topics in ([], ["*"], [a, f"events.{tenant}.*"]):
        assert "by its name" in api.post("/admin/sweeps", {"topics": topics, "acceptLoss": True}, expect=400)
    assert "did you mean" in api.post(
        "/admin/sweeps", {"topics": [a, f"{b}x"], "acceptLoss": True}, expect=404
    )
    assert witness.retentions([a, b]) == {a: -1, b: -1}

    api.post("/admin/sweeps", {"topics": [a], "acceptLoss": True})
    assert witness.retentions([a, b]) == {a: 3 * DAY, b: -1}
    assert api.every("/admin/topics", "topic", tenant=tenant, state="held") == [b]


def test_consent_that_carries_what_was_shown_covers_no_other_target_or_group(api, witness, tenant):
    topic = witness.create_topic(f"events.{tenant}.a", retention=-1)
    witness.produce(topic, ages=[9 * DAY, 0])

    def accept(item):
        body = {"topics": [topic], "acceptLoss": True, "shown": {topic: item}}
        return api.post("/admin/sweeps", body)["items"][0]

    (shown,) = api.post("/admin/sweeps", {"topics": [topic]})["items"]
    assert accept(shown | {"targetMs": 5 * DAY})["hold"] == "unconfirmed"
    witness.commit("siem", topic, {0: 0})
    again = accept(shown)
    assert (again["hold"], witness.retention(topic)) == ("unread", -1)
    assert "no longer the cut that was shown" in " ".join(again["notes"])
    assert (accept(again)["state"], witness.retention(topic)) == ("corrected", 3 * DAY)

    for bad in ({"shown": {topic: shown}}, {"acceptLoss": True, "shown": {}}):
        assert "shown goes with acceptLoss" in api.post(
            "/admin/sweeps", {"topics": [topic]} | bad, expect=400
        )


def test_a_longer_exemption_is_shortened_only_if_the_call_names_it_or_does_not_ask(api, tenant):
    legal = api.post("/admin/exemptions", {"pattern": tenant, "forMs": 90 * DAY, "reason": "legal hold"})
    shorter = {"pattern": tenant, "forMs": 2 * DAY, "reason": "replay"}
    assert "legal hold" in api.post("/admin/exemptions", shorter | {"mayShorten": []}, expect=409)
    assert legal["id"] in api.every("/admin/exemptions", "id")

    replay = api.post("/admin/exemptions", shorter | {"mayShorten": [legal["id"]]})
    assert legal["id"] not in api.every("/admin/exemptions", "id")
    assert replay["id"] in api.post("/admin/exemptions", shorter | {"forMs": HOUR})["warnings"][0]
    api.delete("/admin/exemptions", pattern=tenant)


def test_a_sweep_that_has_nothing_to_look_at_says_why(api, witness, tenant):
    witness.create_topic(tenant)
    assert f"{tenant} is not managed" in api.post("/admin/sweeps", {"topics": [tenant]})["warnings"][0]
    assert api.post("/admin/sweeps", {"topics": [f"{tenant}?"]})["warnings"] == ["No managed topic matches."]


def test_an_exemption_keeps_a_sweep_away_until_it_is_removed(api, home, witness, tenant):
    topic, reason = witness.create_topic(f"others.{tenant}", retention=HOUR), "<b>replay</b>\n\x1b[2J ž"
    added = api.post("/admin/exemptions", {"pattern": f"*.{tenant}", "forMs": HOUR, "reason": reason})
    assert (added["reason"], added["principal"]) == (reason, "ops")
    assert added["expiresAtMs"] - added["createdAtMs"] == HOUR
    assert any(added["id"].encode() in (one.value() or b"") for one in witness.consume("_elman.state"))
    api.post("/admin/exemptions", {"pattern": tenant, "forMs": HOUR, "reason": "another"})
    assert {f"*.{tenant}", tenant} <= set(api.every("/admin/exemptions", "pattern", limit=1))
    assert api.post("/admin/sweeps", {"topics": [topic]})["items"][0]["reason"] == "exempt"

    for query in ({}, {"id": added["id"], "pattern": tenant}):
        assert "either id or pattern" in api.delete("/admin/exemptions", **query, expect=400)
    assert [one["id"] for one in api.delete("/admin/exemptions", id=added["id"])["items"]] == [added["id"]]
    assert "may have ended already" in api.delete("/admin/exemptions", id=added["id"], expect=404)
    api.delete("/admin/exemptions", pattern=tenant)
    assert [line["principal"] for line in home.audit(topic=tenant)] == ["ops", "ops"]
    assert api.every("/admin/plan", "state", tenant=tenant) == ["drift"]


def test_an_exemption_needs_a_reason_and_an_end(api, tenant):
    fine = {"pattern": tenant, "forMs": HOUR, "reason": "why"}
    for bad in (
        {"reason": " "},
        {"reason": "x" * 1001},
        {"forMs": 0},
        {"forMs": 367 * DAY},
        {"pattern": "a b"},
    ):
        api.post("/admin/exemptions", fine | bad, expect=400)
    assert tenant not in api.every("/admin/exemptions", "pattern")


def test_the_history_is_filtered_and_paged_in_either_order(api, home, witness, tenant):
    a, b = witness.create_topics([f"events.{tenant}.{name}" for name in "ab"], retention=HOUR)
    api.post("/admin/sweeps", {"topics": [a, b]})
    last = api.patch(f"/admin/topics/{a}", {"configs": {"segment.ms": "1d"}})["auditId"]
    lines = sorted(home.audit(topic=a) + home.audit(topic=b), key=lambda line: (line["atMs"], line["id"]))
    ids = [line["id"] for line in lines]

    def found(**query):
        return api.every("/admin/audit", "id", **{"topic": f"*.{tenant}.*", "limit": 1} | query)

    assert (len(ids), found()) == (5, ids)
    assert (found(order="desc")[0], sorted(found(order="desc"))) == (last, sorted(ids))
    assert found(action="config_set") == found(since=lines[-1]["atMs"]) == [last]
    assert found(reason="below_min") == ids[2:4]  # Both topics have appeared first.
    assert api.get("/admin/audit", topic=b)["items"] == [line for line in lines if line["topic"] == b]
    assert last in [json.loads(one.value())["id"] for one in witness.consume("_elman.audit")]
    assert api.get("/admin/audit", action="nope", expect=400).startswith("action: ")


def test_a_reload_puts_a_good_file_in_force_and_refuses_a_bad_one(api, home, witness, tenant):
    topic, good = witness.create_topic(tenant), (home.folder / "elman.conf").read_text()
    try:
        home.config(good + "[kafka]\nretention.ms_min=8d")
        assert "retention.ms_min" in api.post("/admin/reload", expect=409)
        assert api.get("/admin/nodes/main")["settings"]["kafka.retention.ms_min"] == "1d"

        home.config(good + f"[rule:mine]\ntopics={topic}")
        assert api.post("/admin/reload")["result"] == "applied"
        assert api.get(f"/admin/topics/{topic}")["rule"] == "mine"
    finally:
        home.config(good)
        api.post("/admin/reload")
    assert api.post("/admin/reload")["result"] == "unchanged"


def test_ending_an_exemption_is_planned_without_changing_anything(api, witness, tenant):
    lossy = lane(witness, f"events.{tenant}.lossy", 30 * DAY, [9 * DAY, 8 * DAY, 0])
    covered = lane(witness, f"events.{tenant}.covered", 30 * DAY, [9 * DAY])
    witness.create_topic(f"events.{tenant}.fine", retention=3 * DAY)
    wide, narrow = (
        api.post("/admin/exemptions", {"pattern": pattern, "forMs": DAY, "reason": "replay"})["id"]
        for pattern in (f"events.{tenant}.*", covered)
    )
    ending = api.get(f"/admin/exemptions/{wide}/ending")
    assert [(cut["topic"], cut["hold"], cut["impact"]["records"]) for cut in ending["cuts"]] == [
        (lossy, "unconfirmed", 2)
    ]
    assert (ending["totalCuts"], ending["stillExempt"]) == (1, 1)
    assert api.get(f"/admin/exemptions/{narrow}/ending")["cuts"] == []
    assert {wide, narrow} <= set(api.every("/admin/exemptions", "id"))
    assert witness.retention(lossy) == 30 * DAY
    api.get("/admin/exemptions/ffffffff/ending", expect=404)


def test_an_exemption_that_matches_no_managed_topic_says_so(api, witness, tenant):
    topic = witness.create_topic(f"events.{tenant}.firewall", retention=3 * DAY)
    warnings = [
        api.post("/admin/exemptions", {"pattern": name, "forMs": DAY, "reason": "replay"})["warnings"]
        for name in (topic, f"events.{tenant}.firewal")
    ]
    assert warnings == [[], [f"No managed topic matches events.{tenant}.firewal now."]]
