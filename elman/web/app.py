"""Sets up the admin listener, and takes each API request through its checks to the route's handler."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from elman.node.node import Node
from elman.report.shape import RetentionReport
from elman.shapes import Shape
from elman.storage.folder import StateError
from elman.topics.targets import writable
from elman.web.caches import Caches
from elman.web.console import add_console
from elman.web.context import RequestContext
from elman.web.http.access import Authenticator, Caller, Permission, check_origin, check_peer_and_host
from elman.web.http.errors import HEADERS, HttpError, http_error_for
from elman.web.http.limits import RequestLimits, Throttle
from elman.web.http.models import Model
from elman.web.http.paging import Page
from elman.web.http.parsing import read_body, read_params
from elman.web.http.queues import Queue, Queues, send
from elman.web.http.route import Answer, Download, Route
from elman.web.probes import PROBES, add_probes
from elman.web.routes import ROUTES

ENCODE_BATCH = 50
"""A page is encoded this many items at a time, so that a long one does not block the event loop."""
LAST_WRITES_S = 8.0
"""How long a stopping node waits for the writes that are under way."""

log = logging.getLogger("elman")


def add_admin(app: web.Application, node: Node, limits: RequestLimits | None = None) -> None:
    api = _Api(node, limits or RequestLimits())
    add_probes(app, node)
    add_console(app)
    app.middlewares.append(api.check_access)
    app.on_shutdown.append(api.close)
    for route in ROUTES:
        app.router.add_route(route.method, route.path, partial(api.serve, route))


class _Api:
    """Holds what outlives a request: the caches, the limits and the writes that are under way."""

    def __init__(self, node: Node, limits: RequestLimits) -> None:
        self._node, self._limits, self._caches = node, limits, Caches(node)
        self._write_throttle = Throttle("writes", limits.writes)
        self._authenticator = Authenticator(limits.failed_logins)
        self._queues = Queues()
        self._write_tasks: set[asyncio.Task[Answer]] = set()

    @web.middleware
    async def check_access(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path not in PROBES:
            check_peer_and_host(request, self._node.config.admin)
            if request.match_info.http_exception and request.path.startswith("/admin"):
                self._caller(request)  # Under /admin, even a 404 or a 405 is given only to a valid caller.
        return await handler(request)

    async def serve(self, route: Route, request: web.Request) -> web.Response:
        caller = self._caller(request)
        caller.check(route.permission, self._node.config.admin)
        if route.permission is Permission.WRITE:
            self._write_throttle.count(caller.name or "")
        params = read_params(request, route.params)
        context = RequestContext(self._node, self._caches, caller)
        async with self._queues.turn(Queue.WRITES if route.permission is Permission.WRITE else route.queue):
            return await send(request, await self._answer(route, request, context, params))

    async def _answer(
        self, route: Route, request: web.Request, context: RequestContext, params: Model
    ) -> web.Response:
        given = {"params": params}
        if route.body:
            given["body"] = await read_body(request, route.body, self._limits.body_bytes)
        elif route.permission is Permission.WRITE and request.body_exists:
            raise HttpError(400, "this route takes no body; its parameters go in the query")
        work = partial(route.handler, context, **{name: given[name] for name in route.arguments})
        is_write = route.permission is Permission.WRITE and not getattr(
            given.get("body"), "validate_only", False
        )
        answer = await (self._write(route, work) if is_write else work())
        if isinstance(answer, Download):
            headers = HEADERS | {"Content-Disposition": f'attachment; filename="{answer.file_name}"'}
            return web.Response(
                body=answer, headers=headers, content_type=answer.content_type, charset="utf-8"
            )
        if isinstance(answer, bytes):
            return web.Response(body=answer, headers=HEADERS | {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
        body = await _encode(answer)
        return web.Response(body=body, status=route.status, content_type="application/json", headers=HEADERS)

    async def close(self, app: web.Application) -> None:
        if self._write_tasks:
            await asyncio.wait(self._write_tasks, timeout=LAST_WRITES_S)
        await self._caches.close()

    def _caller(self, request: web.Request) -> Caller:
        check_origin(request, self._node.config.admin)
        return self._authenticator.identify(request, self._node.config.admin)

    async def _write(self, route: Route, work: Callable[[], Awaitable[Answer]]) -> Answer:
        """Run the write in its own task, so that it is finished and audited even if the client hangs up."""
        node = self._node
        if route.needs_ready and not node.ready and not node.config.elman.dry_run:
            raise HttpError(503, f"this node is not ready: {node.problem or 'it is stopping'}")
        if route.changes_kafka:
            await writable(node.workspace)

        async def write() -> Answer:
            answer = await work()
            if route.changes_kafka:
                # The change is already made and audited. If this fails, the next sweep ships its line.
                with suppress(StateError):
                    await node.workspace.publish_changes()
                await node.shipping.catch_up()
            return answer

        task = asyncio.create_task(write())
        self._write_tasks.add(task)
        task.add_done_callback(self._write_tasks.discard)
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            task.add_done_callback(_log_fault)
            raise
        return task.result()


def _log_fault(task: asyncio.Task[Answer]) -> None:
    error = None if task.cancelled() else task.exception()
    if isinstance(error, Exception) and http_error_for(error) is None:
        log.error("A fault in elman, in a write whose client has left", exc_info=error)


async def _encode(answer: Shape) -> bytes:
    encode = json.JSONEncoder(separators=(",", ":")).encode
    if not isinstance(answer, Page | RetentionReport):
        return encode(answer.to_json()).encode()
    items, encoded_batches = iter(answer.items), []
    while batch := [item.to_json() for item in islice(items, ENCODE_BATCH)]:
        encoded_batches.append(encode(batch)[1:-1].encode())  # The slice drops the list's brackets.
        await asyncio.sleep(0)
    # `items` is the first field, so the first empty list in the empty page is where they belong.
    emptied = replace(answer, items=iter(())) if isinstance(answer, Page) else replace(answer, items=[])
    empty_page = encode(emptied.to_json()).encode()
    return empty_page.replace(b"[]", b"[%b]" % b",".join(encoded_batches), 1)
