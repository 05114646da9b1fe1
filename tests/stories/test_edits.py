"""No edit of the policy passes in silence: the warnings of a slip, and `plan --against`."""

import pytest

from tests.rigs.brokers.proxy import Api
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY
from tests.stories.checks import QUICK, by_topic, lane

LONG = "min=30d\noptimal=90d\nmax=1y\n"
OLD = f"[rule:audit]\ntopics=events.*.audit\n{LONG}"
MISSPELT = OLD.replace(".audit", ".audti")


@pytest.fixture
def witness(clean_kafka, elman):
    elman.bootstrap = clean_kafka.proxy.bootstrap
    return clean_kafka.witness


def against(elman, old, new, *arguments, expect):
    files = "-c", elman.config(new, "new.conf"), "--against", elman.config(old, "old.conf")
    return elman("plan", *files, *arguments, expect=expect)


def test_a_plan_a_reload_and_a_start_all_warn_of_what_matches_nothing(witness, elman):
    witness.create_topic("events.acme.audit", retention=90 * DAY)
    text = f"{MISSPELT}[rule:paying]\ntenants=acne\n[elman]\ndry_run=yes\nexclude=lab.*"
    warnings = (
        "elman.conf:2): no topic matches events.*.audti",
        "elman.conf:7): no topic is of tenant acne. Check the spelling; case matters. There is a tenant acme",
        "elman.conf:10): no topic matches lab.*",
    )
    path = elman.config(f"{OLD}[elman]\ndry_run=yes")
    assert elman("plan", "-c", path, expect=0).stderr == ""
    daemon = elman.start("-c", path, interval=QUICK).wait_ready()
    assert "no topic" not in daemon.log

    elman.config(text)
    daemon.wait_log(warnings[-1]).stop()
    restarted = elman.start("-c", path, interval=QUICK).wait_sweeps(3)
    planned = elman("plan", "-c", path, "--json", expect=0)
    for shown in (daemon.log, restarted.log, planned.stderr, "\n".join(planned.json["warnings"])):
        assert [shown.count(warning) for warning in warnings] == [1, 1, 1], shown


def test_only_what_the_edit_changes_is_shown_and_nothing_is_written(witness, elman):
    old = lane(witness, "events.acme.audit", 90 * DAY, [20 * DAY, 10 * DAY, 0])
    young = lane(witness, "events.beta.audit", 90 * DAY, [DAY, 0])
    drifting = lane(witness, "events.acme.fw", 30 * DAY, [20 * DAY, 0])

    items = by_topic(against(elman, OLD, MISSPELT, "--json", "--check", expect=3))
    assert {topic: item["expires"] for topic, item in items.items()} == {old: "yes", young: "no"}
    assert (items[old]["before"]["rule"], items[old]["after"]["rule"]) == ("audit", "default")
    shown = against(elman, OLD, MISSPELT, expect=0)
    assert shown.stdout.endswith("The edit changes 2 topics and shortens 2. It would expire records of 1.\n")
    assert "no topic matches events.*.audti" in shown.stderr
    assert drifting not in shown.stdout

    against(elman, OLD, MISSPELT, "--check", "--tenant", "beta", expect=0)
    assert "changes no topic" in against(elman, OLD, f"; a comment\n{OLD}", "--check", expect=0).stdout
    witness.catch_up([1])
    assert witness.topics() == sorted([old, young, drifting])
    assert witness.retentions([old, young]) == {old: 90 * DAY, young: 90 * DAY}


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("[kafka]", "[kafka]\nretention.ms_optimal=5d", 0),
        ("[kafka]", "[kafka]\nretention.ms_optimal=2d", 0),
        ("[kafka]\nretention.ms_optimal=5d", "[kafka]", 3),
        ("[kafka]", "[elman]\nexclude=events.*", 0),
        ("[elman]\nexclude=events.*", "[kafka]", 3),
        ("[kafka]", "[kafka]\nretention.ms_max=60d", 0),
        ("[kafka]", "[guard]\nenabled=no", 3),
        ("[elman]\ndry_run=yes", "[kafka]", 3),
        ("[kafka]", "[elman]\ndry_run=yes", 0),
    ],
)
def test_the_gate_closes_only_on_a_loss_that_the_old_file_would_not_have(witness, elman, old, new, code):
    """Under the default policy, the topic's cut to 3 days is held."""
    lane(witness, "events.acme.fw", 30 * DAY, [20 * DAY, 4 * DAY, 0])
    against(elman, old, new, "--check", expect=code)


@pytest.mark.parametrize("api", [Api.LIST_OFFSETS, Api.DESCRIBE_CONFIGS])
def test_a_loss_that_cannot_be_measured_never_passes(witness, clean_kafka, elman, api):
    lane(witness, "events.acme.audit", 90 * DAY, [20 * DAY, 0])
    clean_kafka.proxy.drop_request(api, times=None, containing="events.acme.audit")
    assert "no cut would" not in against(elman, OLD, MISSPELT, "--check", expect=1).stdout


def test_the_old_file_needs_no_secrets_but_must_be_there(witness, elman):
    secrets = "[kafka]\nsecurity_protocol=SASL_SSL\nsasl_password_file=gone\n[token:a]\nrole=read\nfile=gone"
    against(elman, secrets, "[kafka]", "--check", expect=0)
    assert "--against" in elman("plan", "--against", "missing.conf", "--check", expect=2).stderr


def test_the_loss_that_the_gate_names_is_the_one_that_the_edit_causes(witness, elman):
    topic = lane(witness, "events.acme.audit", 90 * DAY, [20 * DAY, 10 * DAY, DAY, 0])
    (item,) = against(elman, OLD, "[kafka]", "--json", expect=0).json["items"]
    elman("apply", "-c", "new.conf", "--accept-loss", topic, expect=0)
    wait_until(lambda: witness.watermarks(topic) == (2, 4), timeout=60)
    assert item["after"]["impact"]["records"] == 2


def test_an_exemption_does_not_hide_what_an_edit_will_do(witness, elman):
    topic = lane(witness, "events.acme.audit", 90 * DAY, [20 * DAY, 0])
    elman("exempt", "add", "*", "--for", "1h", "--reason", "stop", expect=0)
    shown = against(elman, OLD, MISSPELT, "--check", expect=3)
    assert f"{topic} happens only once an exemption" in shown.stderr


def test_a_comparison_says_what_it_leaves_open(witness, elman):
    topic = lane(witness, "events.acme.fw", DAY // 2, [0])
    dropped = against(elman, "[kafka]", "[kafka]\nretention.ms_min=1h", expect=0)
    assert f"drops a lengthening that is due for {topic}" in dropped.stdout
    same = elman("plan", "-c", "new.conf", "--against", "new.conf", expect=0)
    assert "the same policy. Both read" in same.stderr
    address, elman.bootstrap = elman.bootstrap, None
    old, new = (f"[kafka]\nbootstrap_servers={brokers}" for brokers in ("127.0.0.1:1", address))
    assert "names other brokers (127.0.0.1:1)" in against(elman, old, new, expect=0).stderr


def test_a_suggested_command_keeps_the_options_that_chose_the_cluster(witness, elman):
    topic = lane(witness, "events.acme.fw", 30 * DAY, [20 * DAY, 0])
    elman.config("[kafka]", "my site.conf")
    shown = elman("plan", "-c", "my site.conf", "-b", elman.bootstrap, expect=0).stdout
    assert f"elman apply --accept-loss {topic} -c 'my site.conf' -b {elman.bootstrap}\n" in shown
