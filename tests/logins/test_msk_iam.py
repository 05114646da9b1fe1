"""Only made-up static keys sign here. Nothing asks AWS, or its default chain of credentials."""

import base64
import hashlib
import hmac
import time
from urllib.parse import parse_qsl, quote, urlsplit

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as Signer

from elman.config.connection import Connection, new_login
from elman.logins.login import LoginError
from tests.cluster.test_login import refusal

KEYS = {"sasl_aws_access_key_id": "MADEUPKEYID", "sasl_aws_secret_access_key": "made-up-secret"}
BROKER = "b-1.logs.abc123.c2.kafka.eu-central-1.amazonaws.com"
CHAINS = ("generate_auth_token", "generate_auth_token_from_profile", "generate_auth_token_from_role_arn")


@pytest.fixture(autouse=True)
def asked(monkeypatch):
    """The calls of the signer's functions that would look for credentials, which are replaced."""
    calls = []
    for name in CHAINS:

        def record(*arguments, name=name):
            calls.append((name, *arguments))
            return "token", (time.time() + 900) * 1000

        monkeypatch.setattr(Signer, name, record)
    for name in ("AWS_REGION", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name, raising=False)
    return calls


def login(options):
    return new_login(Connection((BROKER,), "SASL_SSL", "AWS_MSK_IAM", sasl_options=options))


def signature_of(query, host, secret):
    """AWS Signature Version 4 of a presigned GET, worked out without AWS's libraries."""
    pairs = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in query.items())
    request = [
        "GET",
        "/",
        "&".join(map("=".join, pairs)),
        f"host:{host}\n",
        "host",
        hashlib.sha256().hexdigest(),
    ]
    scope = query["X-Amz-Credential"].partition("/")[2]
    text = [
        "AWS4-HMAC-SHA256",
        query["X-Amz-Date"],
        scope,
        hashlib.sha256("\n".join(request).encode()).hexdigest(),
    ]
    key = f"AWS4{secret}".encode()
    for part in (*scope.split("/"), "\n".join(text)):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def test_the_token_is_signed_with_the_keys_for_the_brokers_region(asked):
    msk = login(KEYS)
    url = urlsplit(base64.urlsafe_b64decode(msk.credentials(BROKER).text + "==").decode())
    query = dict(parse_qsl(url.query))
    signature, _ = query.pop("X-Amz-Signature"), query.pop("User-Agent")

    assert (msk.mechanism, url.netloc) == ("OAUTHBEARER", "kafka.eu-central-1.amazonaws.com")
    assert query["Action"] == "kafka-cluster:Connect"
    assert query["X-Amz-Credential"].startswith("MADEUPKEYID/")
    assert signature == signature_of(query, url.netloc, "made-up-secret")
    assert asked == []


@pytest.mark.parametrize(
    ("options", "call"),
    [
        ({}, (CHAINS[0], "eu-central-1")),
        ({"sasl_aws_profile": "ops", "sasl_aws_region": "us-east-1"}, (CHAINS[1], "us-east-1", "ops")),
        ({"sasl_aws_role_arn": "arn:made-up"}, (CHAINS[2], "eu-central-1", "arn:made-up", "elman")),
    ],
)
def test_each_source_of_credentials_is_asked_once(asked, options, call):
    msk = login(options)
    assert [msk.credentials(BROKER).text for _ in range(2)] == ["token", "token"]
    assert asked == [call]


def test_a_host_that_tells_no_region_asks_for_the_key():
    with pytest.raises(LoginError, match="set sasl_aws_region"):
        login(KEYS).credentials("kafka.example.invalid")


async def test_a_broker_that_refuses_the_signature_gets_its_own_message(secured, connect):
    options = KEYS | {"sasl_aws_region": "eu-central-1"}
    connection = Connection(
        (secured.address(1, "SASL"),), "SASL_PLAINTEXT", "AWS_MSK_IAM", sasl_options=options
    )
    assert "the broker refused the IAM signature" in await refusal(connect(connection))
