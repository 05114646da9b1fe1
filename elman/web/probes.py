"""`/health`, `/ready` and `/metrics`: all that the second listener serves, and open to anyone."""

from aiohttp import web
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from elman.node.node import Node
from elman.web.http.errors import errors_as_json
from elman.web.http.models import Model

PROBES = ("/health", "/ready", "/metrics")


def add_probes(app: web.Application, node: Node) -> None:
    async def health(request: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def ready(request: web.Request) -> web.Response:
        body = {"ready": node.ready, "nodeId": node.id, "roles": node.roles}
        if node.ready:
            return web.json_response(body)
        return web.json_response(body | {"error": node.problem or "stopping"}, status=503)

    async def metrics(request: web.Request) -> web.Response:
        return web.Response(body=node.metrics.render(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app.middlewares.append(errors_as_json)
    app.add_routes(map(web.get, PROBES, (health, ready, metrics)))


class Readiness(Model):
    ready: bool
    node_id: str
    roles: list[str]
    error: str | None = None
