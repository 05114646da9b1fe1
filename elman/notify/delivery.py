"""Sends one message to one target. A failure never repeats the URL, or a library's words that may hold it."""

import asyncio
import logging
import os
import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from http import HTTPStatus
from typing import Any

import aiohttp
from yarl import URL

from elman import timings
from elman.clock import now_ms
from elman.config.address import Address
from elman.config.builders.notify import NO_APPRISE
from elman.config.model import NotifyTarget
from elman.notify import formats
from elman.notify.message import Message
from elman.policy.durations import SECOND, format_roughly
from elman.tasks import in_own_thread
from elman.version import VERSION

MAX_RETRY_AFTER_S = 3600.0
_APPRISE_LOGGERS = ("apprise", "urllib3", "oauthlib", "requests_oauthlib")
"""Their lines can hold parts of the URL."""
_APPRISE_TIMEOUTS = 3
"""A mail takes several exchanges, so Apprise gets this many times the time of one request."""


class DeliveryFailed(Exception):
    def __init__(self, cause: str, retry_after_s: float = 0.0) -> None:
        super().__init__(cause)
        self.retry_after_s = retry_after_s


async def deliver(target: NotifyTarget, message: Message, cluster_id: str | None) -> None:
    """Raises DeliveryFailed."""
    timeout_s = timings.NOTIFY_TIMEOUT_S
    if target.format == "apprise":
        timeout_s *= _APPRISE_TIMEOUTS
        send = partial(_send_with_apprise, target.url, message)
    else:
        body = formats.as_slack(message) if target.format == "slack" else formats.as_json(message, cluster_id)
        send = partial(_post, target.url, body, timeout_s)
    try:
        async with asyncio.timeout(timeout_s):
            await asyncio.wrap_future(in_own_thread(send, "notify"))
    except TimeoutError:
        raise DeliveryFailed(f"it did not answer within {format_roughly(int(timeout_s * SECOND))}") from None
    except DeliveryFailed:
        raise
    except Exception as error:
        raise DeliveryFailed(_cause_of(error)) from None


def _post(url: str, body: dict[str, Any], timeout_s: float) -> None:
    address = URL(url, encoded=True)  # A signed URL must go out as it is written.

    async def post() -> None:
        session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=timeout_s),
            headers={"User-Agent": f"elman/{VERSION}"},
            trust_env=not Address(address.host or "", 0).loopback,
        )
        async with session, session.post(address, json=body, allow_redirects=False) as response:
            if not HTTPStatus.OK <= response.status < HTTPStatus.MULTIPLE_CHOICES:
                retry_after_s = _retry_after_s(response.headers.get("Retry-After", ""))
                raise DeliveryFailed(_about_status(response.status), retry_after_s)

    asyncio.run(post())


def _send_with_apprise(url: str, message: Message) -> None:
    try:
        import apprise
    except ImportError:
        raise DeliveryFailed(NO_APPRISE) from None
    for quiet in map(logging.getLogger, _APPRISE_LOGGERS):
        quiet.propagate, quiet.handlers = False, [logging.NullHandler()]
    services = apprise.Apprise(asset=apprise.AppriseAsset(app_id="elman", http_redirects=False))
    if not services.add(url):
        raise DeliveryFailed("Apprise does not understand the URL")
    title, body = formats.without_mentions(message.title), formats.without_mentions(message.body)
    if not services.notify(body, title, body_format=apprise.NotifyFormat.TEXT):
        raise DeliveryFailed("Apprise could not deliver it; `apprise -vv -b test URL` says why")


def _about_status(status: int) -> str:
    phrase = ""
    with suppress(ValueError):
        phrase = f" {HTTPStatus(status).phrase}"
    is_redirect = HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST
    return f"it answered {status}{phrase}" + ("; elman follows no redirect" if is_redirect else "")


def _retry_after_s(header: str) -> float:
    """The header has seconds or a date."""
    try:
        is_seconds = re.fullmatch(r"[0-9.]+", header.strip())
        seconds = (
            float(header) if is_seconds else parsedate_to_datetime(header).timestamp() - now_ms() / SECOND
        )
    except (ValueError, OverflowError):
        return 0.0
    return min(max(0.0, seconds), MAX_RETRY_AFTER_S)


def _cause_of(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "its TLS certificate is not trusted, or is for another host"
    if isinstance(error, aiohttp.ClientSSLError):
        return "TLS failed; is it an https:// address?"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host name was not found"
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return f"the connection failed: {os.strerror(error.errno)}"
    if isinstance(error, aiohttp.ServerDisconnectedError):
        return "it closed the connection without an answer"
    return f"the request failed ({type(error).__name__})"
