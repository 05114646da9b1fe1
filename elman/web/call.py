"""What a handler is given: the node, the caller, and what is kept between requests."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from elman.node.node import Node
from elman.node.overview import Overviews
from elman.sweep.workspace import Workspace
from elman.web.access import Caller
from elman.web.audit_index import AuditIndex
from elman.web.views import NameView, PlanView

Json = Mapping[str, Any]
"""`items` may be an iterator. It is then encoded in batches, between which other work runs."""


class Views:
    def __init__(self, node: Node) -> None:
        self.plan = PlanView(node)
        self.names = NameView(node.workspace)
        self.audit = AuditIndex(node.workspace)
        self.overview = Overviews(node)

    def touch(self, *patterns: str) -> None:
        """These topics have just been changed, so what is kept about them is out of date."""
        self.plan.touch(patterns)
        self.names.forget()

    async def close(self) -> None:
        await self.plan.close()
        await self.overview.close()


@dataclass(frozen=True, slots=True)
class Call:
    node: Node
    views: Views
    caller: Caller

    @property
    def workspace(self) -> Workspace:
        return self.node.workspace
