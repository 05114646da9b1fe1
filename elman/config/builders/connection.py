"""Builds the connection, and refuses security settings that would not do what they say."""

from dataclasses import replace
from pathlib import Path

from elman.config.builders.locate import Locator
from elman.config.connection import Connection
from elman.config.schema import KafkaSection

_LOGIN_KEYS = ("sasl_username", "sasl_password", "sasl_password_file")
_SASL_KEYS = ("sasl_mechanism", *_LOGIN_KEYS, "sasl_token_file")
_TLS_KEYS = ("ssl_cafile", "ssl_certfile", "ssl_keyfile", "ssl_key_password", "ssl_key_password_file")


def build_connection(kafka: KafkaSection, locator: Locator) -> Connection:
    protocol = kafka.security_protocol
    connection = Connection(kafka.bootstrap_servers, protocol)
    if not locator.merged.valid("kafka", "security_protocol", "sasl_mechanism"):
        return connection
    current = f"security_protocol is {protocol} ({locator.origin('kafka', 'security_protocol')})"
    if protocol.startswith("SASL"):
        connection = _with_login(connection, kafka, locator)
    else:
        _refuse_unused(kafka, _SASL_KEYS, f"{current}; set it to SASL_SSL or SASL_PLAINTEXT", locator)
    if protocol.endswith("SSL"):
        return _with_tls(connection, kafka, locator)
    _refuse_unused(kafka, _TLS_KEYS, f"{current}; set it to SSL or SASL_SSL", locator)
    return connection


def _with_login(connection: Connection, kafka: KafkaSection, locator: Locator) -> Connection:
    mechanism = kafka.sasl_mechanism or connection.sasl_mechanism
    current = f"sasl_mechanism is {mechanism} ({locator.origin('kafka', 'sasl_mechanism')})"
    needed: dict[str, object]
    if mechanism == "OAUTHBEARER":
        _refuse_unused(kafka, _LOGIN_KEYS, f"{current}, which logs in with sasl_token_file", locator)
        token = locator.file("kafka", "sasl_token_file", kafka.sasl_token_file, "sasl_token")
        connection, needed = replace(connection, sasl_token_file=token), {"sasl_token_file": token}
    else:
        _refuse_unused(kafka, ("sasl_token_file",), f"{current}; set it to OAUTHBEARER", locator)
        password = _secret(kafka, "sasl_password", locator)
        connection = replace(connection, sasl_username=kafka.sasl_username, sasl_password=password)
        needed = {"sasl_username": kafka.sasl_username, "sasl_password": password}
    for key, value in needed.items():
        if not value and locator.merged.valid("kafka", key, f"{key}_file", "sasl_token_file"):
            keys = f"{key} or {key}_file" if key == "sasl_password" else key
            message = f"{kafka.security_protocol} with {mechanism} needs {keys} in [kafka]"
            locator.problems.error(locator.origin("kafka", "security_protocol"), message)
    return replace(connection, sasl_mechanism=mechanism)


def _with_tls(connection: Connection, kafka: KafkaSection, locator: Locator) -> Connection:
    system_cas = kafka.ssl_cafile == Path("probe")  # librdkafka's word for them
    connection = replace(
        connection,
        ssl_cafile=None if system_cas else locator.file("kafka", "ssl_cafile", kafka.ssl_cafile),
        ssl_certfile=locator.file("kafka", "ssl_certfile", kafka.ssl_certfile),
        ssl_keyfile=locator.file("kafka", "ssl_keyfile", kafka.ssl_keyfile),
        ssl_key_password=_secret(kafka, "ssl_key_password", locator),
        ssl_check_hostname=kafka.ssl_check_hostname,
    )
    if not connection.ssl_certfile and locator.merged.valid("kafka", "ssl_certfile"):
        for key in ("ssl_keyfile", "ssl_key_password"):
            if getattr(connection, key):
                locator.refuse("kafka", key, "a client key needs its certificate; set ssl_certfile")
    return connection


def _secret(kafka: KafkaSection, key: str, locator: Locator) -> str | None:
    inline: str | None = getattr(kafka, key)
    if inline:
        return inline
    file_key = f"{key}_file"
    path = locator.file("kafka", file_key, getattr(kafka, file_key), key)
    if path:
        locator.origins[f"kafka.{key}"] = locator.origin("kafka", file_key)
    return locator.secret("kafka", file_key, path)


def _refuse_unused(kafka: KafkaSection, keys: tuple[str, ...], why: str, locator: Locator) -> None:
    for key in keys:
        if getattr(kafka, key):
            locator.refuse("kafka", key, f"this would be ignored, since {why}")
