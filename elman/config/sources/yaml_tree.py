"""Parses YAML into a tree of texts with line numbers, within the limits of `limits.py`.

No value is converted, so `0100` and `no` stay as written. A mapping keeps its duplicate keys: the caller
refuses them in its own part of a file and overlooks them in other programs' parts.
"""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from elman.config.limits import MAX_YAML_ALIASES, MAX_YAML_DEPTH, MAX_YAML_NODES
from elman.config.problems import Unreadable


@dataclass(frozen=True, slots=True)
class Scalar:
    line: int
    text: str
    """It is empty for null."""
    tag: str | None = None
    """A tag that is not YAML's own, such as `!vault`. The text is then not the value that was meant."""


@dataclass(frozen=True, slots=True)
class Items:
    line: int
    items: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Pairs:
    line: int
    pairs: tuple[tuple[Scalar, "Node"], ...]
    """The mapping's own pairs in the order of the file, followed by those that `<<` merges into it."""


Node = Scalar | Items | Pairs

# An unquoted {{TEMPLATE}} is not YAML. Its braces are hidden from the parser as private-use characters.
_TEMPLATE = re.compile(r"\{\{([^{}\n]*)\}\}")
# Text copied from a web page has no-break spaces in its indentation and after its keys.
_LINE_START = re.compile(r"(?m)^[ \xa0-]*(?:[\w.:-]{1,100}:[ \xa0]+)?")
_BRACES = {0xF8F0: "{{", 0xF8F1: "}}"}


def load_yaml(text: str, max_nodes: int = MAX_YAML_NODES) -> Node | None:
    """The one document in the text, or None if it is empty. Raises Unreadable."""
    text = _LINE_START.sub(lambda start: start[0].replace("\xa0", " "), text)
    with warnings.catch_warnings(action="ignore"):
        stream = YAML(typ="safe", pure=True).parse(_TEMPLATE.sub("\uf8f0\\1\uf8f1", text))
        try:
            documents = [node for node in _Composer(stream, max_nodes).documents() if not is_null(node)]
        except Unreadable:
            raise
        except (YAMLError, AssertionError, OverflowError, ValueError) as error:
            raise _syntax_error(error, text) from None
    if len(documents) > 1:
        raise Unreadable("a second YAML document starts here; remove the --- line", documents[1].line)
    return documents[0] if documents else None


def is_null(node: Node) -> bool:
    return isinstance(node, Scalar) and not node.text and not node.tag


def _syntax_error(error: Exception, text: str) -> Unreadable:
    """The parser's own message quotes the file, which may hold a secret, so it is not passed on."""
    mark = getattr(error, "problem_mark", None)
    if position := getattr(error, "position", None):
        return Unreadable("not valid YAML: a control character; remove it", text.count("\n", 0, position) + 1)
    if mark is None:
        return Unreadable("not valid YAML: look for a wrong \\U escape, %YAML version or first character")
    content = "".join(text.split("\n")[mark.line : mark.line + 1])
    if content.startswith("```"):
        return Unreadable("not valid YAML: this is a Markdown fence; remove the ``` lines", mark.line + 1)
    if "\t" in content:
        return Unreadable("not valid YAML: the line has a tab; use spaces", mark.line + 1)
    return Unreadable(
        f"not valid YAML at column {mark.column + 1}; check the indentation, quotes and brackets here and "
        "above, and quote a value that starts with * or holds ': '",
        mark.line + 1,
    )


@dataclass(frozen=True, slots=True)
class _Anchor:
    """An anchored node, with what each alias of it adds to the count of nodes and to the depth."""

    node: Node
    size: int
    height: int


class _Composer:
    """Builds nodes from the parser's events. It counts nodes and aliases, and stops at the first limit."""

    def __init__(self, stream: Iterator[Any], max_nodes: int) -> None:
        self._stream = stream
        self._max_nodes = max_nodes
        self._nodes = 0
        self._aliases = 0
        self._anchors: dict[str, _Anchor] = {}

    def documents(self) -> Iterator[Node]:
        for event in self._stream:
            if isinstance(event, events.NodeEvent):
                yield self._node(event, 1)[0]

    def _node(self, event: Any, depth: int) -> tuple[Node, int]:
        """The node that starts with the event, and how many levels it has below it."""
        line = event.start_mark.line + 1
        if isinstance(event, events.AliasEvent):
            return self._alias(event.anchor, line, depth)
        before = self._nodes
        self._count(1, depth, line)
        node: Node
        if isinstance(event, events.ScalarEvent):
            node, height = _scalar(event, line), 0
        else:
            children, height = [], 0
            while not isinstance(inner := next(self._stream), events.CollectionEndEvent):
                child, child_height = self._node(inner, depth + 1)
                children.append(child)
                height = max(height, child_height + 1)
            is_list = isinstance(event, events.SequenceStartEvent)
            node = Items(line, tuple(children)) if is_list else _mapping(children, line)
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(node, self._nodes - before, height)
        return node, height

    def _alias(self, name: str, line: int, depth: int) -> tuple[Node, int]:
        if name not in self._anchors:
            raise Unreadable("an alias names no finished anchor; quote a value that starts with *", line)
        self._aliases += 1
        if self._aliases > MAX_YAML_ALIASES:
            raise Unreadable(f"more aliases than the limit of {MAX_YAML_ALIASES:,}", line)
        anchor = self._anchors[name]
        self._count(anchor.size, depth + anchor.height, line)
        return anchor.node, anchor.height

    def _count(self, nodes: int, depth: int, line: int) -> None:
        self._nodes += nodes
        if depth > MAX_YAML_DEPTH:
            raise Unreadable(f"nested deeper than the limit of {MAX_YAML_DEPTH} levels", line)
        if self._nodes > self._max_nodes:
            cause = f"more keys and values than the limit of {self._max_nodes:,}, with aliases expanded"
            raise Unreadable(cause, line)


def _scalar(event: Any, line: int) -> Scalar:
    tag = event.tag if event.tag and not re.search(r":(str|int|float|bool|null)$", event.tag) else None
    null = not event.style and event.value in ("~", "null", "Null", "NULL")
    return Scalar(line, "" if null else event.value.translate(_BRACES), tag)


def _mapping(children: list[Node], line: int) -> Pairs:
    own: list[tuple[Scalar, Node]] = []
    merged: list[Pairs] = []
    for key, value in zip(children[::2], children[1::2], strict=True):
        name = key if isinstance(key, Scalar) else Scalar(key.line, "?")
        if name.text != "<<":
            own.append((name, value))
            continue
        for source in value.items if isinstance(value, Items) else (value,):
            if not isinstance(source, Pairs):
                raise Unreadable("<< merges something that is not a mapping", name.line)
            merged.append(source)
    for source in merged:
        taken = {key.text for key, _ in own}
        own += [pair for pair in source.pairs if pair[0].text not in taken]
    return Pairs(line, tuple(own))
