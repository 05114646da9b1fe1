"""A finding of `elman doctor`, and the Kafka commands that it suggests as fixes."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from elman.config.connection import Connection, new_login
from elman.shapes import Shape

UNKNOWN_PRINCIPAL = "PRINCIPAL"
"""A placeholder in commands, since only the broker knows the principal of a certificate or a token."""


class Level(StrEnum):
    OK = "ok"
    NOTICE = "notice"
    WARNING = "warning"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Finding(Shape):
    check: str
    level: Level
    message: str
    remedy: str | None = None
    command: str | None = None
    """A shell command, on one line, that carries out the remedy."""


def kafka_command(connection: Connection, tool: str, *arguments: str) -> str:
    command = [f"{tool}.sh", "--bootstrap-server", connection.bootstrap_servers[0]]
    if connection.security_protocol != "PLAINTEXT":
        command += ["--command-config", "admin.properties"]
    return shlex.join([*command, *arguments])


def principal_of(connection: Connection) -> str:
    if login := new_login(connection):
        return login.principal or UNKNOWN_PRINCIPAL
    return UNKNOWN_PRINCIPAL if connection.ssl_certfile or connection.ssl_keystore else "ANONYMOUS"


def grant_command(connection: Connection, kind: str, name: str, operations: Iterable[str]) -> str | None:
    """`kind` is "topic", "group" or "cluster". A name that ends in `*` is a prefix, and `*` matches all.

    It is None where something other than Kafka's ACLs gives the rights.
    """
    if (login := new_login(connection)) and not login.uses_acls:
        return None
    arguments = ["--add", "--allow-principal", f"User:{principal_of(connection)}"]
    for operation in operations:
        arguments += ["--operation", operation]
    if name != "*" and name.endswith("*"):
        arguments += ["--resource-pattern-type", "prefixed"]
        name = name.removesuffix("*")
    return kafka_command(connection, "kafka-acls", *arguments, f"--{kind}", *([name] if name else []))
