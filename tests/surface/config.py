"""What `elman config show --json` reports: defaults, keys, variables and policy hashes."""

import json
import os
import re
from pathlib import Path
from unittest import mock

from tests.surface.tools import pretty, run, without_prose

# A value other than the default for each key. Keys that would clash with these are in OTHER_KEYS.
# `config show` only checks that a certificate's file exists, so the token's file stands in for them.
KEYS = {
    "kafka": {
        "bootstrap_servers": "127.0.0.1:1, [::1]",
        "retention.ms_min": "2d",
        "retention.ms_optimal": "4d",
        "retention.ms_max": "14d",
        "security_protocol": "SASL_SSL",
        "sasl_mechanism": "SCRAM-SHA-512",
        "sasl_username": "elman",
        "sasl_password": "secret",
        "ssl_cafile": "ops.token",
        "ssl_certfile": "ops.token",
        "ssl_keyfile": "ops.token",
        "ssl_key_password": "secret",
        "ssl_check_hostname": "no",
    },
    "elman": {
        "mode": "reset",
        "reset_to": "last_good",
        "lanes": "events",
        "exclude": "events.test.*",
        "interval": "2h",
        "dry_run": "yes",
        "group": "other",
        "cluster_id": "in-memory",
        "node_id": "node-2",
        "state_dir": "other",
    },
    "rule:audit": {"topics": "events.*.audit, audit", "min": "3d", "optimal": "90d", "max": "unlimited"},
    "guard": {"enabled": "no", "unread_age": "1h", "ignore_groups": "a-*", "accept_loss_until": "2020-01-01"},
    "audit": {"max_size": "1MiB", "keep": "2", "topic_retention": "30d"},
    "metrics": {"max_topics": "10"},
    "admin": {
        "admin_address": "127.0.0.1:2",
        "admin_remote": "yes",
        "metrics_address": "127.0.0.1:3",
        "allowed_hosts": "elman.example",
    },
    "token:ops": {"role": "read", "file": "ops.token"},
    "logging": {
        "level": "ERROR",
        "levels": "aiokafka INFO",
        "verbose": "yes",
        "format": "json",
        "app_name": "other",
        "sd_id": "other",
    },
    "logging:console": {"enabled": "no", "format": "%(message)s", "datefmt": "%H"},
    "logging:file": {
        "path": "elman.log",
        "format": "%(message)s",
        "datefmt": "%H",
        "backup_count": "1",
        "backup_max_bytes": "1MiB",
        "rotate_every": "1d",
    },
}
OTHER_KEYS = {
    "kafka": {
        "security_protocol": "SASL_SSL",
        "sasl_mechanism": "OAUTHBEARER",
        "sasl_token_file": "ops.token",
        "ssl_certfile": "ops.token",
        "ssl_key_password_file": "ops.token",
    },
    "kafka:sanity": {"min.retention.ms": "1d", "max.retention.ms": "30d"},
    "logging:syslog": {"enabled": "yes", "address": "unix-connect:///none", "format": "5"},
}
LOGINS = (
    {
        "sasl_mechanism": "OAUTHBEARER",
        "sasl_oauth_token_url": "https://login.example/token",
        "sasl_oauth_client_id": "elman",
        "sasl_oauth_client_secret_file": "ops.token",
        "sasl_oauth_scope": "kafka",
        "sasl_oauth_audience": "brokers",
        "sasl_oauth_extensions": "cluster=logs",
        "sasl_oauth_cafile": "ops.token",
    },
    {
        "sasl_mechanism": "GSSAPI",
        "sasl_kerberos_keytab": "ops.token",
        "sasl_kerberos_principal": "elman@EXAMPLE.COM",
        "sasl_kerberos_service_name": "broker",
    },
    {"sasl_mechanism": "GSSAPI", "sasl_kerberos_ticket_cache": "FILE:tickets"},
    {"sasl_mechanism": "AWS_MSK_IAM", "sasl_aws_region": "eu-central-1", "sasl_aws_profile": "logs"},
    {
        "sasl_mechanism": "AWS_MSK_IAM",
        "sasl_aws_role_arn": "arn:aws:iam::1:role/a",
        "sasl_aws_role_session_name": "a",
    },
    {
        "sasl_mechanism": "AWS_MSK_IAM",
        "sasl_aws_access_key_id": "MADEUP",
        "sasl_aws_secret_access_key": "secret",
    },
    {
        "sasl_jaas_config": "org.apache.kafka.common.security.plain.PlainLoginModule required "
        "username=a password=b;"
    },
    {"command_config": "client.properties", "ssl_protocols": "TLSv1.3"},
)
ALIASES = {
    "bootstrap_servers": ["bootstrap.servers", "metadata.broker.list"],
    "security_protocol": ["security.protocol"],
    "sasl_mechanism": ["sasl.mechanism", "sasl.mechanisms", "sasl_mechanisms"],
    "sasl_username": ["sasl.username", "sasl_plain_username"],
    "sasl_password": [
        "sasl.password",
        "sasl_plain_password",
        "sasl_password_file",
        "sasl_plain_password_file",
    ],
    "ssl_cafile": ["ssl.ca.location", "ssl_ca_location"],
    "ssl_certfile": ["ssl.certificate.location", "ssl_certificate_location"],
    "ssl_keyfile": ["ssl.key.location", "ssl_key_location"],
    "ssl_key_password": ["ssl.key.password", "ssl_password"],
    "ssl_check_hostname": ["ssl.endpoint.identification.algorithm"],
}
POLICIES = (
    "[kafka:sanity]",
    "[kafka]\nretention.ms_max=unlimited",
    "[elman]\nreset_to=last_good",
    "[elman]\nlanes=others,events\nexclude=b,a",
    "[rule:a]\ntopics=a*\nmax=30d\n[rule:b]\ntopics=b*,c*\nmin=1h",
    "[guard]\nunread_age=1h\nignore_groups=b,a\naccept_loss_until=2020-01-01",
    "[guard]\nenabled=no",
    "[rule:a]\ntenants=b,a\nmax=30d",
)


def variables(sections):
    return {
        re.sub(r"[.:-]", "_", f"ELMAN_{section}__{key}".upper()): value
        for section, keys in sections.items()
        for key, value in keys.items()
    }


def record():
    Path("ops.token").write_text("0123456789abcdef")
    Path("included.conf").write_text("[elman]\ngroup=included")
    lines = ["# The defaults", pretty(_show(""))]
    outputs = "[logging:console]\nenabled=no\n[logging:file]\npath=elman.log\n[logging:syslog]\nenabled=yes"
    lines += ["\n# The defaults of clamp mode, security and the log's outputs"]
    lines += _settings(_show(f"[kafka:sanity]\n[kafka]\nsecurity_protocol=SSL\n{outputs}"), everything=True)
    for sections in (KEYS, OTHER_KEYS):
        shown = _show(_ini(sections))
        lines += ["\n# Keys in an INI file", pretty(shown | {"items": "below"}), *_settings(shown)]
        lines += ["\n# The same as variables", *_settings(_show("", **variables(sections)))]
        in_yaml = _show(json.dumps(sections), name="shown.yaml")
        lines.append(f"\nYAML gives the same values: {_values(in_yaml) == _values(shown)}")
    lines += ["\n# Other spellings in [kafka]", *_aliases()]
    Path("client.properties").write_text("sasl.mechanism=PLAIN\nsasl.username=a\nsasl.password=b")
    for login in LOGINS:
        lines += [
            "\n# A login",
            *_settings(_show(_ini({"kafka": {"security_protocol": "SASL_SSL"} | login}))),
        ]
    lines += ["\n# Includes, and variables that are no key"]
    lines += _settings(_show("[general]\ninclude=included.conf"))
    credential = {"CREDENTIALS_DIRECTORY": str(Path("credentials").absolute())}
    Path("credentials").mkdir()
    for name in (
        "sasl_password",
        "ssl_cafile",
        "ssl_certfile",
        "ssl_keyfile",
        "ssl_key_password",
        "token.ops",
    ):
        Path("credentials", name).write_text("0123456789abcdef")
    text = "[kafka]\nsecurity_protocol=SASL_SSL\nsasl_username=elman\n[token:ops]\nrole=read"
    lines += _settings(_show(text, **credential))
    lines += ["\n# Policy hashes", *(f"{_show(text)['policyHash']} {text!r}" for text in POLICIES)]
    for text in ("[kafka]\nretention.ms_min=600000", "[elman]\ninterval=never"):
        code, stdout = _run("config check --json", text)
        lines += [f"\n# config check --json on {text!r}: exit {code}", without_prose(stdout).strip()]
    return lines


def _aliases():
    for key, aliases in ALIASES.items():
        for alias in aliases:
            kafka = {alias if name == key else name: value for name, value in KEYS["kafka"].items()}
            if alias.endswith("_file"):
                kafka[alias] = "ops.token"
            (item,) = [one for one in _show(_ini({"kafka": kafka}))["items"] if one["key"] == key]
            yield f"{alias} sets {key} = {item['value']}"


def _ini(sections):
    return "".join(
        f"[{section}]\n" + "".join(f"{key}={value}\n" for key, value in keys.items())
        for section, keys in sections.items()
    )


def _run(command, text, name="shown.conf", **environment):
    """STATE_DIRECTORY is always set, since the default state folder depends on the machine."""
    Path(name).write_text(text)
    with mock.patch.dict(os.environ, environment, ELMAN_CONFIG=name, STATE_DIRECTORY="state"):
        return run(command)


def _show(text, **options):
    code, stdout = _run("config show --json", text, **options)
    assert code == 0, _run("config check --json", text, **options)[1]
    shown = json.loads(stdout)
    return shown | {"warnings": ["<text>"] * len(shown["warnings"])}


def _settings(shown, everything=False):
    return [
        f"[{item['section']}] {item['key']} = {item['value']}  ({item['origin']})"
        for item in shown["items"]
        if everything or item["origin"] != "default"
    ]


def _values(shown):
    return [item["value"] for item in shown["items"]]
