"""What the logins with a bearer token share: its form, its expiry and its renewal."""

import base64
import json
import logging
import re
import time
from collections.abc import Callable

from elman import timings
from elman.logins.login import LoginError

_RENEW_AT = 0.8
"""The share of a token's lifetime after which it is renewed, as in Kafka's own client."""

log = logging.getLogger("elman")


def is_token(text: str) -> bool:
    return bool(re.fullmatch(r"[!-~]+", text))


def expiry_of(token: str) -> float | None:
    """When a JWT expires, in seconds since 1970. It is None for any other token."""
    try:
        return float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        return None


class RenewedToken:
    """Holds the last token that was fetched. It is absent, fresh, due for renewal, or expired.

    If a renewal fails, a token that has not expired is used further, so a short outage of its issuer stops
    no login.
    """

    def __init__(self, fetch: Callable[[], tuple[str, float]]) -> None:
        """`fetch` returns a token and the seconds that it lasts, or raises LoginError."""
        self._fetch = fetch
        self._text = ""
        self._renew_at = self._expires_at = float("-inf")

    def current(self) -> str:
        asked_at = time.monotonic()
        if asked_at < min(self._renew_at, self._expires_at):
            return self._text
        try:
            self._text, lifetime_s = self._fetch()
        except LoginError as error:
            if time.monotonic() >= self._expires_at:
                raise
            log.warning("The token could not be renewed, so the last one is used while it lasts: %s", error)
            self._renew_at = time.monotonic() + timings.RENEW_TOKEN_AGAIN_S
        else:
            self._renew_at, self._expires_at = asked_at + lifetime_s * _RENEW_AT, asked_at + lifetime_s
        return self._text

    def forget(self) -> None:
        self._expires_at = float("-inf")
