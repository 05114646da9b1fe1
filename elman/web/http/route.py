"""The declaration of one API route."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, get_type_hints

from elman.shapes import Shape
from elman.web.http.access import Permission
from elman.web.http.models import Model, NoParams
from elman.web.http.queues import Queue

Answer = Shape | bytes
"""Bytes are sent as plain text, unless they are a `Download`."""


class Download(bytes):
    """A file that a browser saves and never shows, so that it cannot act as a page of the console."""

    content_type: ClassVar[str]
    file_name: ClassVar[str]


class Csv(Download):
    content_type, file_name = "text/csv", "elman-report.csv"


class Html(Download):
    content_type, file_name = "text/html", "elman-report.html"


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Callable[..., Awaitable[Answer]]
    """It takes a `RequestContext`, and perhaps `params` and `body`. Its annotations declare the request's
    models and the answer's shape, and its name becomes the operationId."""
    summary: str
    status: int = 200
    shows_records: bool = False
    needs_ready: bool = True
    """Whether a write is refused while the node is not ready. Writes that can fix the cause are not."""
    changes_kafka: bool = True
    """Whether a write changes Kafka. A node in a dry run refuses those that do."""
    queue: Queue = Queue.LIGHT
    """Where a read waits for its turn. All writes share one queue."""

    @property
    def permission(self) -> Permission:
        if self.method != "GET":
            return Permission.WRITE
        return Permission.RECORDS if self.shows_records else Permission.READ

    @cached_property
    def arguments(self) -> dict[str, type[Model]]:
        hints = get_type_hints(self.handler)
        return {name: hints[name] for name in ("params", "body") if name in hints}

    @property
    def params(self) -> type[Model]:
        return self.arguments.get("params", NoParams)

    @property
    def body(self) -> type[Model] | None:
        return self.arguments.get("body")

    @cached_property
    def answer(self) -> type | None:
        """The shape that the handler returns, or None if it returns bytes."""
        return None if issubclass(self._returned, bytes) else self._returned

    @cached_property
    def content_type(self) -> str:
        """That of an answer in bytes."""
        return self._returned.content_type if issubclass(self._returned, Download) else "text/plain"

    @cached_property
    def _returned(self) -> type:
        returned: type = get_type_hints(self.handler)["return"]
        return returned
