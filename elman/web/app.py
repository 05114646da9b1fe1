"""All that the admin listener serves."""

from aiohttp import web

from elman.node.node import Node
from elman.web.probes import add_probes


def add_admin(app: web.Application, node: Node) -> None:
    add_probes(app, node)
