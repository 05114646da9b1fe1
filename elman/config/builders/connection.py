"""Builds the `Connection`, and refuses security settings that the protocol or mechanism would ignore."""

from dataclasses import replace
from pathlib import Path

from elman.config.builders.locate import Locator
from elman.config.connection import Connection
from elman.config.model import ConnectionSection
from elman.config.sources.merge import Merged

_LOGIN_KEYS = ("sasl_username", "sasl_password", "sasl_password_file")
_SASL_KEYS = ("sasl_mechanism", *_LOGIN_KEYS, "sasl_token_file")
_TLS_KEYS = ("ssl_cafile", "ssl_certfile", "ssl_keyfile", "ssl_key_password", "ssl_key_password_file")
_SYSTEM_AUTHORITIES = Path("probe")
"""In librdkafka, this value of `ssl.ca.location` stands for the system's certificate authorities."""


def build_connection(kafka: ConnectionSection, locator: Locator) -> Connection:
    protocol, merged = kafka.security_protocol, locator.merged
    connection = Connection(kafka.bootstrap_servers, protocol)
    if not merged.valid("kafka", "security_protocol", "sasl_mechanism"):
        return connection
    current = f"security_protocol is {protocol} ({merged.origin('kafka', 'security_protocol')})"
    if protocol.startswith("SASL"):
        connection = _with_login(connection, kafka, locator)
    else:
        _refuse_unused(kafka, _SASL_KEYS, f"{current}; set it to SASL_SSL or SASL_PLAINTEXT", merged)
    if protocol.endswith("SSL"):
        return _with_tls(connection, kafka, locator)
    _refuse_unused(kafka, _TLS_KEYS, f"{current}; set it to SSL or SASL_SSL", merged)
    return connection


def _with_login(connection: Connection, kafka: ConnectionSection, locator: Locator) -> Connection:
    mechanism, merged = kafka.sasl_mechanism or connection.sasl_mechanism, locator.merged
    current = f"sasl_mechanism is {mechanism} ({merged.origin('kafka', 'sasl_mechanism')})"
    if mechanism == "OAUTHBEARER":
        _refuse_unused(kafka, _LOGIN_KEYS, f"{current}, which logs in with sasl_token_file", merged)
        connection = replace(connection, sasl_token_file=_file(kafka, "sasl_token_file", locator))
        needed = ["sasl_token_file"]
    else:
        _refuse_unused(kafka, ("sasl_token_file",), f"{current}; set it to OAUTHBEARER", merged)
        password = _secret(kafka, "sasl_password", locator)
        connection = replace(connection, sasl_username=kafka.sasl_username, sasl_password=password)
        needed = ["sasl_username", "sasl_password"]
    for key in needed:
        if not getattr(connection, key) and merged.valid("kafka", key, f"{key}_file", "sasl_token_file"):
            keys = f"{key} or {key}_file" if key == "sasl_password" else key
            message = f"{kafka.security_protocol} with {mechanism} needs {keys} in [kafka]"
            merged.problems.error(merged.origin("kafka", "security_protocol"), message)
    return replace(connection, sasl_mechanism=mechanism)


def _with_tls(connection: Connection, kafka: ConnectionSection, locator: Locator) -> Connection:
    connection = replace(
        connection,
        ssl_cafile=None if kafka.ssl_cafile == _SYSTEM_AUTHORITIES else _file(kafka, "ssl_cafile", locator),
        ssl_certfile=_file(kafka, "ssl_certfile", locator),
        ssl_keyfile=_file(kafka, "ssl_keyfile", locator),
        ssl_key_password=_secret(kafka, "ssl_key_password", locator),
        ssl_check_hostname=kafka.ssl_check_hostname,
    )
    if not connection.ssl_certfile and locator.merged.valid("kafka", "ssl_certfile"):
        for key in ("ssl_keyfile", "ssl_key_password"):
            if getattr(connection, key):
                locator.merged.refuse("kafka", key, "a client key needs its certificate; set ssl_certfile")
    return connection


def _file(kafka: ConnectionSection, key: str, locator: Locator) -> Path | None:
    """The file that the key names, or else a systemd credential of its name, with or without `_file`."""
    return locator.file("kafka", key, getattr(kafka, key), key.removesuffix("_file"), key)


def _secret(kafka: ConnectionSection, key: str, locator: Locator) -> str | None:
    """The key's own value, or else the content of the file of `<key>_file`."""
    inline: str | None = getattr(kafka, key)
    if inline:
        return inline
    file_key = f"{key}_file"
    path = _file(kafka, file_key, locator)
    if path:
        locator.merged.implied_origins["kafka", key] = locator.merged.origin("kafka", file_key)
    return locator.secret("kafka", file_key, path)


def _refuse_unused(kafka: ConnectionSection, keys: tuple[str, ...], reason: str, merged: Merged) -> None:
    for key in keys:
        if getattr(kafka, key):
            merged.refuse("kafka", key, f"this would be ignored, since {reason}")
