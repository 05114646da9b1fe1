import os
import pty
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from tests.rigs.brokers.proxy import Api
from tests.rigs.processes.command import CHECKOUT
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.topics.rigs import inline


@pytest.fixture
def topic(elman, kafka, tenant):
    elman.bootstrap = kafka.bootstrap
    kafka.witness.produce(kafka.witness.create_topic(tenant), ages=[3 * DAY, 2 * DAY, 0])
    return tenant


def follow(elman, page, after=lambda command: None):
    """Run the page's commands in order, answering yes. Returns what each printed."""
    printed = {}
    for command in re.findall(r"(?m)^    elman (.*)", (CHECKOUT / page).read_text()):
        words, _, target = command.partition(" > ")
        result = inline(elman, *shlex.split(words), answer="y")
        if target:
            elman.config(result.stdout, target)
        printed[command] = result.stdout + result.stderr
        after(command)
    return printed


def test_a_cut_is_made_only_after_a_yes(elman, kafka, topic):
    cut = ("topic", "config", "set", topic, "--config", "retention.ms=1d")
    assert "--yes" in inline(elman, *cut, expect=2).stderr
    assert "would expire about 2 records" in inline(elman, *cut, answer="n", expect=1).stderr
    assert inline(elman, *cut, "--dry-run", "--json").json["items"][0]["impact"]["records"] == 2
    assert (kafka.witness.overrides(topic), elman.audit()) == ({}, [])
    assert "Changed 1 key on 1 topic." in inline(elman, *cut, answer="y").stdout
    assert kafka.witness.retention(topic) == DAY
    assert inline(elman, *cut, "--json").json["changed"] == 0


def test_ctrl_c_at_the_question_on_a_real_terminal_deletes_nothing(elman, kafka, topic):
    command = elman.command("topic", "records", "delete", topic, "--partition", 0, "--before-offset", 2)
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        command, env=elman.environment(), stdin=theirs, stdout=theirs, stderr=theirs
    ) as child:
        os.close(theirs)
        seen = b""
        while b"[y/N]" not in seen:
            seen += os.read(ours, 4096)
        # Python notices a signal that comes between the prompt and its read only when the read returns.
        wait_until(lambda: "(sleeping)" in Path(f"/proc/{child.pid}/status").read_text())
        child.send_signal(signal.SIGINT)
        assert child.wait(30) == 1
    os.close(ours)
    assert b"delete 2 records" in seen
    assert kafka.witness.watermarks(topic) == (0, 3)


def test_a_deletion_is_audited_as_the_user_behind_sudo(elman, kafka, topic):
    pairs = ("--before-offset", 2, "--partition", 0, "--partition", 4, "--before-offset", 1)
    result = elman("topic", "records", "delete", topic, *pairs, "--yes", "--json", env={"SUDO_USER": "ann"})
    assert (result.code, [item["lowWatermark"] for item in result.json["items"]]) == (1, [2, None])
    assert "no partition 4" in result.stderr
    assert kafka.witness.watermarks(topic) == (2, 3)
    assert [line["principal"].partition("@")[0] for line in elman.audit(action="records_delete")] == ["ann"]


def test_record_contents_reach_the_terminal_as_inert_text(elman, kafka, topic):
    values = ["\x1b]0;title\x07", "[bold]a\r\nb\u202e"]
    kafka.witness.produce(topic, values, headers=[("\x1b[2J", "v")])
    listed = inline(elman, "topic", "records", "list", topic, "--partition", 0, "--offset", 3).stdout
    assert [line.isprintable() for line in listed.removesuffix("\n").split("\n")] == [True] * 3
    assert r"[bold]a\r\nb\u202e" in listed


def test_the_deadline_ends_a_call_that_the_brokers_timeout_would_not(elman, kafka, topic):
    elman.bootstrap = kafka.proxy.bootstrap
    grow = ("topic", "partitions", "create", topic, "--count", 2, "--timeout", "1h", "--deadline", "3s")
    kafka.proxy.before(Api.CREATE_PARTITIONS, lambda: kafka.proxy.cut(close=False))
    assert "DEADLINE_EXCEEDED" in inline(elman, *grow, expect=1).stderr
    assert [line["outcome"] for line in elman.audit()] == ["unknown"]
    assert "DEADLINE_EXCEEDED" in inline(elman, *grow[:-1], "200ms", expect=1).stderr  # while connecting


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("config set a --config retention.ms", "KEY=VALUE"),
        ("config set a --config retention.ms=1d --config retention.ms=2d", "twice"),
        ("config set a --config retention.ms=3M", "minutes or months"),
        ("config set a --config retention.ms=1d --reason x", "--exempt-for"),
        ("config set a --config retention.ms=1d --exempt-for 2y", "366d"),
        ("config reset a", "then a key"),
        ("partitions create a --count 0", "--count"),
        ("partitions create a --count 3 --assign 1,1", "twice"),
        ("partitions create a --count 3 --assign 1,-2", "negative"),
        ("partitions create a --count 3 --assign 1,2 --assign 1", "same number"),
        ("partitions create a --count 3 --assign one", "broker ids"),
        ("records list a --partition 0 --offset 1 --timestamp 1h", "not both"),
        ("records delete a --partition 0 --before-offset -1 --yes", "negative"),
        ("records delete a --partition 0 --partition 1 --before-offset 5", "its own"),
        ("records delete a --partition 0 --before-offset 1 --partition 0 --before-offset 5", "twice"),
        ("apply -f missing.yaml", "no such file"),
    ],
)
def test_bad_usage_is_refused_before_kafka_is_asked(elman, command, words):
    assert words in inline(elman, "topic", *command.split(), expect=2).stderr


@pytest.mark.parametrize(
    "command",
    ["describe", "config describe", "export", "records list --partition 0", "partitions create --count 2"],
)
def test_a_mistyped_topic_gets_a_suggestion_and_is_not_created(elman, kafka, topic, command):
    result = inline(elman, "topic", *command.split(), f"{topic}x", expect=1)
    assert f"UNKNOWN_TOPIC_OR_PARTITION: there is no topic {topic}x; did you mean {topic}?" in result.stderr
    assert f"{topic}x" not in kafka.witness.topics()


def test_the_manuals_commands_work(elman, clean_kafka3):
    witness, elman.bootstrap = clean_kafka3.witness, clean_kafka3.address(1)
    witness.create_topics(["events", "orders", "events.acme.firewall"], partitions=3, replicas=2)
    for partition in (0, 1):
        witness.produce("events", keys=list(map(str, range(1300))), partition=partition)
    witness.catch_up(clean_kafka3.ids)
    elman.config(
        re.search(r"```yaml\n(.*?)```", (CHECKOUT / "docs/topics.md").read_text(), re.S)[1], "topics.yaml"
    )

    printed = follow(elman, "docs/topics.md")

    assert printed["topic apply -f topics.yaml"].startswith("Done: 2 unchanged.\n")
    witness.catch_up(clean_kafka3.ids)
    assert witness.layout("events")[3:] == [[2, 1], [1, 3]]
    assert [witness.watermarks("events", index)[0] for index in (0, 1)] == [1000, 500]
    retentions = {"events.acme.firewall": 30 * DAY, "events.acme.dns": 5 * DAY, "events.acme.vpn": 3 * DAY}
    assert witness.retentions(retentions) == retentions
    assert witness.overrides("events") == witness.overrides("orders") == {}


def test_the_runbook_for_a_consumer_gains_time_beyond_the_ceiling(elman, clean_kafka):
    witness, elman.bootstrap, topic = clean_kafka.witness, clean_kafka.bootstrap, "received.acme.firewall"
    witness.create_topic(topic, retention=3 * DAY)
    witness.produce(topic, ages=[70 * HOUR, 0])
    witness.commit("parsec", topic, {0: 0})
    for hours in (80, 100):  # The record has used three quarters of the first ceiling too.
        elman("apply", "-c", elman.config(f"[extend]\nenabled=yes\ndisk_limit=100%\nmax={hours}h"), expect=0)
        assert witness.retention(topic) == hours * HOUR

    printed = "".join(follow(elman, "docs/runbooks/consumer-is-down.md").values())

    assert "This ends its extension for parsec, so it does not return to 3d." in printed
    elman("apply", expect=0)
    assert (witness.retention(topic), witness.watermarks(topic)) == (14 * DAY, (0, 2))


def test_the_runbook_for_full_disks_frees_space_and_puts_things_back(elman, clean_kafka):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    starts = {"received.acme.fw": 2, "events.acme.fw": 1, "events.globex.fw": 0}
    for name in witness.create_topics(starts, {"segment.ms": 2 * HOUR}, retention=7 * DAY):
        witness.produce(name, ages=[2 * DAY, 12 * HOUR, 0])

    def wait_for_space(command):
        if command.startswith("audit list"):
            wait_until(lambda: {name: witness.watermarks(name)[0] for name in starts} == starts)

    follow(elman, "docs/runbooks/disks-are-filling.md", wait_for_space)
    assert [witness.watermarks(name)[0] for name in starts] == list(starts.values())
    assert witness.overrides("received.acme.fw") == {"retention.ms": str(3 * DAY)}
    assert witness.retention("events.globex.fw") == 7 * DAY
