"""`/admin/nodes`, `/admin/leases` and `/admin/reload`: this node and the others."""

import socket
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated

import aiohttp
from pydantic import Field

from elman.config.address import Address
from elman.config.sizes import MIB, format_size
from elman.fleet.nodes import LeaseFacts, NodeFacts, NodeSummary, disagreement
from elman.node.reload.outcome import ReloadOutcome
from elman.topics.errors import NotFound
from elman.web.context import RequestContext
from elman.web.http.errors import HttpError
from elman.web.http.models import Body, Model, Paging, ShortText
from elman.web.http.paging import Cursors, Page
from elman.web.http.queues import Queue
from elman.web.http.route import Route

METRICS_WAIT_S = 5.0
METRICS_BYTES = 8 * MIB

_NODE_CURSORS = Cursors("nodes", str)
_LEASE_CURSORS = Cursors("leases", str)


class NodeParams(Model):
    id: Annotated[str, Field(min_length=1, max_length=249)]


class LeaseQuery(Paging):
    node: ShortText | None = Field(None, description="Only the leases that this node holds.")


@dataclass(frozen=True, kw_only=True)
class Nodes(Page):
    items: Iterable[NodeSummary]
    warnings: Annotated[
        list[str], Field(description="Says when the nodes of a group have different policies.")
    ]


@dataclass(frozen=True, kw_only=True)
class Leases(Page):
    items: Iterable[LeaseFacts]


async def list_nodes(context: RequestContext, params: Paging) -> Nodes:
    nodes = await context.node.nodes()
    page, cursor = _NODE_CURSORS.page(nodes, lambda node: (node.id,), params)
    groups = sorted({node.group for node in nodes})
    warnings = [warning for group in groups if (warning := disagreement(nodes, group))]
    return Nodes(items=[node.summary() for node in page], next=cursor, warnings=warnings)


async def get_node(context: RequestContext, params: NodeParams) -> NodeFacts:
    return await _live_node(context, params.id)


async def get_node_metrics(context: RequestContext, params: NodeParams) -> bytes:
    if params.id == context.node.id:
        return context.node.metrics.render()
    facts = await _live_node(context, params.id)
    if facts.metrics_address is None:
        raise HttpError(409, f"node {facts.id} has no metrics_address in [admin]; set one, or ask that node")
    try:
        return await _fetch_metrics(_metrics_address(facts))
    except (aiohttp.ClientError, OSError, ValueError) as error:
        cause = _cause(error)
        raise HttpError(502, f"node {facts.id} gave no metrics at {facts.metrics_address}: {cause}") from None


async def list_leases(context: RequestContext, params: LeaseQuery) -> Leases:
    leases = [lease for lease in await context.node.leases() if params.node in (None, lease.holder)]
    page, cursor = _LEASE_CURSORS.page(leases, lambda lease: (lease.group,), params)
    return Leases(items=page, next=cursor)


async def reload(context: RequestContext, body: Body) -> ReloadOutcome:
    outcome = await context.node.reload(principal=context.caller.name)
    if not outcome.ok:
        problems = "; ".join(outcome.problems)
        status = 503 if outcome.audit_failed else 409
        raise HttpError(status, f"the reload was refused, so the running configuration stays: {problems}")
    return outcome


async def _live_node(context: RequestContext, node_id: str) -> NodeFacts:
    if facts := await context.node.find_node(node_id):
        return facts
    raise NotFound(f"no live node has the id {node_id!r}; it may have stopped")


def _metrics_address(facts: NodeFacts) -> Address:
    """Anyone who may write to `_elman.nodes` can choose this text, so only a host and a port are accepted."""
    address = Address.parse(facts.metrics_address or "")
    if not address.host or (address.loopback and facts.host != socket.gethostname()):
        raise ValueError(f"that address is of use only on its own host, {facts.host}")
    return address


async def _fetch_metrics(address: Address) -> bytes:
    timeout, headers = aiohttp.ClientTimeout(total=METRICS_WAIT_S), {"Accept-Encoding": "identity"}
    async with (
        aiohttp.ClientSession(timeout=timeout, headers=headers, auto_decompress=False) as session,
        session.get(f"http://{address}/metrics", allow_redirects=False) as answer,
    ):
        if answer.status != HTTPStatus.OK:
            raise ValueError(f"it answered with status {answer.status}")
        if answer.content_type != "text/plain":
            raise ValueError("its answer is not plain text")
        body = bytearray()
        async for chunk in answer.content.iter_any():
            body += chunk
            if len(body) > METRICS_BYTES:
                raise ValueError(f"its answer is above {format_size(METRICS_BYTES)}")
        return bytes(body)


def _cause(error: Exception) -> str:
    """aiohttp's own messages are not passed on, because they quote the peer's bytes if those are not HTTP."""
    if isinstance(error, TimeoutError):
        return f"no answer within {METRICS_WAIT_S:g}s"
    if isinstance(error, aiohttp.ClientConnectorError):
        return "the connection failed"
    if isinstance(error, aiohttp.ClientError):
        return "its answer is not whole HTTP"
    return str(error)


ROUTES = (
    Route("GET", "/admin/nodes", list_nodes, "The live nodes"),
    Route("GET", "/admin/nodes/{id}", get_node, "A node with its settings"),
    Route("GET", "/admin/nodes/{id}/metrics", get_node_metrics, "A node's metrics", queue=Queue.LISTS),
    Route("GET", "/admin/leases", list_leases, "Who leads each group"),
    Route(
        "POST",
        "/admin/reload",
        reload,
        "Read this node's configuration again",
        needs_ready=False,
        changes_kafka=False,
    ),
)
