"""Reading topics.yaml. Every problem is reported at once, with its line."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

from elman.cluster.model import NewTopic
from elman.config.names import nearest
from elman.config.problems import ConfigError, Origin, Problem, Unreadable, in_order
from elman.config.sizes import MIB
from elman.config.sources.text import UNDECODED, read_text
from elman.config.sources.yaml_tree import Items, Node, Pairs, Scalar, is_null, load_yaml
from elman.topics.change.create import MAX_PARTITIONS, MAX_REPLICAS
from elman.topics.errors import Invalid
from elman.topics.targets import checked_name, off_limits
from elman.topics.values import checked_key, normal_value

T = TypeVar("T")

FORMAT_VERSION = 1
MAX_TOPICS_FILE_BYTES = 16 * MIB
MAX_NODES = 1_000_000

_FIELDS = ("name", "partitions", "replication_factor", "config")
_OTHER_TOOLS = {"apiVersion": "Strimzi", "spec": "topicctl", "projects": "JulieOps"}
"""By a key that their files have at the top."""
_MAX_QUOTED_KEY = 60
_MAX_QUOTED_VALUE = 20


def read_topics(path: Path) -> list[NewTopic]:
    """The file's topics, with their configs in the broker's form. Raises ConfigError."""
    try:
        text = read_text(path, MAX_TOPICS_FILE_BYTES)
        _refuse_other_tools(text)
        root = load_yaml(text, MAX_NODES)
    except Unreadable as error:
        raise ConfigError(f"{Origin(str(path), error.line)}: {error.cause}") from None
    reader = _Reader()
    topics = reader.document(root)
    if reader.problems:
        problems = [Problem(Origin(str(path), line), message) for line, message in sorted(reader.problems)]
        raise ConfigError(map(str, in_order(problems)))
    return topics


def _refuse_other_tools(text: str) -> None:
    """The text is searched, because such a file often has several documents, which the parser refuses."""
    for key, tool in _OTHER_TOOLS.items():
        if re.search(rf"""(?m)^(?:\{{| {{0,4}}(?="))?["']?{key}["']?\s*:""", text):
            shape = "topics: [{name: orders, partitions: 3, config: {retention.ms: 3d}}]"
            raise Unreadable(f"this is the format of another tool, such as {tool}; elman reads `{shape}`")


class _Reader:
    """Reads one file. It collects each problem with its line and reads on, so that all can be reported.

    The topics that it returns are valid only if `problems` is empty.
    """

    def __init__(self) -> None:
        self.problems: list[tuple[int, str]] = []
        self._first_lines: dict[str, int] = {}
        """The line on which each topic was first named."""

    def document(self, root: Node | None) -> list[NewTopic]:
        fields = self._fields(root, ("version", "topics")) if isinstance(root, Pairs) else {}
        if "version" in fields:
            self._value(fields["version"], "version", _version)
        entries = fields.get("topics")
        if not isinstance(entries, Items):
            line = (entries or root or Scalar(1, "")).line
            self.problems.append((line, "expected `topics:` with a list below it, each `- name: ...`"))
            return []
        return [topic for entry in entries.items if (topic := self._topic(entry))]

    def _topic(self, entry: Node) -> NewTopic | None:
        if not isinstance(entry, Pairs):
            self.problems.append((entry.line, "a topic is a mapping with name and partitions"))
            return None
        fields = self._fields(entry, _FIELDS)
        absent = Scalar(entry.line, "")
        name = fields.get("name", absent)
        topic = self._value(name, "name", _name)
        if topic and topic in self._first_lines:
            self.problems.append((name.line, f"{topic} is already on line {self._first_lines[topic]}"))
        self._first_lines.setdefault(topic or "", name.line)
        partitions = self._count(fields.get("partitions", absent), "partitions", MAX_PARTITIONS)
        node = fields.get("replication_factor", absent)
        replicas = None if is_null(node) else self._count(node, "replication_factor", MAX_REPLICAS)
        return NewTopic(topic or "", partitions, replicas, self._config(fields.get("config")))

    def _count(self, node: Node, key: str, maximum: int) -> int | None:
        def read(text: str) -> int:
            match = re.fullmatch(r"\+?([0-9]{1,10})(\.0{1,2})?", text)
            if not match or not 1 <= int(match[1]) <= maximum:
                quoted = repr(text[:_MAX_QUOTED_VALUE])
                raise Invalid(f"{key} is {quoted}; it must be a whole number from 1 to {maximum:,}")
            return int(match[1])

        return self._value(node, key, read)

    def _config(self, node: Node | None) -> dict[str, str]:
        if node is None or is_null(node):
            return {}
        if not isinstance(node, Pairs):
            self.problems.append((node.line, "config is a mapping, with lines like `retention.ms: 3d`"))
            return {}
        values = {key: self._setting(key, value) for key, value in self._fields(node, None).items()}
        return {key: value for key, value in values.items() if value is not None}

    def _setting(self, key: str, node: Node) -> str | None:
        is_list = key.endswith((".policy", ".replicas")) and key != "min.insync.replicas"
        if is_list and isinstance(node, Items):
            items = [self._value(item, key, str) for item in node.items]
            node = Scalar(node.line, f"[{','.join(filter(None, items))}]")
        return self._value(node, key, lambda text: normal_value(checked_key(key), text))

    def _fields(self, node: Pairs, known: Collection[str] | None) -> dict[str, Node]:
        """The mapping's values by key. If `known` is None, any key is allowed."""
        fields: dict[str, Node] = {}
        for key, value in node.pairs:
            if key.text in fields:
                self.problems.append((key.line, f"{key.text} is given twice; is a `-` missing?"))
            elif known is None or key.text in known:
                # The parser puts an empty value on the line of whatever follows it.
                fields[key.text] = Scalar(key.line, "") if is_null(value) else value
            elif not key.text.startswith("x-"):  # Keys with `x-` hold anchors, as in Compose files.
                is_setting = "." in key.text and "config" in known
                # A key with a dot is most likely a config key, unless it is very close to a known one.
                near = nearest(key.text, known, cutoff=0.85 if is_setting else 0.6)
                hint = "indent it under config" if is_setting else f"expected {', '.join(known)}"
                hint = f"did you mean {near}?" if near else hint
                self.problems.append((key.line, f"unknown key {key.text[:_MAX_QUOTED_KEY]!r}; {hint}"))
                if near:  # The intended key must not be reported as missing too.
                    fields.setdefault(near, value)
        return fields

    def _value(self, node: Node, key: str, read: Callable[[str], T]) -> T | None:
        try:
            if not isinstance(node, Scalar):
                raise Invalid(f"{key} takes one value; write a dotted key on one line, as retention.ms: 3d")
            if node.tag or UNDECODED in node.text:
                raise Invalid(f"{key} has a YAML tag or is not UTF-8; write the plain value")
            if not node.text.strip():
                raise Invalid(f"{key} needs a value")
            return read(node.text.strip())
        except Invalid as error:
            self.problems.append((node.line, str(error)))
            return None


def _name(text: str) -> str:
    if refusal := off_limits(text):
        raise Invalid(str(refusal))
    return checked_name(text)


def _version(text: str) -> None:
    if text not in (str(FORMAT_VERSION), f"{FORMAT_VERSION}.0"):
        raise Invalid(
            f"this elman reads version {FORMAT_VERSION} of the format, not {text[:_MAX_QUOTED_VALUE]!r}"
        )
