"""What the doctor finds, and the Kafka commands that it prescribes."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from elman.config.connection import Connection

UNKNOWN_PRINCIPAL = "PRINCIPAL"
"""Stands in a command where only the broker knows whom a certificate or a token maps to."""


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    level: Level
    message: str
    remedy: str | None = None
    command: str | None = None
    """For a shell, on one line."""

    def to_json(self) -> dict[str, str | None]:
        return {
            "check": self.check,
            "level": self.level,
            "message": self.message,
            "remedy": self.remedy,
            "command": self.command,
        }


def kafka_command(connection: Connection, tool: str, *arguments: str) -> str:
    login = () if connection.security_protocol == "PLAINTEXT" else ("--command-config", "admin.properties")
    return shlex.join(
        [f"{tool}.sh", "--bootstrap-server", connection.bootstrap_servers[0], *login, *arguments]
    )


def principal_of(connection: Connection) -> str:
    if connection.security_protocol.startswith("SASL"):
        return connection.sasl_username or UNKNOWN_PRINCIPAL
    return UNKNOWN_PRINCIPAL if connection.ssl_certfile else "ANONYMOUS"


def grant_command(connection: Connection, kind: str, name: str, operations: Iterable[str]) -> str:
    """`kind` is topic or group. A name that ends in `*` is a prefix, and `*` alone is everything."""
    arguments = ["--add", "--allow-principal", f"User:{principal_of(connection)}"]
    for operation in operations:
        arguments += ["--operation", operation]
    if name != "*" and name.endswith("*"):
        arguments += ["--resource-pattern-type", "prefixed"]
        name = name.removesuffix("*")
    return kafka_command(connection, "kafka-acls", *arguments, f"--{kind}", name)
