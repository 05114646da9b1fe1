"""Pages and their cursors. A cursor holds the last item's key, so it stays valid while items come and go."""

import base64
import json
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Annotated, Any, TypeVar

from pydantic import Field

from elman.shapes import Shape
from elman.topics.errors import Invalid
from elman.web.http.models import Paging

T = TypeVar("T")
Key = tuple[Any, ...]

FORMAT_VERSION = 1
MAX_ROWS = 10_000
"""The most pairs of a partition and a group in one answer."""


@dataclass(frozen=True, kw_only=True)
class Page(Shape):
    """One page of a list. A subclass gives `items` its type. They are encoded a few at a time."""

    items: Iterable[Shape]
    next: Annotated[str | None, Field(description="Pass it back as `cursor`. Null on the last page.")] = None


class Cursors:
    """Writes and reads the cursors of one list. `key_types` has the type of each part of its sort key."""

    def __init__(self, name: str, *key_types: type) -> None:
        self._head, self._key_types = [FORMAT_VERSION, name], key_types

    def write(self, key: Key) -> str:
        text = json.dumps([*self._head, *key], separators=(",", ":"))
        return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")

    def read(self, cursor: str) -> Key:
        try:
            key = tuple(json.loads(base64.urlsafe_b64decode(cursor + "=="))[len(self._head) :])
            if tuple(map(type, key)) == self._key_types and self.write(key) == cursor:
                return key
        except (ValueError, TypeError, KeyError, RecursionError):
            pass
        raise Invalid("cursor: it is not from this list; pass back the `next` of the page before, unchanged")

    def page(
        self,
        items: Sequence[T],
        key: Callable[[T], Key],
        paging: Paging,
        rows: Callable[[T], int] | None = None,
    ) -> tuple[Sequence[T], str | None]:
        """Returns one page of the items, which must be sorted by `key`, and the cursor of the next page.

        If each item has a list of `rows`, the page ends early once it has `MAX_ROWS` of those.
        """
        start = 0 if paging.cursor is None else bisect_right(items, self.read(paging.cursor), key=key)
        page = items[start : start + paging.limit]
        if rows:
            page = page[: max(1, bisect_right(list(accumulate(map(rows, page))), MAX_ROWS))]
        return page, self.write(key(page[-1])) if start + len(page) < len(items) else None
