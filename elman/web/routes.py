"""The table that drives the router, the role check and the OpenAPI document."""

import asyncio
from functools import cache

from elman.web.http.route import Json, Route
from elman.web.openapi import Document, document_of
from elman.web.resources import nodes, plan, topics
from elman.web.resources import nodes as node
from elman.web.resources.audit import Audit, list_audit
from elman.web.resources.cluster import Cluster, Overview, get_cluster, get_overview
from elman.web.resources.context import RequestContext
from elman.web.resources.exemptions import (
    AddedExemption,
    Exemptions,
    add_exemption,
    list_exemptions,
    remove_exemption,
)
from elman.web.resources.lanes import LaneCreation, Lanes, create_lane, list_lanes
from elman.web.resources.partitions import Growth, Partitions, add_partitions, list_partitions
from elman.web.resources.records import Cut, Records, delete_records, list_records

NODE = "/admin/nodes/{id}"
TOPIC = "/admin/topics/{name}"
PARTITIONS = f"{TOPIC}/partitions"
RECORDS = f"{PARTITIONS}/{{index}}/records"
EXEMPTIONS = "/admin/exemptions"


@cache
def document() -> Json:
    return document_of(ROUTES)


async def get_openapi(context: RequestContext) -> Json:
    return await asyncio.to_thread(document)


ROUTES = (
    Route("GET", "/admin/openapi.json", get_openapi, Document, "This document"),
    Route("GET", "/admin/cluster", get_cluster, Cluster, "This node, Kafka and the caller"),
    Route("GET", "/admin/overview", get_overview, Overview, "Sums, and what stands out"),
    Route("GET", "/admin/nodes", nodes.list_nodes, node.Nodes, "The live nodes"),
    Route("GET", NODE, nodes.get_node, node.NodeDetail, "A node with its settings"),
    Route("GET", f"{NODE}/metrics", nodes.get_node_metrics, None, "A node's metrics"),
    Route("GET", "/admin/leases", nodes.list_leases, node.Leases, "Who leads each group"),
    Route("GET", "/admin/topics", topics.list_topics, topics.Topics, "The topics, by name"),
    Route("POST", "/admin/topics", topics.create_topic, topics.Creation, "Create a topic", 201),
    Route("GET", TOPIC, topics.get_topic, topics.TopicDetail, "A topic with its rule and decision"),
    Route("PATCH", TOPIC, topics.change_configs, topics.ConfigChange, "Set or reset configs"),
    Route("GET", PARTITIONS, list_partitions, Partitions, "Offsets, sizes and lag"),
    Route("POST", PARTITIONS, add_partitions, Growth, "Add partitions"),
    Route("GET", RECORDS, list_records, Records, "Committed records", shows_records=True),
    Route("DELETE", RECORDS, delete_records, Cut, "Delete the oldest records"),
    Route("GET", "/admin/lanes", list_lanes, Lanes, "The lanes, by tenant and stream"),
    Route("POST", "/admin/lanes", create_lane, LaneCreation, "Create a lane", 201),
    Route("GET", "/admin/plan", plan.get_plan, plan.Plan, "The state of each managed topic"),
    Route("POST", "/admin/sweeps", plan.sweep, plan.Plan, "Sweep now, as `elman apply` would"),
    Route(
        "POST",
        "/admin/reload",
        nodes.reload,
        node.Reload,
        "Read this node's configuration again",
        needs_ready=False,
        changes_kafka=False,
    ),
    Route("GET", "/admin/audit", list_audit, Audit, "The history of all nodes"),
    Route("GET", EXEMPTIONS, list_exemptions, Exemptions, "The exemptions in force"),
    Route(
        "POST",
        EXEMPTIONS,
        add_exemption,
        AddedExemption,
        "Exempt topics for a while",
        201,
        needs_ready=False,
    ),
    Route(
        "DELETE",
        EXEMPTIONS,
        remove_exemption,
        Exemptions,
        "End an exemption",
        needs_ready=False,
    ),
)
