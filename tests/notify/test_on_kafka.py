"""Daemons on a real broker, and servers on loopback that take, refuse or hold their messages."""

import json
import time
from itertools import pairwise

from tests.rigs.hook import HANG, SECRET
from tests.rigs.processes.daemon import leader_of
from tests.rigs.processes.timings import SHORT_SESSION
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import QUICK, lane

QUICK_MESSAGES = {"NOTIFY_QUIET_S": 0.3, "NOTIFY_MAX_RETRY_S": 2}


def target(name, hook, on="exempt_add"):
    return f"[notify:{name}]\nurl={hook.url}\non={on}\n"


def exempt(elman, pattern, *arguments):
    elman("exempt", "add", pattern, "--for", "1h", "--reason", "a test", *arguments, expect=0)


def told(hook):
    return [item["topic"] for body in hook.bodies for item in body["items"]]


def finding(elman, *arguments):
    (found,) = (
        one for one in elman("doctor", "--json", *arguments).json["items"] if one["check"] == "notify"
    )
    return found


def test_a_line_is_sent_once_by_two_nodes_and_outlasts_an_outage_and_a_killed_leader(
    clean_kafka, elman, hooks
):
    hook, elman.bootstrap = hooks(), clean_kafka.bootstrap
    elman.timings |= SHORT_SESSION | QUICK_MESSAGES
    laptop, path = elman.another(), elman.config(target("ops", hook))
    exempt(laptop, "before.*")
    daemons = [node.start("-c", path, interval=QUICK).wait_ready() for node in (elman, elman.another())]
    leader = leader_of(daemons)
    exempt(laptop, "first.*")
    wait_until(lambda: leader.metric("elman_notifications_total", outcome="sent"))
    assert finding(laptop, "-c", path)["level"] == "ok"

    hook.answer = 500, {}
    exempt(laptop, "second.*")
    wait_until(lambda: leader.metric("elman_notify_failing", target="ops") == 1 and len(hook.tries) >= 4)
    waits = [later - earlier for (earlier, _), (later, _) in pairwise(hook.tries[1:4])]
    assert [wait >= least for wait, least in zip(waits, (0.5, 1), strict=True)] == [True, True]
    failing = finding(laptop, "-c", path)
    assert (failing["level"], failing["command"]) == ("error", "elman notify test ops")
    assert "it answered 500" in failing["message"]
    assert leader.log.count("Cannot notify [notify:ops]") == 1

    leader.kill()
    exempt(laptop, "third.*")
    hook.answer = 200, {}
    wait_until(lambda: len(told(hook)) >= 3)
    (survivor,) = (daemon for daemon in daemons if daemon is not leader)
    wait_until(lambda: finding(laptop, "-c", path)["level"] == "ok")
    assert survivor.metric("elman_notify_failing", target="ops") == 0
    assert told(hook) == ["first.*", "second.*", "third.*"]

    everything = [daemon.log for daemon in daemons] + [survivor.get(f"/admin/nodes/{survivor.id}").text]
    everything += [path.read_text() for path in elman.state_dir.iterdir()]
    for topic in ("_elman.audit", "_elman.state", "_elman.nodes"):
        everything += [str(record.value()) for record in clean_kafka.witness.consume(topic)]
    assert not [text for text in everything if SECRET in text or hook.address in text]


def test_a_first_sweeps_holds_are_one_message_and_a_target_that_hangs_delays_nothing(
    clean_kafka, elman, hooks
):
    witness, good, hanging = clean_kafka.witness, hooks(), hooks()
    hanging.answer, elman.timings["NOTIFY_TIMEOUT_S"] = HANG, 250
    for number in range(12):
        lane(witness, f"events.acme.s{number}", -1, [9 * DAY] * (number + 1))
    topic = witness.create_topic("events.acme.fw", retention=3 * DAY)
    path = elman.config(target("hanging", hanging, "hold") + f"[notify:ops]\nurl={good.url}\n")
    daemon = elman.start("-b", clean_kafka.bootstrap, "-c", path, interval=QUICK)
    wait_until(lambda: good.bodies and hanging.tries)
    witness.set_retention(topic, HOUR, wait=False)
    wait_until(lambda: elman.audit(action="correct", outcome="applied"))
    assert witness.retention(topic) == 3 * DAY
    assert [body["counts"] for body in good.bodies] == [{"hold": 12}]
    assert told(good) == [f"events.acme.s{number}" for number in (11, 10, 9, 8, 7)]
    assert (len(hanging.tries), daemon.stop()) == (1, 0)


def test_retry_after_outlasts_a_restart_and_a_target_that_comes_back_starts_from_now(
    clean_kafka, elman, hooks
):
    hook, elman.bootstrap = hooks(), clean_kafka.bootstrap
    elman.timings |= QUICK_MESSAGES
    path, hook.answer = elman.config(target("ops", hook)), (429, {"Retry-After": "6"})
    daemon = elman.start("-c", path, interval=QUICK).wait_ready()
    exempt(elman, "first.*")
    wait_until(lambda: "429" in finding(elman, "-c", path)["message"])
    daemon.stop()
    hook.answer = 200, {}
    daemon = elman.start("-c", path, interval=QUICK)
    wait_until(lambda: daemon.metric("elman_notifications_total", outcome="sent"))
    assert hook.tries[-1][0] - hook.tries[-2][0] >= 6

    def stored():
        return json.loads(next(elman.state_dir.glob("notify-*.json")).read_text())["targets"]

    elman.config("[elman]\nlanes=events\n")
    wait_until(lambda: not stored())
    exempt(elman, "unwatched.*")
    elman.config(target("ops", hook))
    wait_until(stored)
    exempt(elman, "second.*")
    wait_until(lambda: len(told(hook)) > 1)
    assert told(hook) == ["first.*", "second.*"]
    assert SECRET not in json.dumps(elman.audit(action="reload"))


def test_nodes_that_acls_keep_from_elmans_topics_each_send_their_own_lines(clean_secured, elman, hooks):
    hook = hooks()
    elman.timings |= QUICK_MESSAGES
    clean_secured.grant("elman", "topic", "events.*", "describe", "alter_configs")
    path = elman.config(clean_secured.ini("PLAIN") + target("ops", hook))
    nodes = [elman, elman.another()]
    daemons = [node.start("-c", path, interval=QUICK).wait_ready() for node in nodes]
    hook.answer = 500, {}
    for number, node in enumerate(nodes):
        exempt(node, f"node{number}.*", "-c", path)
    wait_until(lambda: all(daemon.metric("elman_notify_failing") for daemon in daemons))
    wait_until(lambda: finding(elman, "-c", path)["level"] == "error")
    daemons[0].kill()
    hook.answer = 200, {}
    elman.start("-c", path, interval=QUICK)
    wait_until(lambda: len(told(hook)) >= 2)
    assert sorted(told(hook)) == ["node0.*", "node1.*"]


def test_neither_an_odd_line_nor_a_deleted_audit_topic_costs_a_message_or_repeats_one(
    clean_kafka, elman, hooks
):
    hook, witness, elman.bootstrap = hooks(), clean_kafka.witness, clean_kafka.bootstrap
    elman.timings |= QUICK_MESSAGES
    daemon = elman.start(
        "-c", elman.config(target("ops", hook, "exempt_add,observed")), interval=QUICK
    ).wait_ready()
    exempt(elman, "first.*")
    odd = {
        "id": "1",
        "atMs": int(time.time() * 1000),
        "action": "observed",
        "topic": "odd",
        "records": 10**400,
    }
    odd |= {"after": {"retention.ms": "9" * 5000}, "impact": {"records": float("nan")}}
    wait_until(lambda: told(hook))
    witness.produce("_elman.audit", [json.dumps(odd)])
    wait_until(lambda: daemon.metric("elman_notifications_total", outcome="sent") == 2)
    assert "NaN" not in elman("audit", "list", "--json", expect=0).stdout
    elman("audit", "list", expect=0)
    elman("report", expect=0)

    hook.answer = 503, {}
    exempt(elman, "waiting.*")
    wait_until(lambda: daemon.metric("elman_notify_failing"))
    witness.delete_topics("_elman.audit", wait=False)
    daemon.wait_log("ships all its audit lines again")
    hook.answer = 200, {}
    wait_until(lambda: len(told(hook)) > 2)
    assert told(hook) == ["first.*", "odd", "waiting.*"]
