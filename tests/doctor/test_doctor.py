import os
import re
import shutil
from dataclasses import replace

import pytest

from elman.cluster.connection.diagnosis import unreachable
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.protocol import wire
from elman.config.load import load_config
from elman.config.model import AuditSettings, Config, ElmanSettings
from elman.doctor.examine import check_versions, examine
from elman.doctor.folder import check_folder
from tests.deploy.acls import acls_of, grant, least_acls
from tests.rigs.witness import DAY

OWN_TOPICS = ("_elman.audit", "_elman.nodes", "_elman.state")


@pytest.fixture
def diagnose(elman):
    """The findings that are not ok, from a doctor in this process."""

    async def troubles(text):
        flags = {"elman.state_dir": str(elman.state_dir), "watch.disk_at": "100%"}
        config = load_config([elman.config(text)], flags=flags)
        async with KafkaAdmin(config.connection) as admin:
            return [finding for finding in await examine(admin, config) if finding.level != "ok"]

    return troubles


def plain(kafka):
    return f"[kafka]\nbootstrap_servers={kafka.bootstrap}\n"


def test_a_sound_setup_passes_and_is_left_as_it_was(elman, clean_kafka):
    witness = clean_kafka.witness
    own, inherited = witness.create_topic("events.acme.fw", retention=-1), witness.create_topic("others.acme")

    report = elman("doctor", "--json", "-b", clean_kafka.bootstrap, expect=0)

    assert report.stderr == ""
    assert report.json["summary"] == {"ok": len(report.json["items"]), "warning": 0, "error": 0}
    assert {item["check"] for item in report.json["items"]} == {
        *("connection", "cluster id", "api versions", "permissions", "matches", "own topics"),
        *("risks", "state folder"),
    }
    assert witness.cluster_id() in report.stdout
    witness.catch_up(clean_kafka.ids)
    assert (witness.topics(), witness.groups()) == ([own, inherited], [])
    assert (witness.overrides(own), witness.overrides(inherited)) == ({"retention.ms": "-1"}, {})
    assert not elman.state_dir.exists()


def test_without_kafka_it_exits_1_and_still_checks_the_folder(elman):
    elman.state_dir.write_text("a file")
    shown = elman("doctor", expect=1).stdout
    assert f"cannot reach Kafka at {elman.bootstrap}" in shown
    assert f"{elman.state_dir} is not a folder" in shown
    assert shown.endswith("2 errors.\n")


def test_patterns_and_rules_that_do_nothing_are_warnings_with_their_line(elman, clean_kafka):
    clean_kafka.witness.create_topic("events.acme.fw")
    rules = "[rule:a]\ntopics=events.*, Billing.[ab]*\n[rule:b]\ntopics=*.acme.*\n[elman]\nexclude=lab.*"
    rules += "\n[rule:c]\ntopics=events.acme.*"
    shown = elman("doctor", "-c", elman.config(plain(clean_kafka) + rules), expect=0).stdout
    assert "elman.conf:4): no topic matches Billing.[ab]*" in shown
    assert "elman.conf:6) governs no topic" in shown
    assert "elman.conf:8): no topic matches lab.*" in shown
    assert shown.count("elman.conf:10") == 1
    assert shown.endswith("4 warnings.\n")


async def test_no_managed_topic_is_a_warning(diagnose, clean_kafka):
    clean_kafka.witness.create_topic("orders")
    [finding] = await diagnose(plain(clean_kafka))
    assert (finding.level, finding.message) == ("warning", "No topic is managed, of 1 topic in sight")


async def test_another_cluster_is_an_error_and_is_asked_no_more(diagnose, kafka):
    [finding] = await diagnose(
        f"[kafka]\nbootstrap_servers={kafka.proxy.bootstrap}\n[elman]\ncluster_id=other"
    )
    assert (finding.check, finding.level) == ("cluster id", "error")
    assert kafka.witness.cluster_id() in finding.message
    assert set(+kafka.proxy.requests) == {wire.API_VERSIONS.key, wire.METADATA.key}


async def test_own_topics_that_lose_records_are_errors_until_the_commands_are_followed(diagnose, clean_kafka):
    witness = clean_kafka.witness
    witness.create_topics(["events.acme.fw", *OWN_TOPICS], retention=7 * DAY)
    findings = await diagnose(plain(clean_kafka))
    assert [(finding.check, finding.level) for finding in findings] == [("own topics", "error")] * 3
    for finding in findings:
        *_, topic, _, pairs = finding.command.split()
        witness.set_config(topic, dict(pair.split("=") for pair in pairs.split(",")))
    assert await diagnose(plain(clean_kafka)) == []
    assert witness.retention("_elman.audit") == 365 * DAY
    assert [witness.watermarks(topic) for topic in OWN_TOPICS] == [(0, 0)] * 3


async def test_a_damaged_state_file_is_named(diagnose, elman, kafka):
    elman.state_dir.mkdir()
    damaged = elman.state_dir / f"unsent-{kafka.witness.cluster_id()}.json"
    damaged.write_text("{")
    last = (await diagnose(plain(kafka)))[-1]
    assert (last.check, last.level) == ("state folder", "error")
    assert f"{damaged} is damaged" in last.message


async def test_with_no_acl_it_suggests_exactly_the_documented_ones(diagnose, clean_secured):
    topic = clean_secured.witness.create_topic("events.acme.fw")
    findings = await diagnose(clean_secured.ini())
    commands = [finding.command for finding in findings if finding.command]
    assert "error" in {finding.level for finding in findings}
    assert all("--allow-principal User:elman " in command for command in commands)
    assert set().union(*map(acls_of, commands)) == least_acls()

    grant(clean_secured, least_acls())
    [disks] = await diagnose(clean_secured.ini())
    assert (disks.level, disks.command.split()[-3:]) == ("warning", ["--operation", "Describe", "--cluster"])
    clean_secured.grant("elman", "cluster", "", "describe")
    assert await diagnose(clean_secured.ini()) == []
    assert (clean_secured.witness.topics(), clean_secured.witness.groups()) == ([topic], [])


async def test_each_documented_acl_is_missed_when_it_alone_is_gone(diagnose, clean_secured):
    clean_secured.witness.create_topics(["received.acme.fw", "events.acme.fw", "others.acme"])
    grant(clean_secured, least_acls())
    for acl in sorted(least_acls()):
        clean_secured.revoke("elman", *acl)
        [finding] = [one for one in await diagnose(clean_secured.ini()) if one.check == "permissions"]
        assert acl in acls_of(finding.command)
        assert finding.level == ("error" if acl[2] == "alter_configs" else "warning")
        clean_secured.grant("elman", *acl)


async def test_a_rule_gets_the_narrowest_acl_and_a_dry_run_need_not_write(diagnose, clean_secured):
    clean_secured.grant("elman", "cluster", "", "describe")
    clean_secured.witness.create_topic("billing.eu.in")
    grant(
        clean_secured, least_acls() | {("topic", "billing.*", op) for op in ("describe", "describe_configs")}
    )
    text = clean_secured.ini("MTLS") + "[rule:billing]\ntopics=billing.??.*\n[elman]\n"
    for dry_run, level in (("no", "error"), ("yes", "warning")):
        [finding] = await diagnose(f"{text}dry_run={dry_run}")
        assert (finding.level, finding.message) == (
            level,
            "elman may not change the retention of billing.eu.in",
        )
        assert acls_of(finding.command) == {("topic", "billing.*", "alter_configs")}
        assert "User:PRINCIPAL" in finding.command


def test_each_broker_is_judged_by_its_own_api_versions():
    full = dict.fromkeys(range(100), (0, 20))
    without = {key: span for key, span in full.items() if key != wire.INCREMENTAL_ALTER_CONFIGS.key}
    brokers = {
        1: full,
        2: without,
        3: full | {wire.DESCRIBE_LOG_DIRS.key: (2, 4)},
        4: unreachable("k4:1", "refused"),
    }
    findings = list(check_versions(brokers))
    assert [finding.level for finding in findings] == ["ok", "error", "warning", "error"]
    assert findings[1].message == "Broker 2 lacks IncrementalAlterConfigs v0"
    assert "k4:1" in findings[3].message


def test_the_state_folder_is_judged_without_being_touched(tmp_path, monkeypatch):
    folder = tmp_path / "a" / "state"
    config = Config(elman=ElmanSettings(state_dir=folder), audit=AuditSettings(1024, 1))

    def verdict(config=config):
        finding = check_folder(config)
        return f"{finding.level}: {finding.message}"

    assert verdict().startswith(f"ok: {folder} does not exist yet")
    assert list(tmp_path.iterdir()) == []
    folder.mkdir(parents=True)
    assert verdict().startswith(f"ok: {folder} is writable")
    assert verdict(replace(config, audit=AuditSettings(2**60, 1))).startswith("warning: ")
    usage = shutil.disk_usage(folder)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=10))
    assert verdict().startswith(f"error: The disk of {folder} is full")
    (folder / "audit.jsonl").symlink_to(tmp_path / "elsewhere")
    assert verdict() == f"error: In {folder}, elman needs a regular file for audit.jsonl"
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert verdict() == f"error: This user may not write to {folder}"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_under_sudo_a_file_that_the_daemon_does_not_own_is_noticed(tmp_path):
    (tmp_path / "lock").touch()
    os.chown(tmp_path, 10001, 10001)
    finding = check_folder(Config(elman=ElmanSettings(state_dir=tmp_path)))
    assert (finding.level, finding.command) == ("warning", f"chown -R 10001 {tmp_path}")


async def test_shrink_is_an_error_on_a_broker_that_gives_no_size_for_its_disks(
    clean_kafka, diagnose, monkeypatch
):
    real = KafkaAdmin.log_dirs

    async def as_before_3_3(admin, **how):
        sizeless = {"total_bytes": None, "usable_bytes": None}
        found = await real(admin, **how)
        return {broker: tuple(replace(one, **sizeless) for one in dirs) for broker, dirs in found.items()}

    monkeypatch.setattr(KafkaAdmin, "log_dirs", as_before_3_3)
    findings = await diagnose(plain(clean_kafka) + "[shrink]\nenabled=yes")
    (found,) = (finding for finding in findings if finding.check == "adjusting")
    assert (found.level, found.message) == (
        "error",
        "Broker 1 gives no size for its disks, so [shrink] cannot act there",
    )


def test_others_by_stream_is_pointed_out_until_the_suggested_rule_takes_it(elman, clean_kafka):
    clean_kafka.witness.create_topics(["others.acme", "others.acme.dns", "others.lab.dns"], retention=DAY)
    text = plain(clean_kafka) + "[elman]\nexclude=*.lab.*\n"
    shown = elman("doctor", "-c", elman.config(text), expect=0).stdout
    assert "the others lane is others.<tenant> alone: others.acme.dns\n" in shown
    rule = re.search(r"add (\[\S+\]) with (\S+),", shown)
    shown = elman("doctor", "-c", elman.config(f"{text}{rule[1]}\n{rule[2]}"), expect=0).stdout
    assert "others.acme.dns" not in shown
    assert "1 by rule others-by-stream" in shown


def test_exemptions_are_mentioned_only_if_one_covers_every_managed_topic(elman, clean_kafka):
    elman.bootstrap = clean_kafka.bootstrap
    clean_kafka.witness.create_topics(["events.acme.a", "others.acme"], retention=DAY)
    elman("exempt", "add", "events.acme.*", "--for", "1h", "--reason", "replay", expect=0)
    assert "left alone" not in elman("doctor", expect=0).stdout
    elman("exempt", "add", "*.acme*", "--for", "1h", "--reason", "stopped", expect=0)
    shown = elman("doctor", expect=0).stdout
    assert "Every managed topic is left alone because of" in shown
    assert "elman exempt remove --dry-run '*.acme*'" in shown


def test_every_request_that_a_service_lacks_is_named():
    lacking = (wire.INCREMENTAL_ALTER_CONFIGS, wire.JOIN_GROUP, wire.DESCRIBE_LOG_DIRS, wire.DELETE_RECORDS)
    offered = dict.fromkeys(set(range(100)) - {api.key for api in lacking}, (0, 20))
    (finding,) = check_versions({1: offered})
    assert finding.level == "error"
    assert re.findall(r"(\w+) v\d", finding.message) == [
        *("IncrementalAlterConfigs", "JoinGroup", "DescribeLogDirs", "DeleteRecords")
    ]
