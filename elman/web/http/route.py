"""One row of the table of routes."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

from elman.web.http.access import Need
from elman.web.http.models import Model, Nothing

Json = Mapping[str, Any]
"""`items` may be an iterator. It is then encoded in batches, between which other work runs."""


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Callable[..., Awaitable[Json | bytes]]
    """It takes a `Call`, and perhaps `params` and `body`, whose annotations are the request's models."""
    answer: type[Model] | None
    """None is plain text."""
    summary: str
    status: int = 200
    shows_records: bool = False
    needs_ready: bool = True
    """Of a write. Those that help an admin out of trouble are tried all the same."""
    changes_kafka: bool = True
    """Of a write. A dry run refuses those that do."""

    @property
    def need(self) -> Need:
        if self.method != "GET":
            return Need.WRITE
        return Need.RECORDS if self.shows_records else Need.READ

    @cached_property
    def takes(self) -> dict[str, type[Model]]:
        hints = get_type_hints(self.handler)
        return {name: hints[name] for name in ("params", "body") if name in hints}

    @property
    def params(self) -> type[Model]:
        return self.takes.get("params", Nothing)

    @property
    def body(self) -> type[Model] | None:
        return self.takes.get("body")
