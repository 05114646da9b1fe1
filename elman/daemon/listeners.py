"""The HTTP listeners, as asab's web containers."""

import asyncio
import socket
from collections.abc import Callable

import asab.web
from aiohttp import web
from asab.web.service import WebService

from elman.config.address import Address

BODY_LIMIT_BYTES = 1024 * 1024


class Listener:
    """asab only logs a port that it cannot have. This raises OSError instead."""

    def __init__(
        self, service: WebService, key: str, address: Address, mount: Callable[[web.Application], None]
    ) -> None:
        self._key = key
        self._wanted = address
        self._started = asyncio.Event()
        self._try_to_bind()
        settings = {
            "listen": f"{address.host} {address.port}",
            "servertokens": "prod",
            "body_max_size": BODY_LIMIT_BYTES,
        }
        self._container = asab.web.WebContainer(service, f"web:{key}", settings)
        mount(self._container.WebApp)
        service.App.PubSub.subscribe("WebContainer.started!", self._on_started)

    async def address(self) -> Address:
        """Wait until it listens. The port is the real one, also where 0 asked for any."""
        await self._started.wait()
        if not self._container.Addresses:
            raise self._refusal("the port was taken a moment ago")
        return Address(self._wanted.host, self._container.Addresses[0][1])

    def _on_started(self, message: str, container: asab.web.WebContainer) -> None:
        if container is self._container:
            self._started.set()

    def _try_to_bind(self) -> None:
        try:
            found = socket.getaddrinfo(self._wanted.host, self._wanted.port, type=socket.SOCK_STREAM)
            with socket.socket(found[0][0]) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind(found[0][4])
        except OSError as error:
            raise self._refusal(error.strerror or str(error)) from error

    def _refusal(self, cause: str) -> OSError:
        return OSError(f"cannot listen on {self._wanted}: {cause}. Free it, or change {self._key} in [admin]")
