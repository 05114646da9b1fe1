"""Who is calling, from where, and what they may do."""

import hashlib
import hmac
import socket
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from aiohttp import web

from elman.config.address import Address, is_ip
from elman.config.model import AdminSettings, Token
from elman.web.http.errors import HttpError
from elman.web.http.limits import MAX_CLIENTS, Rate, Throttle

_CHALLENGE = {"WWW-Authenticate": 'Bearer realm="elman"'}
_HOW = "send it as `Authorization: Bearer TOKEN`"


class Permission(StrEnum):
    READ = "read"
    RECORDS = "records"
    WRITE = "write"


@dataclass(frozen=True, slots=True)
class Caller:
    name: str | None = None
    """The token's. None is a caller on loopback who sent none."""
    role: str = "read"

    def to_json(self) -> dict[str, Any]:
        return {"token": self.name, "role": self.role, "records": self.name is not None}

    def check(self, need: Permission, settings: AdminSettings) -> None:
        if need is Permission.WRITE and self.name and self.role != "write":
            raise HttpError(403, f"the token {self.name} may only read; this needs one with role=write")
        if need in (Permission.WRITE, Permission.RECORDS) and not self.name:
            what = (
                "a change needs a write token" if need is Permission.WRITE else "record contents need a token"
            )
            if settings.tokens:
                raise HttpError(401, f"{what}; {_HOW}", _CHALLENGE)
            raise HttpError(403, f"{what}, and none is configured; add [token:NAME] with role and file")


class Authenticator:
    """An address with too many failures is refused even a right token, or it could go on guessing.

    A secret that it has used before still works: behind a proxy, the admin shares the address of a flood.
    """

    def __init__(self, rate: Rate) -> None:
        self._failures = Throttle("failed logins", rate)
        self._known: dict[tuple[str, Token], None] = {}

    def identify(self, request: web.Request, settings: AdminSettings) -> Caller:
        header, address = request.headers.get("Authorization"), request.remote or ""
        if header is None:
            if settings.admin_remote:
                raise HttpError(
                    401, f"admin_remote is on, so every request needs a token; {_HOW}", _CHALLENGE
                )
            return Caller()
        scheme, _, secret = header.strip().partition(" ")
        if scheme.lower() != "bearer" or not (token := _token_with(secret.strip(), settings)):
            self._failures.count(address)
            raise HttpError(401, f"this node has no such token; {_HOW}", _CHALLENGE)
        if (address, token) not in self._known:
            self._failures.count(address, cost=0)
            self._known[address, token] = None
            if len(self._known) > MAX_CLIENTS:
                del self._known[next(iter(self._known))]
        return Caller(token.name, token.role)


def check_peer_and_host(request: web.Request, settings: AdminSettings) -> None:
    """The peer, and the Host header, which gives away a page whose name was re-pointed at this host."""
    # The listener outlives a reload that turns admin_remote off.
    if not settings.admin_remote and not _is_loopback(request.remote or ""):
        raise HttpError(403, "admin_remote is off, so only this host may use the admin API")
    header = request.headers.get("Host", "")
    if not _is_own(_host_of(header), settings):
        raise HttpError(
            403, f"the Host {header[:260]!r} is not this node's; if it is, add it to allowed_hosts in [admin]"
        )


def check_origin(request: web.Request, settings: AdminSettings) -> None:
    """A browser says which page is asking, and only the console's may."""
    origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site")
    if origin is not None:
        scheme, _, authority = origin.lower().partition("://")
        # A proxy may put its upstream's address into Host.
        is_ours = authority == request.host.lower() or _host_of(authority) in settings.allowed_hosts
        if scheme not in ("http", "https") or not is_ours:
            raise HttpError(403, f"the Origin {origin[:260]!r} is another site, which may not use this API")
    if site not in (None, "same-origin", "none"):
        raise HttpError(403, "Sec-Fetch-Site says that another site sent this, and none may use this API")


def _token_with(secret: str, settings: AdminSettings) -> Token | None:
    """Digests are compared, and all of them, so the time tells neither a length nor a place in the list."""

    def digest(text: str) -> bytes:
        return hashlib.sha256(text.encode(errors="backslashreplace")).digest()

    given = digest(secret)
    found = [token for token in settings.tokens if hmac.compare_digest(digest(token.secret), given)]
    return found[0] if found else None


def _host_of(authority: str) -> str:
    try:
        return Address.parse(authority, 80).host.lower().removesuffix(".")
    except ValueError:
        return ""


def _is_own(host: str, settings: AdminSettings) -> bool:
    own = socket.gethostname().lower()
    names = (own, own.partition(".")[0], settings.admin_address.host.lower(), *settings.allowed_hosts)
    # No page can re-point an IP address, and behind NAT a node cannot know which ones are its own.
    return bool(host) and (host in names or _is_loopback(host) or (settings.admin_remote and is_ip(host)))


def _is_loopback(host: str) -> bool:
    return Address(host.removeprefix("::ffff:"), 0).loopback
