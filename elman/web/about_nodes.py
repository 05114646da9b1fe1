"""The routes about this node, the others, and the cluster as a whole."""

import socket
from dataclasses import asdict

import aiohttp

from elman.config.address import Address
from elman.config.sizes import MIB, format_size
from elman.fleet.nodes import NodeFacts, disagreement
from elman.topics.refusal import NotFound
from elman.version import VERSION
from elman.web.call import Call, Json
from elman.web.errors import Refused
from elman.web.models import Body, LeaseQuery, OfNode, Paging
from elman.web.paging import Cursors

METRICS_WAIT_S = 5.0
METRICS_BYTES = 8 * MIB

_NODES, _LEASES = Cursors("nodes", str), Cursors("leases", str)


async def get_cluster(call: Call) -> Json:
    node, cluster = call.node, await call.workspace.admin.describe_cluster()
    call.workspace.recognise(cluster)
    return {
        "nodeId": node.id,
        "roles": node.roles,
        "version": VERSION,
        "dryRun": node.config.elman.dry_run,
        "intervalMs": node.config.elman.interval_ms,
        "clusterId": cluster.id,
        "brokers": [asdict(broker) for broker in cluster.brokers],
        "access": call.caller.to_json(),
    }


async def get_overview(call: Call) -> Json:
    return await call.views.overview.current()


async def list_nodes(call: Call, params: Paging) -> Json:
    nodes = await call.node.nodes()
    page, cursor = _NODES.page(nodes, lambda one: (one.id,), params)
    warnings = [disagreement(nodes, group) for group in sorted({one.group for one in nodes})]
    items = [one.to_json(settings=False) for one in page]
    return {"items": items, "next": cursor, "warnings": [warning for warning in warnings if warning]}


async def get_node(call: Call, params: OfNode) -> Json:
    return (await _live(call, params.id)).to_json()


async def get_node_metrics(call: Call, params: OfNode) -> bytes:
    if params.id == call.node.id:
        return call.node.metrics.render()
    facts = await _live(call, params.id)
    if facts.metrics_address is None:
        raise Refused(409, f"node {facts.id} has no metrics_address in [admin]; set one, or ask that node")
    try:
        return await _fetch_metrics(_metrics_address(facts))
    except (aiohttp.ClientError, OSError, ValueError) as error:
        cause = f"no answer within {METRICS_WAIT_S:g}s" if isinstance(error, TimeoutError) else _cause(error)
        raise Refused(502, f"node {facts.id} gave no metrics at {facts.metrics_address}: {cause}") from None


async def list_leases(call: Call, params: LeaseQuery) -> Json:
    leases = [lease for lease in await call.node.leases() if params.node in (None, lease.holder)]
    page, cursor = _LEASES.page(leases, lambda one: (one.group,), params)
    return {"items": [lease.to_json() for lease in page], "next": cursor}


async def reload(call: Call, body: Body) -> Json:
    outcome = await call.node.reload(principal=call.caller.name)
    if not outcome.ok:
        problems = "; ".join(outcome.problems)
        status = 503 if problems.startswith("the change cannot be audited") else 409
        raise Refused(status, f"the reload was refused, so the running configuration stays: {problems}")
    return outcome.to_json()


async def _live(call: Call, node_id: str) -> NodeFacts:
    if facts := await call.node.find_node(node_id):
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
