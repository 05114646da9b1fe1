"""Reads another Kafka client's file: a Java `client.properties`, or a config of librdkafka or kcat."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from elman.config.model import JAVA_HOSTNAME_KEY
from elman.config.names import CONNECTION_KEYS, keys_of, nearest
from elman.config.problems import Origin, Problems, Unreadable
from elman.config.sources.entries import RawSetting
from elman.config.sources.text import read_text
from elman.logins.client_keys import HANDLER_KEYS, advice_on, is_harmless, is_security_key
from elman.logins.registry import logins_of_class

_SPELLINGS = {
    name: key.name
    for name, key in keys_of("kafka").items()
    if key.name in CONNECTION_KEYS and key.name != "command_config"
}
_JAVA_ONLY = re.compile(r"(?m)^\s*(sasl\.jaas\.config|ssl\.truststore\.|ssl\.keystore\.type)")
_LIBRDKAFKA_ONLY = re.compile(
    r"(?m)^\s*(sasl\.(username|password|mechanisms|kerberos\.keytab|oauthbearer\.client\.secret)"
    r"|ssl\.(ca|certificate|key)\.location|metadata\.broker\.list)\s*="
)
_OTHER_FORMATS = {
    r"\[kafka\]|kafka:\s*$": "this is a config of elman's; name it with -c",
    r"\w+\s*\{": "this is a JAAS file; write its entry as sasl.jaas.config in a client.properties",
}
_PROVIDER = re.compile(r"\$\{[\w.-]+:[^{}]*\}")


def read_client_file(path: Path, name: str, problems: Problems) -> dict[str, RawSetting]:
    """The file's connection settings, by the names of elman's keys. Raises Unreadable.

    As in the clients themselves, the last of two lines wins, and keys of producers and consumers are ignored.
    """
    written: dict[str, RawSetting] = {}
    for entry in _entries(read_text(path), name, path.parent):
        written.pop(entry.key, None)  # Two spellings of a key are in the order of their last lines.
        written[entry.key] = entry
    settings: dict[str, RawSetting] = {}
    for key, entry in written.items():
        if problems.too_many:
            break
        if not entry.value and key != JAVA_HOSTNAME_KEY:
            continue
        if key not in _SPELLINGS:
            _check_other_key(entry, problems)
        elif "config.providers" in written and _PROVIDER.search(entry.value):
            problems.error(entry.origin, f"{key}: elman cannot ask config.providers; write the value itself")
        else:
            settings[_SPELLINGS[key]] = entry
    if not settings and not problems.errors:
        problems.warn(Origin(name), "the file names no broker and no login")
    return settings | _asked_by_handlers(written, settings)


def _entries(text: str, name: str, folder: Path) -> Iterator[RawSetting]:
    import javaproperties  # It is slow to import.

    for start, cause in _OTHER_FORMATS.items():
        if re.search(rf"(?m)^(?:{start})", text):
            raise Unreadable(cause)
    if _LIBRDKAFKA_ONLY.search(text) and not _JAVA_ONLY.search(text):
        text = text.replace("\\", "\\\\")  # For librdkafka, a backslash is a character like any other.
    line = 1
    try:
        for element in javaproperties.parse(text):
            if isinstance(element, javaproperties.KeyValue):
                origin = Origin(name, line)
                yield RawSetting("kafka", element.key, element.value.strip(), origin, folder, borrowed=True)
            line += element.source.count("\n")
    except javaproperties.InvalidUEscapeError:
        raise Unreadable("\\u needs four hex digits after it; write a backslash as \\\\", line) from None


def _check_other_key(entry: RawSetting, problems: Problems) -> None:
    key = entry.key
    if not re.fullmatch(r"[\w.-]{1,80}", key) or is_harmless(key, entry.value):
        return
    if meant := nearest(key, [name for name in _SPELLINGS if "." in name], cutoff=0.93):
        problems.error(entry.origin, f"unknown key {key}; did you mean {meant}?")
    elif is_security_key(key):
        problems.error(entry.origin, f"elman cannot honour {key}; {advice_on(key)}")


def _asked_by_handlers(
    written: dict[str, RawSetting], settings: dict[str, RawSetting]
) -> dict[str, RawSetting]:
    """A handler can turn OAUTHBEARER into another login, as the one for MSK does."""
    mechanism = settings.get("sasl_mechanism")
    if mechanism and mechanism.value.upper() == "OAUTHBEARER":
        for handler in filter(None, map(written.get, HANDLER_KEYS)):
            for login in logins_of_class(handler.value):
                if "OAUTHBEARER" not in login.names:
                    return {"sasl_mechanism": replace(handler, value=login.names[0])}
    return {}
