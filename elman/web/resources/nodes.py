"""`/admin/nodes`, `/admin/leases` and `/admin/reload`: this node and the others."""

import socket
from typing import Annotated, Literal

import aiohttp
from pydantic import Field

from elman.config.address import Address
from elman.config.sizes import MIB, format_size
from elman.fleet.nodes import NodeFacts, disagreement
from elman.topics.errors import NotFound
from elman.web.context import RequestContext
from elman.web.http.errors import HttpError
from elman.web.http.models import Body, Model, Page, Paging, ShortText
from elman.web.http.paging import Cursors
from elman.web.http.route import Json, Route


class NodeParams(Model):
    id: Annotated[str, Field(min_length=1, max_length=249)]


class LeaseQuery(Paging):
    node: ShortText | None = Field(None, description="Only the leases that this node holds.")


class LastSweep(Model):
    at_ms: int
    summary: dict[str, int]


class Node(Model):
    id: str
    host: str
    version: str
    roles: list[str]
    ready: bool
    group: str
    lanes: list[str]
    policy_hash: str
    admin_address: str | None
    metrics_address: str | None
    last_sweep: LastSweep | None
    started_at_ms: int
    seen_at_ms: int


class Nodes(Page[Node]):
    warnings: list[str] = Field(description="Says when the nodes of a group have different policies.")


class NodeDetail(Node):
    settings: dict[str, str]


class Lease(Model):
    group: str
    holder: str
    epoch: int
    expires_at_ms: int


class Leases(Page[Lease]):
    pass


class SettingChange(Model):
    key: str
    before: str | None
    after: str | None


class Move(Model):
    target_ms: int
    topics: int


class Reload(Model):
    result: Literal["applied", "unchanged"]
    problems: list[str]
    changes: list[SettingChange]
    needs_restart: list[str]
    moves: list[Move] | None
    notes: list[str]
    warnings: list[str]


METRICS_WAIT_S = 5.0
METRICS_BYTES = 8 * MIB

_NODES, _LEASES = Cursors("nodes", str), Cursors("leases", str)


async def list_nodes(context: RequestContext, params: Paging) -> Json:
    nodes = await context.node.nodes()
    page, cursor = _NODES.page(nodes, lambda one: (one.id,), params)
    warnings = [disagreement(nodes, group) for group in sorted({one.group for one in nodes})]
    items = [one.to_json(settings=False) for one in page]
    return {"items": items, "next": cursor, "warnings": [warning for warning in warnings if warning]}


async def get_node(context: RequestContext, params: NodeParams) -> Json:
    return (await _live(context, params.id)).to_json()


async def get_node_metrics(context: RequestContext, params: NodeParams) -> bytes:
    if params.id == context.node.id:
        return context.node.metrics.render()
    facts = await _live(context, params.id)
    if facts.metrics_address is None:
        raise HttpError(409, f"node {facts.id} has no metrics_address in [admin]; set one, or ask that node")
    try:
        return await _fetch_metrics(_metrics_address(facts))
    except (aiohttp.ClientError, OSError, ValueError) as error:
        cause = f"no answer within {METRICS_WAIT_S:g}s" if isinstance(error, TimeoutError) else _cause(error)
        raise HttpError(502, f"node {facts.id} gave no metrics at {facts.metrics_address}: {cause}") from None


async def list_leases(context: RequestContext, params: LeaseQuery) -> Json:
    leases = [lease for lease in await context.node.leases() if params.node in (None, lease.holder)]
    page, cursor = _LEASES.page(leases, lambda one: (one.group,), params)
    return {"items": [lease.to_json() for lease in page], "next": cursor}


async def reload(context: RequestContext, body: Body) -> Json:
    outcome = await context.node.reload(principal=context.caller.name)
    if not outcome.ok:
        problems = "; ".join(outcome.problems)
        status = 503 if problems.startswith("the change cannot be audited") else 409
        raise HttpError(status, f"the reload was refused, so the running configuration stays: {problems}")
    return outcome.to_json()


async def _live(context: RequestContext, node_id: str) -> NodeFacts:
    if facts := await context.node.find_node(node_id):
        return facts
    raise NotFound(f"no live node has the id {node_id!r}; /admin/nodes lists them")


def _metrics_address(facts: NodeFacts) -> Address:
    """Whoever may write `_elman.nodes` chooses this text, so it is a host and a port or nothing."""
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
        if answer.status != 200:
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
    """Never the peer's own bytes, which aiohttp quotes when they are not HTTP."""
    if isinstance(error, aiohttp.ClientConnectorError):
        return "the connection failed"
    return "its answer is not whole HTTP" if isinstance(error, aiohttp.ClientError) else str(error)


ROUTES = (
    Route("GET", "/admin/nodes", list_nodes, "The live nodes", described_by=Nodes),
    Route("GET", "/admin/nodes/{id}", get_node, "A node with its settings", described_by=NodeDetail),
    Route("GET", "/admin/nodes/{id}/metrics", get_node_metrics, "A node's metrics"),
    Route("GET", "/admin/leases", list_leases, "Who leads each group", described_by=Leases),
    Route(
        "POST",
        "/admin/reload",
        reload,
        "Read this node's configuration again",
        needs_ready=False,
        changes_kafka=False,
        described_by=Reload,
    ),
)
