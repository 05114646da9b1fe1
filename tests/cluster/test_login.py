import socket
from dataclasses import replace

import pytest
from aiokafka.conn import ScramAuthenticator

from elman.cluster.errors import Denied, KafkaError, LoginFailed
from elman.cluster.model import Edge, NewPartitions, NewTopic, Record
from elman.demo.server import HOST
from tests.rigs.brokers.secured import LOGINS
from tests.rigs.waiting import eventually


async def refusal(admin):
    with pytest.raises(LoginFailed) as caught:
        await admin.list_topics()
    message = str(caught.value)
    assert message.isprintable()
    assert "secret" not in message
    return message


@pytest.mark.parametrize(("login", "tls"), [*((login, True) for login in LOGINS), ("PLAIN", False)])
async def test_each_way_to_log_in_can_change_a_topic(connect, secured, tenant, login, tls):
    topic = secured.witness.create_topic(tenant)
    secured.grant("elman", "topic", topic, "describe", "alter_configs")
    admin = connect(secured.connection(login, tls=tls))
    assert await admin.alter_configs({topic: {"retention.ms": "7000000"}}) == {topic: None}
    await eventually(lambda: secured.witness.retention(topic) == 7_000_000)
    assert login == "TLS" or (await admin.list_topics()).topics == (topic,)


@pytest.mark.parametrize("login", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
async def test_a_wrong_password_is_called_so(connect, secured, login):
    message = await refusal(connect(secured.connection(login, sasl_password="secret-guess")))
    assert f"wrong user name or password for elman with {login}" in message


async def test_a_broker_that_cannot_prove_that_it_knows_the_password_is_refused(
    connect, secured, monkeypatch
):
    check = ScramAuthenticator.process_server_final_message
    monkeypatch.setattr(ScramAuthenticator, check.__name__, lambda self, _: check(self, "v=AAAA"))
    assert "could not prove that it knows" in await refusal(connect(secured.connection("SCRAM-SHA-256")))


async def test_an_expired_token_is_called_so_and_a_fresh_one_is_picked_up(connect, secured):
    connection, expired = secured.connection("OAUTHBEARER"), secured.token("elman", lifetime=-600)
    connection.sasl_token_file.write_text(expired)
    admin = connect(connection)
    message = await refusal(admin)
    assert "expired at" in message
    assert expired.split(".")[1] not in message
    connection.sasl_token_file.write_text(secured.token("elman") + "\n")
    assert (await admin.describe_cluster()).id == secured.witness.cluster_id()


@pytest.mark.parametrize(
    ("token", "message_part"),
    [("secret", "refused the token"), ("", "one token"), ("a secret", "one token"), (None, "cannot read")],
)
async def test_a_token_file_without_a_good_token_is_named(connect, secured, tmp_path, token, message_part):
    if token is not None:
        (tmp_path / "token").write_text(token)
    message = await refusal(connect(secured.connection("OAUTHBEARER", sasl_token_file=tmp_path / "token")))
    assert message_part in message
    assert str(tmp_path / "token") in message


async def test_an_untrusted_certificate_is_called_so(connect, secured):
    for authority in (secured.stranger.file, None):
        assert "is not trusted" in await refusal(connect(secured.connection("TLS", ssl_cafile=authority)))


async def test_a_certificate_for_another_host_is_refused_unless_the_check_is_off(
    connect, secured, monkeypatch
):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: resolve(HOST, *rest))
    alias = secured.address(1, "TLS").replace(HOST, "kafka.invalid")
    connection = secured.connection("TLS", bootstrap_servers=(alias,))
    assert "another host name" in await refusal(connect(connection))
    assert (await connect(replace(connection, ssl_check_hostname=False)).describe_cluster()).brokers


@pytest.mark.parametrize("setting", ["ssl_cafile", "ssl_certfile", "ssl_keyfile"])
async def test_a_certificate_file_that_is_missing_or_nonsense_is_named(connect, secured, tmp_path, setting):
    admin = connect(secured.connection("MTLS", **{setting: tmp_path / "file"}))
    assert f"cannot read {setting} {tmp_path / 'file'}: No such file" in await refusal(admin)
    (tmp_path / "file").write_text("secret nonsense")
    message = await refusal(admin)
    assert "PEM" in message
    assert str(tmp_path / "file") in message


async def test_an_encrypted_key_needs_its_password_and_its_own_certificate(connect, secured):
    certificate, key = secured.authority.issue("elman", password="secret")
    connection = secured.connection("MTLS", ssl_certfile=certificate, ssl_keyfile=key)
    for password in (None, "secret-guess"):
        assert "ssl_key_password" in await refusal(connect(replace(connection, ssl_key_password=password)))
    assert (await connect(replace(connection, ssl_key_password="secret")).describe_cluster()).brokers
    assert "does not belong" in await refusal(connect(secured.connection("MTLS", ssl_certfile=certificate)))


async def test_a_missing_or_foreign_client_certificate_is_a_named_cause(connect, secured):
    for certificate, key in ((None, None), secured.stranger.issue("elman")):
        connection = secured.connection("MTLS", ssl_certfile=certificate, ssl_keyfile=key)
        assert "client certificate" in await refusal(connect(connection))


@pytest.mark.parametrize(
    ("protocol", "listener", "message_part"),
    [
        ("PLAINTEXT", "TLS", "expects? TLS"),
        ("PLAINTEXT", "SASL", "must be SASL_PLAINTEXT"),
        ("SSL", "PLAINTEXT", "does not use TLS"),
        ("SSL", "SASLTLS", "must be SASL_SSL"),
        ("SASL_PLAINTEXT", "PLAINTEXT", "does not use SASL"),
        ("SASL_PLAINTEXT", "SASLTLS", "expects TLS"),
    ],
)
async def test_a_listener_of_another_kind_is_recognised(connect, secured, protocol, listener, message_part):
    servers = (secured.address(1, listener),)
    connection = secured.connection("PLAIN", security_protocol=protocol, bootstrap_servers=servers)
    with pytest.raises(KafkaError, match=message_part):
        await connect(connection).list_topics()


async def test_a_mechanism_that_is_off_is_named_and_a_session_that_ends_is_renewed(connect, private_kafka):
    settings = {"sasl.enabled.mechanisms": "SCRAM-SHA-256,SCRAM-SHA-512", "connections.max.reauth.ms": 1000}
    cluster = private_kafka(settings, secured=True)
    assert "PLAIN is not enabled" in await refusal(connect(cluster.connection("PLAIN")))
    admin = connect(cluster.connection("SCRAM-SHA-256"))

    async def logged_in_thrice():
        assert (await admin.describe_cluster()).brokers
        return admin.requests["ApiVersions"] >= 3

    await eventually(logged_in_thrice)


async def test_each_denial_names_the_acl_that_is_missing(connect, secured, tenant):
    topic, admin = secured.witness.create_topic(tenant), connect(secured.connection())

    def lacks(error, operation, name=topic):
        return isinstance(error, Denied) and str(error).endswith(f"ACL {operation} on topic {name}")

    assert lacks((await admin.list_offsets({topic: Edge.LATEST}))[topic], "Describe")
    secured.grant("elman", "topic", topic, "describe")
    assert lacks((await admin.describe_configs([topic], None))[topic], "DescribeConfigs")
    assert lacks((await admin.alter_configs({topic: {"retention.ms": "1"}}))[topic], "AlterConfigs")
    assert lacks((await admin.create_partitions({topic: NewPartitions(2)}))[topic], "Alter")
    assert lacks((await admin.create_topics([NewTopic("new")]))["new"], "Create", "new")
    assert lacks((await admin.delete_records(topic, {0: 0}))[0], "Delete")
    with pytest.raises(Denied, match="ACL Read on topic"):
        await admin.read_records(topic, 0, 0, 1)
    with pytest.raises(Denied, match="ACL Write on topic"):
        await admin.append_records(topic, 0, [Record(None, b"x")])
    assert await admin.partition_sizes([topic]) == {}
    assert admin.requests["DescribeLogDirs"] == 1
    secured.grant("elman", "cluster", "", "describe")
    assert await admin.partition_sizes([topic]) == {topic: {0: 0}}
