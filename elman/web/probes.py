"""The probes and `/metrics`: they need no token, and the second listener serves nothing else."""

from dataclasses import dataclass
from typing import Annotated

from aiohttp import web
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import Field

from elman.node.node import Node
from elman.shapes import Shape
from elman.web.http.errors import errors_as_json
from elman.web.http.queues import Queue, Queues, send

PROBES = ("/health", "/live", "/ready", "/metrics")


@dataclass(frozen=True)
class Readiness(Shape):
    ready: bool
    node_id: str
    roles: list[str]
    error: Annotated[str | None, Field(exclude_if=lambda error: error is None)] = None


def add_probes(app: web.Application, node: Node) -> None:
    queues = Queues()

    async def health(request: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def live(request: web.Request) -> web.Response:
        return (
            web.Response(text=node.problem, status=503)
            if node.sweep_loop.is_stuck
            else web.Response(text="ok")
        )

    async def ready(request: web.Request) -> web.Response:
        error = None if node.ready else node.problem or "stopping"
        readiness = Readiness(node.ready, node.id, node.roles, error)
        return web.json_response(readiness.to_json(), status=200 if node.ready else 503)

    async def metrics(request: web.Request) -> web.Response:
        async with queues.turn(Queue.METRICS):
            headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
            return await send(request, web.Response(body=node.metrics.render(), headers=headers))

    app.middlewares.append(errors_as_json)
    app.add_routes(map(web.get, PROBES, (health, live, ready, metrics)))
