import contextlib

import pytest

from elman import timings
from elman.config.connection import Connection, new_login
from elman.logins import tokens
from elman.logins.login import LoginError
from tests.cluster.test_login import refusal
from tests.rigs.brokers.certificates import Authority
from tests.rigs.brokers.issuer import HANG, Issuer
from tests.rigs.witness import DAY, HOUR

OAUTH = "org.apache.kafka.common.security.oauthbearer"
FILES = {
    "java": (
        "sasl.oauthbearer.token.endpoint.url={url}\n"
        f"sasl.login.callback.handler.class={OAUTH}.OAuthBearerLoginCallbackHandler\n"
        f"sasl.jaas.config={OAUTH}.OAuthBearerLoginModule required clientId='elman' "
        "clientSecret='secret-of-elman' scope='admin' extension_cluster='one';"
    ),
    "java 4.1": (
        f"sasl.oauthbearer.jwt.retriever.class={OAUTH}.ClientCredentialsJwtRetriever\n"
        "sasl.oauthbearer.token.endpoint.url={url}\nsasl.oauthbearer.scope=admin\n"
        "sasl.oauthbearer.client.credentials.client.id=elman\n"
        "sasl.oauthbearer.client.credentials.client.secret=secret-of-elman\n"
        f"sasl.jaas.config={OAUTH}.OAuthBearerLoginModule required;"
    ),
    "librdkafka": (
        "sasl.oauthbearer.method=oidc\nsasl.oauthbearer.token.endpoint.url={url}\n"
        "sasl.oauthbearer.client.id=elman\nsasl.oauthbearer.client.secret=secret-of-elman\n"
        "sasl.oauthbearer.scope=admin\nsasl.oauthbearer.extensions=cluster=one,pool=two"
    ),
}


def connection(issuer, address="127.0.0.1:1", **changes):
    keys = {"token_url": issuer.token_url, "client_id": "elman", "client_secret": "secret-of-elman"} | changes
    options = {f"sasl_oauth_{key}": str(value) for key, value in keys.items()}
    return Connection((address,), "SASL_PLAINTEXT", "OAUTHBEARER", sasl_options=options)


@pytest.fixture
def issuer():
    with contextlib.closing(Issuer()) as started:
        yield started


@pytest.mark.parametrize("client", FILES)
def test_each_clients_file_logs_in_with_one_token_for_all_connections(federated, elman, tenant, client):
    topic = federated.witness.create_topic(f"events.{tenant}.fw", retention=HOUR)
    federated.grant("elman", "topic", topic, "describe", "alter_configs")
    head = f"bootstrap.servers={federated.address(1, 'OA')}\nsecurity.protocol=SASL_PLAINTEXT\n"
    text = f"{head}sasl.mechanism=OAUTHBEARER\n{FILES[client].format(url=federated.issuer.token_url)}"
    done = elman("apply", "--command-config", elman.config(text, "client.properties"), expect=0)

    assert federated.witness.retention(topic) == 3 * DAY
    assert federated.issuer.requests == [
        {"grant_type": "client_credentials", "scope": "admin", "path": "/token"}
    ]
    assert [line["kafkaUser"] for line in elman.audit(action="correct")] == ["elman"]
    assert "secret-of" not in done.stdout + done.stderr + str(elman.audit())


async def test_a_refused_secret_and_a_refused_token_are_told_apart(federated, connect):
    issuer, address = federated.issuer, federated.address(1, "OA")
    admin = connect(connection(issuer, address, client_secret="hunter2"))
    with pytest.raises(
        Exception, match=r"answered 401 \(invalid_client\); check sasl_oauth_client_id"
    ) as caught:
        await admin.list_topics()
    assert "hunter2" not in str(caught.value)

    issuer.audience, admin = "another", connect(connection(issuer, address))
    assert "the broker refused the token that the token endpoint" in await refusal(admin)
    issuer.audience = "kafka"
    assert (await admin.describe_cluster()).brokers, "a refused token is not kept"


def test_a_token_is_renewed_in_time_and_outlasts_an_outage_of_its_issuer(issuer, monkeypatch, caplog):
    clock = type("Clock", (), {"now": 0, "monotonic": lambda self: self.now})()
    monkeypatch.setattr(tokens, "time", clock)
    issuer.lifetime, login = 1000, new_login(connection(issuer))

    def token_at(seconds):
        clock.now = seconds
        return login.credentials("kafka").text

    first = token_at(0)
    assert (token_at(799), len(issuer.requests)) == (first, 1)
    assert (second := token_at(801)) != first
    issuer.answer = 503, b"down"
    assert [token_at(1700), token_at(1701), len(issuer.requests)] == [second, second, 3]
    assert "could not be renewed" in caplog.text
    with pytest.raises(LoginError, match="answered 503; it may be down") as caught:
        token_at(1802)
    assert caught.value.temporary


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((200, b"<html>secret-of-elman"), "no access_token"),
        ((200, {"access_token": "two words"}), "no access_token"),
        ((200, [1]), "no access_token"),
        ((400, {"error": "invalid_scope"}), "check sasl_oauth_scope"),
        ((400, {"error": "secret-of-elman"}), "answered 400; check"),
        ((307, b"", {"Location": "/elsewhere"}), "follows no redirect"),
        (HANG, "no answer in time"),
    ],
)
def test_a_bad_answer_is_explained_and_not_quoted(issuer, monkeypatch, answer, message):
    monkeypatch.setattr(timings, "TOKEN_TIMEOUT_S", 0.3 if answer == HANG else 30)
    issuer.answer = answer
    with pytest.raises(LoginError, match=message) as caught:
        new_login(connection(issuer)).credentials("kafka")
    assert "secret-of" not in str(caught.value)
    assert {request["path"] for request in issuer.requests} <= {"/token"}


def test_the_endpoints_certificate_is_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    authority = Authority(tmp_path, "issuers")
    with contextlib.closing(Issuer(authority.issue("issuer"))) as issuer:
        with pytest.raises(LoginError, match=r"is not trusted .*; set sasl_oauth_cafile"):
            new_login(connection(issuer)).credentials("kafka")
        assert issuer.requests == []
        assert new_login(connection(issuer, cafile=authority.file)).credentials("kafka").text
