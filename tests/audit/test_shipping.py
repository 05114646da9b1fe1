import base64
import json
import random
import threading

from elman.audit.capping import MAX_LIST_ITEMS, capped
from elman.audit.record import AuditRecord
from tests.rigs.brokers.proxy import Api
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import QUICK, assert_audit_whole


def noise(chars, seed=0):
    """Text that compression does not help."""
    return base64.b64encode(random.Random(seed).randbytes(chars * 3 // 4)).decode()


def hold(groups, **fields):
    lags = [{"group": name, "unread": unread} for unread, name in enumerate(groups)]
    impact = {"records": 5, "unreadGroups": groups, "groups": lags}
    return AuditRecord(action="hold", topic="events.acme.fw", impact=impact, **fields)


def write_lines(elman, records):
    elman.config(b"".join(record.to_line() for record in records).decode(), "state/audit.jsonl")


def shipped(witness):
    return {line["id"]: line for line in (json.loads(one.value()) for one in witness.consume("_elman.audit"))}


def test_long_lists_and_texts_are_cut_with_a_count_and_a_short_line_is_left_alone():
    short = hold(["siem"], note="why")
    assert capped(short) is short
    long = capped(hold([f"group-{number}" for number in range(5000)], note="x" * 5000))
    assert long.omitted == {"note": 1000, "impact.unreadGroups": 4950, "impact.groups": 4950}
    assert [lag["unread"] for lag in long.impact["groups"]] == list(range(4999, 4999 - MAX_LIST_ITEMS, -1))
    assert AuditRecord.from_line(long.to_line()) == long == capped(long)
    assert len(capped(hold(["g" * 32_000] * 100)).to_line()) < 2000

    reload = capped(
        AuditRecord(action="reload", before={"a": "1", "b": "2"}, after={"a": "3", "b": "x" * 70_000})
    )
    assert (reload.before, reload.after, reload.omitted) == ({"a": "1"}, {"a": "3"}, {"after": 1})


def test_no_line_stops_those_after_it_and_a_size_limit_on_the_topic_is_removed(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    witness.create_topic("_elman.audit", {"retention.bytes": 1024, "max.message.bytes": 2500}, retention=-1)
    records = [
        hold([noise(40, seed) for seed in range(30_000)]),  # as a release wrote it, with no cap
        AuditRecord(action="exempt_add", topic="a", note=noise(3900)),
        AuditRecord(action="hold", topic=noise(9000)),
        AuditRecord(id="\ud800", action="hold"),
        AuditRecord(action="correct", topic="last"),
    ]
    write_lines(elman, records)
    warnings = elman("apply", expect=0).stderr
    found = shipped(witness)
    assert [record.id in found for record in records] == [True, True, False, True, True]
    assert found[records[1].id]["omitted"] == {"note": 3650}
    assert f"Audit line {records[2].id} is too large for _elman.audit, which got none of it" in warnings
    assert witness.overrides("_elman.audit")["retention.bytes"] == "-1"
    assert not [item for item in elman("doctor", "--json").json["items"] if item["level"] == "error"]


def test_a_daemon_with_nothing_to_ship_also_removes_a_size_limit(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    elman("apply", expect=0)
    witness.set_config("_elman.audit", {"retention.bytes": 1024})
    elman.start(interval=QUICK)
    wait_until(lambda: witness.overrides("_elman.audit")["retention.bytes"] == "-1")


def test_a_cut_is_undone_while_kafka_holds_up_the_shipping_of_a_backlog(clean_kafka, elman):
    witness, go_on = clean_kafka.witness, threading.Event()
    topic = witness.create_topic("events.acme.fw", retention=3 * DAY)
    write_lines(elman, [AuditRecord(action="observed", topic=f"t{number}") for number in range(5000)])
    stuck = clean_kafka.proxy.delay(Api.PRODUCE, go_on, containing="_elman.audit", skip=1)
    daemon = elman.start("-b", clean_kafka.proxy.bootstrap, interval=QUICK)
    wait_until(lambda: stuck.hits and daemon.metric("elman_leader"))
    witness.set_retention(topic, HOUR, wait=False)
    wait_until(lambda: elman.audit(action="correct", outcome="applied"))
    daemon.wait_sweeps(3)
    assert witness.retention(topic) == 3 * DAY
    assert len(shipped(witness)) < 1000
    go_on.set()
    assert_audit_whole(elman, witness)
