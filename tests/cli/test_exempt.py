import pytest

from tests.cli.test_explain import HOSTILE
from tests.rigs.brokers.proxy import Api
from tests.rigs.processes.terminal import Terminal
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY
from tests.stories.checks import assert_audit_whole, lane, started


def test_an_exemption_from_a_laptop_binds_the_daemon_until_it_is_removed_or_ends(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    removed, ending = witness.create_topics(["events.acme.a", "events.beta.b"], retention=30 * DAY)
    laptop = elman.another()
    added = laptop("exempt", "add", "events.*", "--for", "48h", "--reason", HOSTILE, expect=0)
    assert "Exempted events.* (2 topics) until" in added.stdout
    daemon = started(elman)
    assert daemon.metric("elman_topics", state="skipped") == 2
    assert [one["reason"] for one in elman("exempt", "list", "--json", expect=0).json["items"]] == [HOSTILE]
    listed = elman("exempt", "list", expect=0).stdout

    laptop("exempt", "add", ending, "--for", "2s", "--reason", HOSTILE, expect=0)
    laptop("exempt", "remove", "events.*", expect=0)
    wait_until(lambda: set(witness.retentions([removed, ending]).values()) == {3 * DAY})
    assert_audit_whole(elman, witness)
    assert [line["action"] for line in elman.audit(topic=ending)] == ["exempt_expire", "correct"]
    assert [line["action"] for line in laptop.audit()] == ["exempt_add", "exempt_add", "exempt_remove"]
    for shown in (listed, daemon.log, laptop("audit", "list", expect=0).stdout):
        assert "[red]x\\x1b[2J\\nERROR forged\\u202e" in shown
        assert "\x1b" not in shown


def test_an_exemption_that_kafka_did_not_take_is_a_failure(clean_kafka, elman):
    elman.bootstrap = clean_kafka.proxy.bootstrap
    arguments = ("exempt", "add", "events.*", "--for", "1h", "--reason", "replay")
    outage = clean_kafka.proxy.drop_request(Api.PRODUCE, times=None)
    assert f"only an elman that uses {elman.state_dir}" in elman(*arguments, expect=1).stderr
    outage.end()
    assert "no managed topic matches events.*" in elman(*arguments, expect=0).stderr
    assert len(elman.another()("exempt", "list", "--json", expect=0).json["items"]) == 1
    elman("exempt", "remove", "events.*", expect=0)


def test_a_bare_number_is_no_length_for_an_exemption(elman):
    """48 would be milliseconds, and the exemption over before it was printed."""
    refused = elman("exempt", "add", "events.*", "--for", "48", "--reason", "replay", expect=2)
    assert "48h" in refused.stderr


def patterns_in_force(elman):
    return sorted(one["pattern"] for one in elman("exempt", "list", "--json", expect=0).json["items"])


def test_named_exemptions_end_together_or_not_at_all(clean_kafka, elman):
    elman.bootstrap = clean_kafka.bootstrap
    for pattern in ("a.*", "b", "c"):
        elman("exempt", "add", pattern, "--for", "1h", "--reason", "replay", expect=0)
    assert "typo" in elman("exempt", "remove", "a.*", "typo", expect=2).stderr
    assert patterns_in_force(elman) == ["a.*", "b", "c"]
    assert "Removed 2 exemptions." in elman("exempt", "remove", "a.*", "b", "b", expect=0).stdout
    assert patterns_in_force(elman.another()) == ["c"]
    assert len(elman.audit(action="exempt_remove")) == 2


def test_a_search_shows_the_cuts_that_would_follow_and_ends_nothing_without_consent(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    topics = [
        lane(witness, f"events.{name}.fw", 30 * DAY, [9 * DAY, 0]) for name in ("acme", "beta", "gamma")
    ]
    for pattern, reason in (*((topic, "Revert of 1") for topic in topics), ("*.gamma.*", "replay")):
        elman("exempt", "add", pattern, "--for", "1h", "--reason", reason, expect=0)
    search, everything = ("exempt", "remove", "--reason", "revert"), patterns_in_force(elman)

    plan = elman(*search, "--dry-run", "--json", expect=0).json["plan"]
    assert [item["state"] for item in plan["items"]] == ["held", "held", "skipped"]
    assert "add --yes" in elman(*search, expect=2).stderr
    with Terminal(elman, *search) as terminal:
        assert "End 3 exemptions?" in terminal.question()
        terminal.answer("n")
        terminal.end(expect=1)
    assert patterns_in_force(elman) == everything

    elman(*search, "--matching", "*.[ag]*", "--yes", expect=0)
    assert patterns_in_force(elman) == ["*.gamma.*", "events.beta.fw"]
    elman("exempt", "remove", "--all", "--yes", expect=0)
    assert patterns_in_force(elman.another()) == []
    assert set(witness.retentions(topics).values()) == {30 * DAY}


def test_a_search_asks_again_about_a_cut_that_has_come_up_meanwhile(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    topic = lane(witness, "events.acme.fw", 7 * DAY, [5 * DAY, 0])
    elman("exempt", "add", topic, "--for", "1h", "--reason", "replay", expect=0)
    with Terminal(elman, "exempt", "remove", "--all", "--json") as terminal:
        assert "by the default policy" in terminal.question()
        witness.set_retention(topic, 30 * DAY)
        terminal.answer("y")
        assert "above_max" in terminal.question()
        terminal.answer("n")
        terminal.end(expect=1)
    assert patterns_in_force(elman) == [topic]


@pytest.mark.parametrize("arguments", [(), ("a", "--all"), ("--matching", ""), ("--reason", " ", "--yes")])
def test_an_unset_shell_variable_never_stands_for_every_exemption(elman, arguments):
    assert "--all" in elman("exempt", "remove", *arguments, expect=2).stderr
