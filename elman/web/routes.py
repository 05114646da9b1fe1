"""The table that drives the router, the role check and the OpenAPI document."""

import asyncio
from functools import cache

from elman.web import about_nodes, about_policy, about_topics, topic_changes
from elman.web import models_node as node
from elman.web import models_plan as plan
from elman.web import models_topics as topics
from elman.web.call import Call, Json
from elman.web.openapi import Document, document_of
from elman.web.route import Route

NODE = "/admin/nodes/{id}"
TOPIC = "/admin/topics/{name}"
PARTITIONS = f"{TOPIC}/partitions"
RECORDS = f"{PARTITIONS}/{{index}}/records"
EXEMPTIONS = "/admin/exemptions"


@cache
def document() -> Json:
    return document_of(ROUTES)


async def get_openapi(call: Call) -> Json:
    return await asyncio.to_thread(document)


ROUTES = (
    Route("GET", "/admin/openapi.json", get_openapi, Document, "This document"),
    Route("GET", "/admin/cluster", about_nodes.get_cluster, node.Cluster, "This node, Kafka and the caller"),
    Route("GET", "/admin/overview", about_nodes.get_overview, node.Overview, "Sums, and what stands out"),
    Route("GET", "/admin/nodes", about_nodes.list_nodes, node.Nodes, "The live nodes"),
    Route("GET", NODE, about_nodes.get_node, node.NodeDetail, "A node with its settings"),
    Route("GET", f"{NODE}/metrics", about_nodes.get_node_metrics, None, "A node's metrics"),
    Route("GET", "/admin/leases", about_nodes.list_leases, node.Leases, "Who leads each group"),
    Route("GET", "/admin/topics", about_topics.list_topics, topics.Topics, "The topics, by name"),
    Route("POST", "/admin/topics", topic_changes.create_topic, topics.Creation, "Create a topic", 201),
    Route("GET", TOPIC, about_topics.get_topic, topics.TopicDetail, "A topic with its rule and decision"),
    Route("PATCH", TOPIC, topic_changes.change_configs, topics.ConfigChange, "Set or reset configs"),
    Route("GET", PARTITIONS, about_topics.list_partitions, topics.Partitions, "Offsets, sizes and lag"),
    Route("POST", PARTITIONS, topic_changes.add_partitions, topics.Growth, "Add partitions"),
    Route("GET", RECORDS, about_topics.list_records, topics.Records, "Committed records", shows_records=True),
    Route("DELETE", RECORDS, topic_changes.delete_records, topics.Cut, "Delete the oldest records"),
    Route("GET", "/admin/lanes", about_topics.list_lanes, topics.Lanes, "The lanes, by tenant and stream"),
    Route("POST", "/admin/lanes", topic_changes.create_lane, topics.LaneCreation, "Create a lane", 201),
    Route("GET", "/admin/plan", about_policy.get_plan, plan.Plan, "The state of each managed topic"),
    Route("POST", "/admin/sweeps", about_policy.sweep, plan.Plan, "Sweep now, as `elman apply` would"),
    Route(
        "POST",
        "/admin/reload",
        about_nodes.reload,
        node.Reload,
        "Read this node's configuration again",
        needs_ready=False,
        changes_kafka=False,
    ),
    Route("GET", "/admin/audit", about_policy.list_audit, plan.Audit, "The history of all nodes"),
    Route("GET", EXEMPTIONS, about_policy.list_exemptions, plan.Exemptions, "The exemptions in force"),
    Route(
        "POST",
        EXEMPTIONS,
        about_policy.add_exemption,
        plan.AddedExemption,
        "Exempt topics for a while",
        201,
        needs_ready=False,
    ),
    Route(
        "DELETE",
        EXEMPTIONS,
        about_policy.remove_exemption,
        plan.Exemptions,
        "End an exemption",
        needs_ready=False,
    ),
)
