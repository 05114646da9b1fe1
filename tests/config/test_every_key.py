"""No declared key can change unseen: it is displayed, and a reload audits it or asks for a restart."""

from contextlib import suppress
from dataclasses import fields

import pytest

from elman import timings
from elman.config.connection import Connection
from elman.config.display import by_key
from elman.config.keys import REDACTED
from elman.config.model import (
    KEY_GROUPS,
    Config,
    ConnectionSection,
    GeneralSection,
    GuardSection,
    OtherClientsSection,
    TlsSection,
)
from elman.config.names import NAMED_SECTIONS
from elman.config.problems import ConfigError
from elman.node.node import Node
from elman.policy.guard import GuardSettings
from elman.workspace.workspace import Workspace
from tests.stories.desk import desk_fixture  # noqa: F401

KEYS = {
    f"{group.section}{':a' if group.section in NAMED_SECTIONS else ''}.{key.name}": key
    for group in KEY_GROUPS.values()
    for key in group.keys.values()
    if group.declaration not in (GeneralSection, OtherClientsSection)  # These only stand for other keys.
}
# Each key is changed between two of these texts. Add a pair if a new key accepts none of them.
PAIRS = [
    ("one", "two"),
    ("yes", "no"),
    ("1d", "2d"),
    ("4d", "5d"),
    ("70%", "80%"),
    ("80%", "90%"),
    ("1048576", "1048577"),
    ("127.0.0.1:1", "127.0.0.1:2"),
    ("2020-01-01", "2020-01-02"),
    ("SASL_SSL", "SASL_PLAINTEXT"),
    ("PLAIN", "SCRAM-SHA-256"),
    ("reset", "clamp"),
    ("optimal", "last_good"),
    ("events", "none"),
    ("overdue", "none"),
    ("read", "write"),
    ("INFO", "DEBUG"),
    ("asab INFO", "asab DEBUG"),
    ("text", "json"),
    ("3", "5"),
    ("%(message)s", "> %(message)s"),
    ("/one", "/two"),
    ("json", "slack"),
    ("hold", "risk"),
    ("https://one", "https://two"),
    ("a=1", "a=2"),
    ("TLSv1.2", "TLSv1.3"),
]
# Most keys have an effect only beside others. Each key is tried with each of these in turn.
OUTPUTS = {"logging:console.enabled": "no", "logging:file.path": "log", "logging:syslog.enabled": "yes"}
COMMON = {"rule:a.topics": "a", "token:a.role": "read", "token:a.file": "one"} | OUTPUTS
LOGIN = {"kafka.security_protocol": "SASL_SSL", "kafka.sasl_username": "u"}
SASL = {"kafka.security_protocol": "SASL_SSL"}
OAUTH = SASL | {
    "kafka.sasl_mechanism": "OAUTHBEARER",
    "kafka.sasl_oauth_token_url": "https://one",
    "kafka.sasl_oauth_client_id": "i",
}
MSK = SASL | {"kafka.sasl_mechanism": "AWS_MSK_IAM"}
CONTEXTS = [
    {"kafka.security_protocol": "SSL", "kafka.ssl_certfile": "one"},
    LOGIN,
    LOGIN | {"kafka.sasl_password": "p"},
    {"kafka.security_protocol": "SASL_SSL", "kafka.sasl_mechanism": "OAUTHBEARER"},
    {"notify:a.url": "https://one"},
    {"kafka.security_protocol": "SSL", "kafka.ssl_keystore": "store"},
    {"kafka.security_protocol": "SSL", "kafka.ssl_truststore": "store"},
    OAUTH,
    OAUTH | {"kafka.sasl_oauth_client_secret": "s"},
    SASL | {"kafka.sasl_mechanism": "GSSAPI"},
    MSK,
    MSK | {"kafka.sasl_aws_access_key_id": "i"},
    MSK | {"kafka.sasl_aws_secret_access_key": "s"},
]


def as_ini(settings):
    return "".join("[{}]\n{}={}\n".format(*name.split(".", 1), text) for name, text in settings.items())


def likeness(name, context):
    """The contexts of a key's own mechanism are tried first, which saves hundreds of loads."""
    word = {"kerberos": "GSSAPI", "aws": "AWS_MSK_IAM"}.get(
        part := name.partition("_")[2].split("_")[0], part
    )
    return bool(word) and word in str(context)


def two_valid_files(site, name):
    for context in sorted(CONTEXTS, key=lambda context: -likeness(name, context)):
        for pair in [("store", "other-store")] if name.endswith("store") else PAIRS:
            files = [as_ini(COMMON | context | {name: text}) for text in pair]
            with suppress(ConfigError):
                loaded = [(file, site.load(file)) for file in files]
                if by_key(loaded[0][1]).get(name.removesuffix("_file")) != "" or not KEYS[name].shared:
                    return loaded
    pytest.fail(f"no pair of texts is valid for {name}")


@pytest.mark.parametrize("name", KEYS)
async def test_a_changed_key_is_displayed_and_is_audited_or_waits_for_a_restart(
    site, desk, monkeypatch, name
):
    monkeypatch.setattr(timings, "FILES_AT_REST_S", 0)
    for file in ("one", "two"):
        site.write(file, f"https://{file * 8}")
    for file in ("store", "other-store"):
        site.write(file, "-----BEGIN CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----")
    (old_file, old), (new_file, new) = two_valid_files(site, name)
    shown = name.removesuffix("_file") if KEYS[name].file_of else name
    before, after = by_key(old).get(shown), by_key(new).get(shown)
    assert before != after or after == REDACTED

    environ = {"STATE_DIRECTORY": str(site.folder / "a")}
    workspace = Workspace(desk.kafka, site.load(old_file, environ=environ), principal="elman")
    node = Node(workspace, loader=lambda: site.load(new_file, environ=environ))
    site.write("elman.conf", new_file)
    outcome = await node.reload()

    audited = [key for line in desk.audit(action="reload") for key in line["after"]]
    assert (shown in audited) != (shown in outcome.needs_restart)
    assert (shown in outcome.needs_restart) == KEYS[name].needs_restart
    if KEYS[name].needs_restart:
        assert (node.config.connection, by_key(node.config)[shown]) == (old.connection, before)


def test_a_class_that_cannot_declare_its_keys_has_one_for_each_field():
    def keys(*sections):
        return [key for section in sections for key in KEY_GROUPS[section].values(Config())]

    assert keys(GuardSection) == [field.name for field in fields(GuardSettings)]
    of_logins = {"sasl_username", "sasl_password", "sasl_token_file", "sasl_options"}
    others = [field.name for field in fields(Connection) if field.name not in of_logins]
    assert keys(ConnectionSection, TlsSection) == others
