"""How to reach and log in to a Kafka cluster."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Connection:
    """Field names and values are aiokafka's."""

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
