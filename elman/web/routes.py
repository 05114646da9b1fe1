"""The table of all API routes. The router, the permission check and the OpenAPI document are made from it."""

import asyncio
from functools import cache

from elman.web.context import RequestContext
from elman.web.http.route import Route
from elman.web.openapi import Document, document_of
from elman.web.resources import (
    audit,
    cluster,
    exemptions,
    lanes,
    nodes,
    partitions,
    plan,
    records,
    report,
    topics,
    watch,
)


@cache
def document() -> Document:
    return document_of(ROUTES)


async def get_openapi(context: RequestContext) -> Document:
    return await asyncio.to_thread(document)


ROUTES = (
    Route("GET", "/admin/openapi.json", get_openapi, "This document"),
    *cluster.ROUTES,
    *nodes.ROUTES,
    *topics.ROUTES,
    *partitions.ROUTES,
    *records.ROUTES,
    *lanes.ROUTES,
    *plan.ROUTES,
    *watch.ROUTES,
    *audit.ROUTES,
    *report.ROUTES,
    *exemptions.ROUTES,
)
