"""The daemon and the commands on a secured broker, with the ACLs that the docs list and no other."""

import re
import shutil

import pytest

from tests.deploy.acls import acls_of, grant, least_acls
from tests.deploy.documents import quoted, section, table
from tests.logins.test_stores import PASSWORD, key_store, trust_store
from tests.rigs.brokers.secured import LOGINS
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import QUICK, assert_audit_whole, by_topic, complaints, lane

PAGE, LOGINS_PAGE = "secured-clusters.md", "logins.md"
DISKS_UNSEEN = "The disks cannot be seen"
FILES = ("sasl_token_file", "ssl_certfile", "ssl_keyfile")


@pytest.fixture
def cluster(clean_secured):
    grant(clean_secured, least_acls())
    return clean_secured


def secrets_of(connection):
    found = [connection.sasl_password]
    if connection.sasl_token_file:
        found.append(connection.sasl_token_file.read_text().split(".")[1])
    if connection.ssl_keyfile:
        found.append(connection.ssl_keyfile.read_text().splitlines()[2])
    return [secret for secret in found if secret]


def assert_corrects(elman, cluster, secrets, *arguments):
    """A daemon leads and corrects a topic, and leaves no secret anywhere. Returns the audit line."""
    witness = cluster.witness
    topic = witness.create_topic("events.acme.fw", retention=HOUR)
    daemon = elman.start(*arguments, interval=QUICK, env={"ELMAN_LOGGING__VERBOSE": "yes"}).wait_ready()
    wait_until(lambda: witness.retention(topic) == 3 * DAY and elman.audit(topic=topic))
    assert_audit_whole(elman, witness)
    assert daemon.roles == ["leader"]
    wait_until(lambda: "_elman.nodes" in witness.topics() and witness.consume("_elman.nodes"))
    traces = [daemon.get("/metrics").text, daemon.get("/admin/nodes").text]
    traces += [repr(record.value()) for record in witness.consume("_elman.nodes")]
    assert daemon.stop() == 0
    traces += [daemon.log, *(file.read_text() for file in elman.state_dir.iterdir())]
    assert [trace for trace in traces for secret in secrets if secret in trace] == []
    return elman.audit(topic=topic)[0]


@pytest.mark.parametrize("login", LOGINS)
def test_the_daemon_corrects_with_each_way_to_log_in_and_shows_no_secret(cluster, elman, login):
    connection = cluster.connection(login)
    config = elman.config(cluster.ini(login, **{key: getattr(connection, key) for key in FILES}))
    line = assert_corrects(elman, cluster, secrets_of(connection), "-c", config)
    assert line["principal"] == "elman"


def test_librdkafkas_names_and_systemds_credentials_log_in(cluster, elman, tmp_path):
    topic = cluster.witness.create_topic("events.acme.fw", retention=HOUR)
    (credentials := tmp_path / "credentials").mkdir()
    (credentials / "sasl_password").write_text(cluster.password("elman") + "\n")
    shutil.copy(cluster.authority.file, credentials / "ca.pem")
    config = elman.config(f"""
        [kafka]
        bootstrap.servers={cluster.address(1, "SASLTLS")}
        security.protocol=sasl_ssl
        sasl.mechanisms=SCRAM-SHA-256
        sasl.username=elman
        ssl.ca.location=ca.pem
    """)
    elman("apply", "-c", config, env={"CREDENTIALS_DIRECTORY": credentials}, expect=0)
    assert cluster.witness.retention(topic) == 3 * DAY


def test_each_documented_example_logs_in(cluster, elman):
    topic = cluster.witness.create_topic("events.acme.fw", retention=HOUR)
    certificate, key = cluster.authority.issue("elman")
    for source, name in ((cluster.authority.file, "ca.pem"), (certificate, "elman.pem"), (key, "elman.key")):
        shutil.copy(source, elman.folder / name)
    elman.config(cluster.password("elman"), "kafka-password")
    trust_store(elman.folder / "truststore.jks", cluster.authority)
    key_store(elman.folder / "elman.p12", cluster.authority)
    for name in ("truststore-password", "keystore-password"):
        elman.config(PASSWORD, name)
    sections = section(LOGINS_PAGE, "PLAIN and SCRAM") + section(LOGINS_PAGE, "Certificates and stores")
    examples = re.findall(r"```ini\n(.*?)```", sections, re.DOTALL)
    for example, listener in zip(examples, ("SASLTLS", "MTLS", "MTLS"), strict=True):
        config = elman.config(example)
        plan = elman("plan", "--json", "-c", config, "-b", cluster.address(1, listener), expect=0)
        assert by_topic(plan)[topic]["state"] == "drift"


def test_each_failed_login_exits_1_with_its_own_documented_words(secured, elman):
    expired = elman.config(secured.token("elman", lifetime=-600), "token")
    logins = [
        secured.ini(sasl_password="secret-guess"),
        secured.ini("OAUTHBEARER", sasl_token_file=expired),
        secured.ini(ssl_cafile=secured.stranger.file),
        secured.ini("MTLS", ssl_certfile=None, ssl_keyfile=None),
        secured.ini(tls=False, bootstrap_servers=(secured.address(1, "SASLTLS"),)),
    ]
    rows = [quoted(row[0]) for row in table(LOGINS_PAGE, "When a login fails")]
    documented = rows[:2] + rows[-3:]  # tests/logins has those of OAuth's client credentials and Kerberos.
    for login, phrases in zip(logins, documented, strict=True):
        failed = elman("plan", "-c", elman.config(login), expect=1)
        assert any(phrase in failed.stderr for phrase in phrases), failed.stderr
        assert not any(other[0] in failed.stderr for other in documented[:3] if other is not phrases)
        assert (failed.stdout, "secret" in failed.stderr) == ("", False)


def test_a_daemon_with_an_expired_token_says_so_once_and_recovers_when_it_is_replaced(cluster, elman):
    topic = cluster.witness.create_topic("events.acme.fw", retention=HOUR)
    token = elman.config(cluster.token("elman", lifetime=-600), "token")
    config = elman.config(cluster.ini("OAUTHBEARER", sasl_token_file=token))
    daemon = elman.start("-c", config, interval=QUICK).wait_sweeps(3, outcome="failed")
    answer = daemon.get("/ready")
    assert (answer.status, "expired at" in answer.json["error"]) == (503, True)

    elman.config(cluster.token("elman"), "token")

    daemon.wait_ready()
    wait_until(lambda: cluster.witness.retention(topic) == 3 * DAY)
    assert daemon.log.count("expired at") == 1


def test_the_documented_commands_grant_what_the_table_lists():
    commands = re.findall(r"^acl .*", section(PAGE, "The least ACLs"), re.MULTILINE)
    assert set().union(*map(acls_of, commands)) == least_acls()


def test_with_exactly_the_least_acls_two_nodes_do_the_whole_job_and_miss_nothing(cluster, elman):
    witness = cluster.witness
    assert len(cluster.acls()) == len(least_acls())
    short = witness.create_topics(["received.acme.fw", "others.acme"], retention=HOUR)
    read, unread = (
        lane(witness, f"events.acme.{name}", 7 * DAY, [5 * DAY, 0]) for name in ("read", "unread")
    )
    exempt = witness.create_topic("events.acme.exempt", retention=30 * DAY)
    witness.commit("siem", read, {0: 2})
    witness.commit("siem", unread, {0: 0})
    config = ("-c", elman.config(cluster.ini()))
    other = elman.another()
    added = other("exempt", "add", exempt, "--for", "1h", "--reason", "replay", *config, expect=0)

    first = elman.start(*config, interval=QUICK).wait_ready()
    wait_until(lambda: first.metric("elman_topics", state="ok") == 4)
    second = other.start(*config, interval=QUICK).wait_ready()
    wait_until(lambda: sorted(first.roles + second.roles) == ["leader", "standby"])
    leader, standby = (first, second) if first.roles == ["leader"] else (second, first)
    assert leader.stop() == 0
    wait_until(lambda: standby.roles == ["leader"])
    witness.set_retention([read, unread], 30 * DAY, wait=False)
    wait_until(lambda: standby.metric("elman_held_topics", hold="unread") == 1)
    wait_until(lambda: witness.watermarks(read) == (1, 2))

    assert witness.retentions([*short, read, unread, exempt]) == {
        **dict.fromkeys([*short, read], 3 * DAY),
        **dict.fromkeys([unread, exempt], 30 * DAY),
    }
    for node in (elman, other):
        assert_audit_whole(node, witness)
    reader = elman.another()
    status, history = (
        reader(*words, *config, expect=0) for words in (["status"], ["audit", "list", "--json"])
    )
    assert standby.id in status.stdout
    corrected = [line["topic"] for line in history.json["items"] if line["action"] == "correct"]
    assert sorted(corrected) == sorted([*short, read])
    assert not re.search("ACL|denied", added.stderr + status.stderr + history.stderr)
    for daemon in (first, second):
        assert [line for line in complaints(daemon) if unread not in line and DISKS_UNSEEN not in line] == []
        assert daemon.log.count(DISKS_UNSEEN) <= 1


def test_the_least_acls_show_unread_expiry_and_cluster_describe_adds_the_disks(cluster, elman):
    witness, config = cluster.witness, ("-c", elman.config(cluster.ini()))
    topic = lane(witness, "received.acme.fw", 3 * DAY, [71 * HOUR, 70 * HOUR, 0])
    marked = witness.create_topic("events.acme.fw", {"retention.bytes": 2**30}, retention=3 * DAY)
    witness.produce(marked, ["x"], transaction="commit")
    witness.commit("siem", topic, {0: 1})
    witness.commit("siem", marked, {0: 1})

    risks = elman("risks", "--json", *config, expect=3).json
    assert [risk["dueAtMs"] for risk in risks["items"]] == [
        witness.consume(topic)[1].timestamp()[1] + 3 * DAY
    ]
    assert [warning.partition(":")[0] for warning in risks["warnings"]] == [
        "retention.bytes may expire records unseen in some topics",
        DISKS_UNSEEN,
    ]
    assert "unknown: elman lacks Describe on the cluster" in elman("usage", *config, expect=1).stdout
    lag = by_topic(elman("lag", "--json", *config, expect=0))[marked]
    assert (lag["unread"], lag["notes"]) == (1, ["it may be only a transaction marker"])
    assert "--operation Describe --cluster\n" in elman("doctor", *config, expect=0).stdout

    cluster.grant("elman", "cluster", "", "describe")
    cluster.grant("elman", "topic", marked, "read")
    assert elman("risks", "--json", *config, expect=3).json["warnings"] == []
    assert elman("usage", "--json", *config, expect=0).json["disks"][0]["usedBytes"] > 0
    assert by_topic(elman("lag", "--json", *config, expect=0))[marked]["unread"] == 0

    cluster.grant("elman", "topic", topic, "all", deny=True)
    hidden = elman("risks", *config, expect=0)
    assert (hidden.stdout, f"not watched: {topic}" in hidden.stderr) == (
        "No risk in what elman can see.\n",
        True,
    )


def test_topics_made_as_documented_serve_without_the_acl_to_create(clean_secured, elman):
    witness = clean_secured.witness
    grant(clean_secured, {acl for acl in least_acls() if acl[2] != "create"})
    clean_secured.grant("elman", "cluster", "", "describe")
    for names, pairs in table(PAGE, "Creating elman's topics yourself"):
        witness.create_topics(quoted(names), dict(pair.split("=") for pair in quoted(pairs)))
    config = ("-c", elman.config(clean_secured.ini()))
    assert_corrects(elman, clean_secured, [], *config)
    assert elman("doctor", *config, expect=0).stdout.endswith("All is well.\n")
