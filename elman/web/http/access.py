"""Access control: which hosts and sites may call the API, who the caller is, and what they may do."""

import hashlib
import hmac
import socket
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal

from aiohttp import web
from pydantic import Field

from elman.config.address import Address, is_ip
from elman.config.model import AdminSettings, Token
from elman.shapes import Shape
from elman.web.http.errors import HttpError
from elman.web.http.limits import MAX_CLIENTS, Rate, Throttle

_CHALLENGE = {"WWW-Authenticate": 'Bearer realm="elman"'}
_MAX_QUOTED_HEADER = 260
_HOW_TO_SEND = "send it as `Authorization: Bearer TOKEN`"


class Permission(StrEnum):
    READ = "read"
    RECORDS = "records"
    WRITE = "write"


@dataclass(frozen=True, slots=True)
class Caller(Shape):
    schema_name = "Access"

    name: Annotated[
        str | None, Field(serialization_alias="token", description="The name of the caller's token.")
    ] = None
    """It is None for a caller on loopback who sent no token."""
    role: Literal["read", "write"] = "read"
    records: Annotated[bool, Field(description="Whether the caller may see the contents of records.")] = False

    def check(self, needed: Permission, settings: AdminSettings) -> None:
        """Raises HttpError unless the caller has this permission."""
        is_write = needed is Permission.WRITE
        if is_write and self.name and self.role != "write":
            raise HttpError(403, f"the token {self.name} may only read; this needs one with role=write")
        if (is_write and not self.name) or (needed is Permission.RECORDS and not self.records):
            what = "a change needs a write token" if is_write else "record contents need a token"
            if settings.tokens:
                raise HttpError(401, f"{what}; {_HOW_TO_SEND}", _CHALLENGE)
            raise HttpError(403, f"{what}, and none is configured; add [token:NAME] with role and file")


class Authenticator:
    """Identifies callers. It holds each address's failed logins, and the tokens that it has logged in with.

    An address with too many failures is refused even a valid token, because it could otherwise go on
    guessing. A token that the address has used before still works, because behind a proxy the admin may
    share an address with whoever is guessing.
    """

    def __init__(self, rate: Rate) -> None:
        self._failures = Throttle("failed logins", rate)
        self._past_logins: dict[tuple[str, Token], None] = {}

    def identify(self, request: web.Request, settings: AdminSettings) -> Caller:
        header, address = request.headers.get("Authorization"), request.remote or ""
        if header is None:
            if settings.admin_remote:
                message = f"admin_remote is on, so every request needs a token; {_HOW_TO_SEND}"
                raise HttpError(401, message, _CHALLENGE)
            return Caller()
        scheme, _, secret = header.strip().partition(" ")
        if scheme.lower() != "bearer" or not (token := _token_with(secret.strip(), settings)):
            self._failures.count(address)
            raise HttpError(401, f"this node has no such token; {_HOW_TO_SEND}", _CHALLENGE)
        if (address, token) not in self._past_logins:
            self._failures.check(address)
            self._past_logins[address, token] = None
            if len(self._past_logins) > MAX_CLIENTS:
                del self._past_logins[next(iter(self._past_logins))]
        return Caller(token.name, token.role, records=True)


def check_peer_and_host(request: web.Request, settings: AdminSettings) -> None:
    """Refuse a remote peer unless that is allowed, and a foreign Host header, which shows DNS rebinding."""
    # After a reload that turns admin_remote off, the listener is still bound to the remote address.
    if not settings.admin_remote and not _is_loopback(request.remote or ""):
        raise HttpError(403, "admin_remote is off, so only this host may use the admin API")
    header = request.headers.get("Host", "")
    if not _is_own_host(_host_of(header), settings):
        quoted = repr(header[:_MAX_QUOTED_HEADER])
        message = f"the Host {quoted} is not this node's; if it is, add it to allowed_hosts in [admin]"
        raise HttpError(403, message)


def check_origin(request: web.Request, settings: AdminSettings) -> None:
    """Refuse a request that a browser sends for any page but the console."""
    origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site")
    if origin is not None:
        scheme, _, authority = origin.lower().partition("://")
        # A proxy may rewrite Host to its upstream's address, so an origin in allowed_hosts passes too.
        is_ours = authority == request.host.lower() or _host_of(authority) in settings.allowed_hosts
        if scheme not in ("http", "https") or not is_ours:
            quoted = repr(origin[:_MAX_QUOTED_HEADER])
            raise HttpError(403, f"the Origin {quoted} is another site, which may not use this API")
    if site not in (None, "same-origin", "none"):
        raise HttpError(403, "Sec-Fetch-Site says that another site sent this, and none may use this API")


def _token_with(secret: str, settings: AdminSettings) -> Token | None:
    """Every token's digest is compared, so the timing reveals neither a secret's length nor its position."""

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


def _is_own_host(host: str, settings: AdminSettings) -> bool:
    own = socket.gethostname().lower()
    names = (own, own.partition(".")[0], settings.admin_address.host.lower(), *settings.allowed_hosts)
    # Any IP address passes: DNS rebinding needs a name, and behind NAT a node does not know its addresses.
    return bool(host) and (host in names or _is_loopback(host) or (settings.admin_remote and is_ip(host)))


def _is_loopback(host: str) -> bool:
    return Address(host.removeprefix("::ffff:"), 0).loopback
