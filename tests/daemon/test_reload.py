"""Config edits reach a running daemon, on a real broker."""

import signal

from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY
from tests.stories.checks import QUICK, assert_audit_whole, changes, lane, let_the_broker_expire

RELOADED = "elman_config_last_reload_successful"


def rule(days):
    return f"[rule:acme]\ntopics=events.acme.*\nmin={days}d\noptimal={days}d\nmax={days}d\n"


def test_every_way_of_changing_a_file_takes_effect_with_no_signal(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    topic = witness.create_topic("events.acme.fw", retention=10 * DAY)
    folder, main = elman.folder, elman.folder / "elman.conf"

    def mount(days):
        """As the kubelet updates a ConfigMap."""
        elman.config(rule(days), f"..{days}/elman.conf")
        (folder / "..data_tmp").symlink_to(f"..{days}")
        (folder / "..data_tmp").replace(folder / "..data")

    def save_as_vim(days):
        main.rename(folder / "elman.conf~")
        main.write_text(rule(days))

    def include(days):
        elman.config(rule(days), "conf.d/a.conf")
        elman.config("[general]\ninclude=conf.d/*.conf")

    mount(10)
    main.symlink_to("..data/elman.conf")
    daemon = elman.start("-c", main, interval="1h").wait_ready()
    edits = [
        mount,
        save_as_vim,
        lambda days: main.write_text(rule(days)),
        include,
        lambda days: elman.config(rule(days), "conf.d/a.conf"),
        lambda days: elman.config(rule(days), "conf.d/b.conf"),
    ]
    for days, edit in enumerate(edits, 11):
        edit(days)
        wait_until(lambda days=days: witness.retention(topic) == days * DAY)

    reloads = elman.audit(action="reload")
    assert [(line["before"]["rule:acme.max"], line["after"]["rule:acme.max"]) for line in reloads] == [
        (f"{days}d", f"{days + 1}d") for days in range(10, 16)
    ]
    assert reloads[0]["note"] == "The new policy moves 1 topic: 1 to 11d."
    assert reloads[0]["note"].removesuffix(".") in daemon.log
    assert_audit_whole(elman, witness)


def test_a_bad_edit_leaves_the_policy_in_force_and_a_lossy_one_waits_for_acceptance(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    topic = lane(witness, "events.acme.audit", 90 * DAY, [80 * DAY, 20 * DAY, 0])
    path = elman.config(rule(90))
    daemon = elman.start("-c", path, interval=QUICK).wait_ready()
    bad_edits = {
        "elman.conf:5": lambda: elman.config(rule(90).replace("max=90d", "max=ninety")),
        "the file is empty now": lambda: elman.config(""),
        "elman.conf: no such file": path.unlink,
    }
    for days, (cause, edit) in enumerate(bad_edits.items(), 100):
        edit()
        daemon.wait_log(cause)
        assert (daemon.metric(RELOADED), daemon.get("/ready").status) == (0, 200)
        witness.set_retention(topic, days * DAY, wait=False)
        wait_until(lambda days=days: (topic, days * DAY) in changes(elman))
        assert witness.retention(topic) == 90 * DAY
    assert daemon.log.count("Reload refused") == len(bad_edits)
    assert "no such file" in elman("reload", "-c", path, expect=2).stderr
    assert elman.audit(action="reload") == []

    elman.config(rule(30))
    wait_until(lambda: daemon.metric("elman_held_topics", hold="unconfirmed") == 1)
    let_the_broker_expire(witness)
    assert (daemon.metric(RELOADED), witness.retention(topic)) == (1, 90 * DAY)
    assert witness.watermarks(topic) == (0, 3)

    elman("apply", "--accept-loss", topic, "-c", path, expect=0)
    wait_until(lambda: witness.watermarks(topic) == (1, 3))


def test_the_command_and_sighup_say_what_came_of_a_reload(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    witness.create_topics(["events.acme.a", "events.acme.b", "events.beta.a"], retention=3 * DAY)
    elman.env = {"ELMAN_ELMAN__STATE_DIR": None}
    own = f"[elman]\nstate_dir={elman.state_dir}\n"
    path = elman.config(own)
    assert "no daemon is running" in elman("reload", "-c", path, expect=1).stderr
    daemon = elman.start("-c", path).wait_ready()

    daemon.signal(signal.SIGHUP)
    daemon.wait_log("The files match the running configuration")

    elman.config(own + "group=other\n" + rule(30))
    printed = elman("reload", "-c", path, expect=0).stdout
    assert "rule:acme.max: unset -> 30d" in printed
    assert "moves 2 topics: 2 to 30d" in printed
    assert "only after a restart: elman.group" in printed
    [again] = elman("reload", "--json", "-c", path, expect=0).json["items"]
    assert (again["node"], again["result"], again["needsRestart"]) == (
        daemon.id,
        "unchanged",
        ["elman.group"],
    )
    assert witness.groups() == ["elman"]

    elman.config(own + "intervall=5s")  # the state folder is found in a file that does not load
    assert "interval" in elman("reload", "-c", path, expect=2).stderr

    elman.config(own)
    daemon.freeze()
    assert "did not answer in time" in elman("reload", "--timeout", "1s", "-c", path, expect=1).stderr
    assert not list(elman.state_dir.glob("*.reload-*"))


def test_an_edit_starts_and_ends_a_dry_run_and_the_lease_with_it(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    topic = witness.create_topic("events.acme.fw", retention=30 * DAY)
    daemon = elman.start("-c", elman.config("[elman]\ndry_run=yes"), interval=QUICK).wait_ready()
    assert (witness.groups(), witness.retention(topic)) == ([], 30 * DAY)

    elman.config("[elman]\ndry_run=no")
    wait_until(lambda: witness.retention(topic) == 3 * DAY and "_elman.nodes" in witness.topics())
    assert daemon.roles == ["leader"]

    elman.config("[elman]\ndry_run=yes")
    witness.delete_groups("elman")  # which Kafka allows once it has no member
    witness.set_retention(topic, 30 * DAY)
    daemon.wait_sweeps(3)
    assert (daemon.roles, witness.retention(topic)) == (["dry_run"], 30 * DAY)
    assert [line["after"] for line in elman.audit(action="reload")] == [
        {"elman.dry_run": word} for word in ("no", "yes")
    ]
