"""How to reach and log in to a Kafka cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from elman.logins.login import Login
from elman.logins.registry import MECHANISMS, login_for

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
TLS_VERSIONS = ("TLSv1.2", "TLSv1.3")


@dataclass(frozen=True, slots=True)
class Connection:
    """Field names and values are those of the keys in `[kafka]`."""

    bootstrap_servers: tuple[str, ...] = ("localhost:9092",)
    """Each is `host:port`, or `[address]:port` for IPv6."""
    security_protocol: str = "PLAINTEXT"
    sasl_mechanism: str = "PLAIN"
    sasl_username: str | None = None
    sasl_password: str | None = field(default=None, repr=False)
    sasl_token_file: Path | None = None
    """The OAUTHBEARER token. It is read at every login, so it may be replaced while elman runs."""
    ssl_cafile: Path | None = None
    ssl_certfile: Path | None = None
    ssl_keyfile: Path | None = None
    ssl_key_password: str | None = field(default=None, repr=False)
    ssl_check_hostname: bool = True
    ssl_truststore: Path | None = None
    ssl_truststore_password: str | None = field(default=None, repr=False)
    ssl_keystore: Path | None = None
    ssl_keystore_password: str | None = field(default=None, repr=False)
    ssl_protocols: tuple[str, ...] = TLS_VERSIONS
    sasl_options: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    """The mechanism's other keys, such as `sasl_kerberos_keytab`."""

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def login_settings(self) -> dict[str, str]:
        own = {
            "sasl_username": self.sasl_username,
            "sasl_password": self.sasl_password,
            "sasl_token_file": self.sasl_token_file,
        }
        return {key: str(value) for key, value in {**own, **self.sasl_options}.items() if value}


def new_login(connection: Connection) -> Login | None:
    """The login that the settings describe. It is None without SASL, or for an unknown mechanism."""
    mechanism, settings = connection.sasl_mechanism, connection.login_settings
    if not connection.uses_sasl or mechanism not in MECHANISMS:
        return None
    return login_for(mechanism, settings)(mechanism, settings)


def describe_login(connection: Connection) -> str:
    """Such as `SASL_SSL with PLAIN as elman`."""
    if (login := new_login(connection)) is None:
        return connection.security_protocol
    return f"{connection.security_protocol} with {login.name}" + (f" as {login.user}" if login.user else "")
