"""No declared key can change unseen: it is displayed, and a reload audits it or asks for a restart."""

from contextlib import suppress
from dataclasses import fields

import pytest

from elman import timings
from elman.config.connection import Connection
from elman.config.display import by_key
from elman.config.keys import REDACTED
from elman.config.model import KEY_GROUPS, Config, ConnectionSection, GuardSection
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
    if group.section != "general"  # `include` has no value of its own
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
]
# Most keys have an effect only beside others. Each key is tried with each of these in turn.
OUTPUTS = {"logging:console.enabled": "no", "logging:file.path": "log", "logging:syslog.enabled": "yes"}
COMMON = {"rule:a.topics": "a", "token:a.role": "read", "token:a.file": "one"} | OUTPUTS
LOGIN = {"kafka.security_protocol": "SASL_SSL", "kafka.sasl_username": "u"}
CONTEXTS = [
    {"kafka.security_protocol": "SSL", "kafka.ssl_certfile": "one"},
    LOGIN,
    LOGIN | {"kafka.sasl_password": "p"},
    {"kafka.security_protocol": "SASL_SSL", "kafka.sasl_mechanism": "OAUTHBEARER"},
    {"notify:a.url": "https://one"},
]


def as_ini(settings):
    return "".join("[{}]\n{}={}\n".format(*name.split(".", 1), text) for name, text in settings.items())


def two_valid_files(site, name):
    for context in CONTEXTS:
        for pair in PAIRS:
            files = [as_ini(COMMON | context | {name: text}) for text in pair]
            with suppress(ConfigError):
                return [(file, site.load(file)) for file in files]
    pytest.fail(f"no pair of texts is valid for {name}")


@pytest.mark.parametrize("name", KEYS)
async def test_a_changed_key_is_displayed_and_is_audited_or_waits_for_a_restart(
    site, desk, monkeypatch, name
):
    monkeypatch.setattr(timings, "FILES_AT_REST_S", 0)
    for file in ("one", "two"):
        site.write(file, f"https://{file * 8}")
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


@pytest.mark.parametrize(
    ("held", "section"), [(Connection, ConnectionSection), (GuardSettings, GuardSection)]
)
def test_a_class_that_cannot_declare_its_keys_has_one_for_each_field(held, section):
    assert list(KEY_GROUPS[section].values(Config())) == [field.name for field in fields(held)]
