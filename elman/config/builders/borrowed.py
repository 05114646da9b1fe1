"""Fills in the keys that `command_config` and `sasl.jaas.config` stand for, before any key is parsed.

What is borrowed from another client gives way to what is written for elman.
"""

import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from elman.config.builders.locate import Locator
from elman.config.problems import Origin, Unreadable
from elman.config.sources.client_file import read_client_file
from elman.config.sources.entries import RawSetting
from elman.config.sources.environment import is_flag
from elman.config.sources.merge import Merged
from elman.config.values import items
from elman.logins.jaas import JaasLogin, parse_jaas
from elman.logins.registry import logins_named, logins_of_class

_BROKERS, _JAAS, _MECHANISM = "bootstrap_servers", "sasl_jaas_config", "sasl_mechanism"
_IDENTITY_KEYS = ("sasl_username", "sasl_token_file")


def borrow_settings(locator: Locator) -> Path | None:
    """Returns the file of `command_config`, if there is one."""
    merged = locator.merged
    path = _add_client_file(locator)
    protocol = merged.given("kafka", "security_protocol")
    if protocol and protocol.value.strip().upper().startswith("SASL"):
        _add_jaas(merged)
        _add_token_file(merged)
        is_named = any(merged.given("kafka", key) for key in (_MECHANISM, _JAAS, *_IDENTITY_KEYS))
        if protocol.borrowed and not is_named:  # It is the default of Java and of librdkafka.
            merged.put("kafka", _MECHANISM, replace(protocol, value="GSSAPI"))
    return path


def keep_brokers(replaced: Locator, merged: Merged) -> None:
    """Take the brokers from the `command_config` whose place `--command-config` has taken."""
    named = replaced.merged.given("kafka", "command_config")
    if named is None or merged.given("kafka", _BROKERS):
        return
    if _add_client_file(replaced) is None:
        message = f"{named.key} cannot be read, so its brokers are not known; give them with -b"
        merged.problems.error(named.origin, message)
    elif brokers := replaced.merged.given("kafka", _BROKERS):
        merged.put("kafka", _BROKERS, brokers)


def _add_client_file(locator: Locator) -> Path | None:
    merged = locator.merged
    written = (merged.text("kafka", "command_config") or "").strip()
    path = locator.file("kafka", "command_config", Path(written) if written else None, "command_config")
    if path is None or not merged.valid("kafka", "command_config"):
        return None
    try:
        settings = read_client_file(path, path.name, merged.problems)
    except Unreadable as error:
        merged.problems.error(Origin(path.name, error.line), error.cause)
        return None
    if is_flag(merged.origin("kafka", "command_config")):
        _warn_of_other_brokers(merged, settings.get(_BROKERS))
    for key, entry in settings.items():
        if merged.given("kafka", key) is None:
            merged.put("kafka", key, entry)
    return path


def _warn_of_other_brokers(merged: Merged, theirs: RawSetting | None) -> None:
    """They may be another cluster's, to which the config's policy must not be applied unasked."""
    own = merged.given("kafka", _BROKERS)
    if own and theirs and not is_flag(own.origin) and set(items(own.value)).isdisjoint(items(theirs.value)):
        message = f"{theirs.key} is ignored, since the config names other brokers ({own.origin})"
        merged.problems.warn(theirs.origin, f"{message}; to use these, give them with -b")


def _add_jaas(merged: Merged) -> None:
    line = merged.given("kafka", _JAAS)
    if line is None or not merged.valid("kafka", _JAAS):
        return
    for identity in filter(None, (merged.given("kafka", key) for key in _IDENTITY_KEYS)):
        if not identity.borrowed:
            if not line.borrowed:
                message = f"{line.key} is ignored, since {identity.key} is set ({identity.origin})"
                merged.problems.warn(line.origin, message)
            return
    try:
        settings = _jaas_settings(parse_jaas(line.value), merged)
    except ValueError as error:
        merged.refuse("kafka", _JAAS, str(error))
        return
    for key, value in settings.items():
        other = merged.given("kafka", key)
        if other is None or (other.borrowed and not line.borrowed):
            merged.put("kafka", key, replace(line, value=value, loose_key=False, borrowed=True))


def _jaas_settings(jaas: JaasLogin, merged: Merged) -> dict[str, str]:
    """Raises ValueError."""
    of_module = logins_of_class(jaas.module)
    if not of_module:
        raise ValueError(f"elman cannot stand in for the login module {jaas.module[:100]}")
    settings, names = {}, of_module[0].names
    if written := merged.given("kafka", _MECHANISM):
        mechanism = written.value.strip().upper()
    elif len(names) == 1:
        mechanism = settings[_MECHANISM] = names[0]
    else:
        raise ValueError(
            f"its login module has several mechanisms; set sasl.mechanism to {' or '.join(names)}"
        )
    splits = {login: login.from_jaas(jaas.options) for login in logins_named(mechanism) or of_module}
    login = min(splits, key=lambda login: len(splits[login][1]))
    understood, rest = splits[login]
    if refused := [
        name for name, text in rest.items() if not re.fullmatch(login.harmless_options, f"{name}={text}")
    ]:
        options = ", ".join(name if re.fullmatch(r"[A-Za-z._]{1,50}", name) else "..." for name in refused)
        raise ValueError(f"with {mechanism}, elman cannot honour {options}")
    return settings | understood


def _add_token_file(merged: Merged) -> None:
    """Java reads its token from a file if the endpoint's URL names one."""
    url = merged.given("kafka", "sasl_oauth_token_url")
    if url and re.match(r"file:(/|///)[^/]", url.value):
        del merged.entries["kafka", "sasl_oauth_token_url"]
        if not merged.given("kafka", "sasl_token_file"):
            merged.put("kafka", "sasl_token_file", replace(url, value=unquote(urlsplit(url.value).path)))
