"""Questions on a real terminal. An answer covers what was shown, and no more."""

import pytest

from tests.rigs.processes.terminal import Terminal
from tests.rigs.witness import DAY, MINUTE
from tests.stories.checks import lane

A, B = TOPICS = ["events.acme.a", "events.acme.b"]


@pytest.fixture
def witness(clean_kafka, elman):
    elman.bootstrap = clean_kafka.bootstrap
    for topic in TOPICS:
        lane(clean_kafka.witness, topic, 30 * DAY, [9 * DAY, 8 * DAY, 0])
    return clean_kafka.witness


@pytest.mark.parametrize("names", [(), ("events.*",)])
def test_accepting_without_names_lists_the_losses_and_no_changes_nothing(witness, elman, names):
    with Terminal(elman, "apply", "--accept-loss", *names) as terminal:
        listed = terminal.question()
        terminal.answer("n")
        terminal.end(1)
    assert f"{A}: 30d -> 3d would expire about 2 records" in listed
    assert "In all about 4 records of 2 topics may be lost" in listed
    assert (set(witness.retentions(TOPICS).values()), elman.audit()) == ({30 * DAY}, [])


def test_names_yes_and_scripts_are_not_asked(witness, elman):
    with Terminal(elman, "apply", "--accept-loss", A) as terminal:
        terminal.end(0)
    with Terminal(elman, "apply", "--accept-loss", "--yes", "*.b") as terminal:
        terminal.end(0)
    third = lane(witness, "events.acme.c", 30 * DAY, [9 * DAY])
    elman("apply", "--accept-loss", expect=0)
    assert set(witness.retentions([A, B, third]).values()) == {3 * DAY}


@pytest.mark.parametrize(("answer", "code", "retention"), [("n", 3, 30 * DAY), ("y", 0, 3 * DAY)])
def test_a_group_or_a_hold_that_appears_while_apply_asks_is_asked_about(
    witness, elman, answer, code, retention
):
    with Terminal(elman, "apply", "--accept-loss") as terminal:
        terminal.question()
        witness.commit("siem", B, {0: 0})
        late = lane(witness, "events.acme.late", 30 * DAY, [9 * DAY])
        terminal.answer("y")
        again = terminal.question()
        terminal.answer(answer)
        terminal.end(code)
    assert "not yet read by siem" in again
    assert [topic for topic in (A, B, late) if f"{topic}: 30d" in again] == [B, late]
    assert witness.retentions([A, B, late]) == {A: 3 * DAY, B: retention, late: retention}


@pytest.mark.parametrize(
    "command",
    [
        f"topic config set {A} --config retention.ms=2d",
        f"topic config reset {A} retention.ms",
        "topic apply -f topics.yaml",
        f"topic records delete {A} --partition 0 --before-offset 2",
    ],
)
def test_a_topic_command_asks_again_when_a_group_appears(witness, elman, command):
    elman.config(f"topics:\n- {{name: {A}, partitions: 1, config: {{retention.ms: 2d}}}}", "topics.yaml")
    witness.create_topic("inheriting")
    with Terminal(elman, *command.split()) as terminal:
        assert "siem" not in terminal.question()
        witness.commit("siem", A, {0: 0})
        terminal.answer("y")
        assert "not yet read by siem" in terminal.question()
        assert (witness.retention(A), witness.watermarks(A)) == (30 * DAY, (0, 3))
        terminal.answer("y")
        terminal.end(0)
    assert [line["impact"]["unreadGroups"] for line in elman.audit(outcome="applied")] == [["siem"]]


def test_a_shorter_exemption_replaces_a_longer_one_only_on_a_yes_and_the_line_names_it(witness, elman):
    add = ("exempt", "add", A, "--reason")
    legal = elman(*add, "legal hold", "--for", "90d", "--json", env={"SUDO_USER": "ann"}).json["items"]
    with Terminal(elman, *add, "replay", "--for", "48h") as terminal:
        assert "by ann until" in terminal.question()
        terminal.answer("n")
        terminal.end(1)
    assert elman("exempt", "list", "--json").json["items"] == legal

    with Terminal(elman, *add, "replay", "--for", "48h") as terminal:
        terminal.answer("y")
        terminal.end(0)
    line = elman.audit(action="exempt_add")[-1]
    assert (legal[0]["id"] in line["note"], "legal hold" in line["note"]) == (True, True)
    assert line["before"]["until"] > line["after"]["until"]
    assert "has shortened exemption" in elman(*add, "a script", "--for", "1h", expect=0).stderr
    with Terminal(elman, *add, "longer", "--for", "2h") as terminal:
        terminal.end(0)


def test_an_exemption_of_a_bare_number_is_refused_on_a_terminal_and_explained_to_a_script(witness, elman):
    command = ("topic", "config", "set", A, "--config", "retention.ms=60d", "--exempt-for", "86400")
    with Terminal(elman, *command) as terminal:
        assert "86400 is milliseconds" in terminal.end(2)
    assert witness.retention(A) == 30 * DAY
    assert "86400 is milliseconds, so 1m26s" in elman(*command, expect=0).stderr
    assert witness.retention(A) == 60 * DAY


def exempt_in_a_later_version(witness):
    witness.produce("_elman.state", ['{"v": 2, "pattern": "*.a"}'], keys=["exemption:abc123"])


def make_again(witness):
    witness.delete_topics(A)
    lane(witness, A, 30 * DAY, [29 * DAY, 28 * DAY, 0])  # The broker would expire older ones by itself.


def backfill(witness):
    witness.produce(A, ages=[3 * DAY - 10 * MINUTE] * 300, partition=1)


@pytest.mark.parametrize(
    ("meanwhile", "words"),
    [
        (exempt_in_a_later_version, "exemption abc123 cannot be understood"),
        (make_again, "no longer what was shown"),
        (backfill, "now and 300 more within the hour"),
    ],
)
def test_an_answer_to_apply_does_not_cover_what_happens_while_it_asks(witness, elman, meanwhile, words):
    elman("topic", "partitions", "create", A, "--count", "2", expect=0)
    elman("apply", expect=3)
    with Terminal(elman, "apply", "--accept-loss", "*.a") as terminal:
        terminal.question()
        meanwhile(witness)
        terminal.answer("y")
        assert words in terminal.question()
        terminal.answer("n")
        terminal.end(3)
    assert witness.retention(A) == 30 * DAY


def test_a_size_limit_is_asked_about_again_when_the_topic_leaps(witness, elman):
    with Terminal(elman, "topic", "config", "set", A, "--config", "retention.bytes=100") as terminal:
        terminal.question()
        witness.produce(A, ages=[0] * 300)
        terminal.answer("y")
        assert "no longer what was shown" in terminal.question()
        terminal.answer("n")
        terminal.end(1)
    assert "retention.bytes" not in witness.overrides(A)
