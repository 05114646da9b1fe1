"""Builds the `Connection`, and reports security settings that the protocol or mechanism would ignore."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from elman.config.builders.locate import Locator
from elman.config.builders.validate import Validated
from elman.config.connection import Connection
from elman.config.model import JAVA_HOSTNAME_KEY, KEY_GROUPS, ConnectionSection, LoginSection, TlsSection
from elman.config.names import CONNECTION_KEYS, fold
from elman.config.sources.merge import Merged
from elman.logins.login import Kind, Login, LoginError
from elman.logins.registry import LOGIN_KEYS, LOGINS, login_for, logins_named
from elman.logins.stores import read_key_store, read_trust_store

_JAAS = "sasl_jaas_config"
_TLS_FILES_AND_SECRETS = [
    key for key in KEY_GROUPS[TlsSection].keys if key not in ("ssl_check_hostname", "ssl_protocols")
]
_SYSTEM_AUTHORITIES = Path("probe")
"""In librdkafka, this value of `ssl.ca.location` stands for the system's certificate authorities."""


def build_connection(validated: Validated, locator: Locator) -> Connection:
    kafka, merged = validated.one(ConnectionSection), locator.merged
    connection = Connection(kafka.bootstrap_servers, kafka.security_protocol)
    if not merged.valid("kafka", "security_protocol", "sasl_mechanism"):
        return connection
    current = (
        f"security_protocol is {kafka.security_protocol} ({merged.origin('kafka', 'security_protocol')})"
    )
    if connection.uses_sasl:
        connection = replace(connection, sasl_mechanism=kafka.sasl_mechanism or connection.sasl_mechanism)
        connection = _with_login(connection, validated.one(LoginSection), locator)
    else:
        keys = ("sasl_mechanism", _JAAS, *LOGIN_KEYS)
        _report_unused(keys, f"{current}; set it to SASL_SSL or SASL_PLAINTEXT", merged)
    if connection.uses_tls:
        return _with_tls(connection, validated.one(TlsSection), locator)
    _report_unused(_TLS_FILES_AND_SECRETS, f"{current}; set it to SSL or SASL_SSL", merged)
    return connection


def _with_login(connection: Connection, written: object, locator: Locator) -> Connection:
    mechanism, merged = connection.sasl_mechanism, locator.merged
    kind = login_for(mechanism, [key for key in LOGIN_KEYS if merged.given("kafka", key)])
    settings = {}
    for key in kind.keys:
        read = {Kind.SECRET: _secret, Kind.FILE: _file}.get(key.kind)
        if value := read(written, key.name, locator) if read else getattr(written, key.name):
            settings[key.name] = str(value)
    login = kind(mechanism, settings)
    _report_other_logins_keys(login, merged)
    if merged.valid("kafka", _JAAS, "command_config", *KEY_GROUPS[LoginSection].keys):
        _check_login(login, connection.security_protocol, merged)
    options = dict(login.settings)
    token_file = options.pop("sasl_token_file", None)
    return replace(
        connection,
        sasl_username=options.pop("sasl_username", None),
        sasl_password=options.pop("sasl_password", None),
        sasl_token_file=Path(token_file) if token_file else None,
        sasl_options=options,
    )


def _report_other_logins_keys(login: Login, merged: Merged) -> None:
    current = f"sasl_mechanism is {login.name} ({merged.origin('kafka', 'sasl_mechanism')})"
    for key in LOGIN_KEYS.values():
        if key not in login.keys:
            names = [name for other in LOGINS if key in other.keys for name in other.names]
            reason = f"{current}; set it to {' or '.join(names)}"
            if login.name in names:
                reason = f"elman logs in with {login.keys[0].name}; keep one of them"
            _report_unused([key.name], reason, merged)


def _check_login(login: Login, protocol: str, merged: Merged) -> None:
    for key in login.keys:
        if key.required and key.name not in login.settings:
            names = [key.name, f"{key.name}_file"] if key.kind is Kind.SECRET else [key.name]
            if not login.settings:
                names += [other.keys[0].name for other in logins_named(login.name) if key not in other.keys]
            message = f"{protocol} with {login.name} needs {' or '.join(names)} in [kafka]"
            if key.aliases and (entry := merged.given("kafka", "security_protocol")) and entry.borrowed:
                message += f", or {key.aliases[0]} in this file"
            message += f", or {key.jaas[0]} in sasl.jaas.config" if key.jaas else ""
            merged.problems.error(merged.origin("kafka", "security_protocol"), message)
    if missing := login.missing_extra():
        merged.problems.error(merged.origin("kafka", "sasl_mechanism"), missing)
    problems = list(login.problems())
    for name, cause in problems:
        merged.refuse("kafka", name, cause)
    for name, warning in () if problems else login.warnings():
        merged.problems.warn(merged.origin("kafka", name), warning)


def _with_tls(connection: Connection, tls: TlsSection, locator: Locator) -> Connection:
    merged = locator.merged
    connection = replace(
        connection,
        ssl_key_password=_secret(tls, "ssl_key_password", locator),
        ssl_check_hostname=tls.ssl_check_hostname,
        ssl_protocols=tls.ssl_protocols,
    )
    _check_empty_hostname_key(merged)
    if _prefers_store("ssl_truststore", "ssl_cafile", merged):
        path, password = _store(tls, "ssl_truststore", read_trust_store, None, locator)
        connection = replace(connection, ssl_truststore=path, ssl_truststore_password=password)
    elif tls.ssl_cafile != _SYSTEM_AUTHORITIES:
        connection = replace(connection, ssl_cafile=_authorities(tls, locator))
    if _prefers_store("ssl_keystore", "ssl_certfile", merged):
        path, password = _store(tls, "ssl_keystore", read_key_store, connection.ssl_key_password, locator)
        return replace(connection, ssl_keystore=path, ssl_keystore_password=password)
    certificate, key_file = _file(tls, "ssl_certfile", locator), _file(tls, "ssl_keyfile", locator)
    connection = replace(connection, ssl_certfile=certificate, ssl_keyfile=key_file)
    if not certificate and merged.valid("kafka", "ssl_certfile", "ssl_keystore"):
        for key in ("ssl_keyfile", "ssl_key_password"):
            entry = merged.given("kafka", key)
            if getattr(connection, key) and not (key == "ssl_key_password" and entry and entry.borrowed):
                merged.refuse(
                    "kafka", key, "a client key needs its certificate; set ssl_certfile or ssl_keystore"
                )
    return connection


def _check_empty_hostname_key(merged: Merged) -> None:
    """Only under Java's name does an empty value turn the check off."""
    entry = merged.entries.get(("kafka", "ssl_check_hostname"))
    if entry is None or entry.value.strip() or not merged.valid("kafka", "ssl_check_hostname"):
        return
    if fold(entry.key) == fold(JAVA_HOSTNAME_KEY):
        message = f"{JAVA_HOSTNAME_KEY} is empty, so the brokers' host names are not checked"
        merged.problems.warn(entry.origin, message)
    else:
        merged.refuse("kafka", "ssl_check_hostname", "it is empty; write yes or no")


def _prefers_store(store_key: str, pem_key: str, merged: Merged) -> bool:
    """If both are set, what is written for elman wins over what is borrowed, and otherwise the PEM file."""
    store, pem = merged.given("kafka", store_key), merged.given("kafka", pem_key)
    if not (store and pem):
        return store is not None
    if store.borrowed == pem.borrowed:
        merged.problems.warn(store.origin, f"{store.key} is ignored, since {pem.key} is set ({pem.origin})")
    return pem.borrowed and not store.borrowed


def _store(
    tls: TlsSection,
    key: str,
    read: Callable[[Path, str | None], object],
    fallback: str | None,
    locator: Locator,
) -> tuple[Path | None, str | None]:
    """A store's path and password. It is opened once here, so that `config check` finds what is wrong."""
    path, password = _file(tls, key, locator), _secret(tls, f"{key}_password", locator)
    if path and locator.merged.valid("kafka", key, f"{key}_password", f"{key}_password_file"):
        try:
            read(path, password or fallback)
        except LoginError as error:
            locator.merged.refuse("kafka", key, str(error))
    return path, password


def _authorities(tls: TlsSection, locator: Locator) -> Path | None:
    """librdkafka also takes a folder of them, such as /etc/ssl/certs."""
    path = locator.written_path("kafka", "ssl_cafile")
    return path if path and os.path.isdir(path) else _file(tls, "ssl_cafile", locator)  # noqa: PTH112


def _file(written: object, key: str, locator: Locator) -> Path | None:
    """The file that the key names, or else a systemd credential of its name, with or without `_file`."""
    return locator.file("kafka", key, getattr(written, key), key.removesuffix("_file"), key)


def _secret(written: object, key: str, locator: Locator) -> str | None:
    """The key's own value, or else the content of the file of `<key>_file`."""
    inline: str | None = getattr(written, key)
    if inline:
        return inline
    file_key = f"{key}_file"
    path = _file(written, file_key, locator)
    if path:
        locator.merged.implied_origins["kafka", key] = locator.merged.origin("kafka", file_key)
    return locator.secret("kafka", file_key, path)


def _report_unused(keys: Iterable[str], reason: str, merged: Merged) -> None:
    """It is an error if the key was written for elman, and a warning if it may be another client's."""
    for key in keys:
        entry = merged.given("kafka", key)
        if entry is None or (key in LOGIN_KEYS and LOGIN_KEYS[key].default):
            continue
        name = entry.declared.name if entry.declared and not entry.borrowed else key
        if entry.borrowed or (CONNECTION_KEYS[name].shared and entry.key != name):
            merged.problems.warn(entry.origin, f"{entry.key} is ignored, since {reason}")
        elif merged.valid("kafka", name):
            merged.refuse("kafka", name, f"this would be ignored, since {reason}")
