"""The HTTP listeners, as asab's web containers."""

import asyncio
import socket
from collections.abc import Callable

import asab.web
from aiohttp import web
from asab.web.service import WebService

from elman.config.address import Address

MAX_BODY_BYTES = 1024 * 1024


class Listener:
    """One listening address. Where asab would only log that it cannot bind, this raises OSError."""

    def __init__(
        self, service: WebService, key: str, address: Address, mount: Callable[[web.Application], None]
    ) -> None:
        self._key = key
        self._address = address
        self._started = asyncio.Event()
        self._try_to_bind()
        settings = {
            "listen": f"{address.host} {address.port}",
            "servertokens": "prod",
            "body_max_size": MAX_BODY_BYTES,
        }
        self._container = asab.web.WebContainer(service, f"web:{key}", settings)
        mount(self._container.WebApp)
        service.App.PubSub.subscribe("WebContainer.started!", self._on_started)

    async def address(self) -> Address:
        """Wait until asab listens. The result has the real port, even if the configured one is 0."""
        await self._started.wait()
        if not self._container.Addresses:
            raise self._bind_error("the port was taken a moment ago")
        return Address(self._address.host, self._container.Addresses[0][1])

    def _on_started(self, message: str, container: asab.web.WebContainer) -> None:
        if container is self._container:
            self._started.set()

    def _try_to_bind(self) -> None:
        try:
            candidates = socket.getaddrinfo(self._address.host, self._address.port, type=socket.SOCK_STREAM)
            family, *_, target = candidates[0]
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind(target)
        except OSError as error:
            raise self._bind_error(error.strerror or str(error)) from error

    def _bind_error(self, cause: str) -> OSError:
        fix = f"Free it, or change {self._key} in [admin]"
        return OSError(f"cannot listen on {self._address}: {cause}. {fix}")
