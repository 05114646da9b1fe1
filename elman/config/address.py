"""Parses and prints network addresses: a host and a port."""

import ipaddress
import re
from dataclasses import dataclass

_MAX_LABEL_LENGTH = 63
_MAX_PORT = 65535
_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+(?:%\w+)?)\]|([A-Za-z0-9_.-]*))(?::([0-9]{1,9}))?")


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    """A name or an IP address, without brackets."""
    port: int

    @classmethod
    def parse(cls, text: str, default_port: int | None = None) -> "Address":
        """Parse `host:port` or `[IPv6]:port`. The host may be empty. Raises ValueError with the cause."""
        match = _ADDRESS.fullmatch(text)
        if not match or (match[1] and not is_ip(match[1])):
            raise ValueError("write an address as host:port, or [address]:port for IPv6")
        host = match[1] or match[2]
        if host.isdigit():
            raise ValueError(f"{host!r} is a port with no host; write host:{host}")
        labels = host.removesuffix(".").split(".")
        if host and not is_ip(host) and not all(0 < len(label) <= _MAX_LABEL_LENGTH for label in labels):
            raise ValueError(f"{host!r} is not a host name")
        port = int(match[3]) if match[3] else default_port
        if port is None:
            raise ValueError("the address has no port; write host:port")
        if port > _MAX_PORT:
            raise ValueError(f"the port {port} is above {_MAX_PORT}")
        return cls(host, port)

    @property
    def loopback(self) -> bool:
        if is_ip(self.host):
            return ipaddress.ip_address(self.host).is_loopback
        return self.host.lower() == "localhost"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
