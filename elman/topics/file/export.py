"""Writing the cluster's topics as topics.yaml."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from elman.cluster.errors import KafkaError
from elman.cluster.model import NewTopic
from elman.policy.rules import is_internal
from elman.shapes import AsText, Shape
from elman.topics.file.parse import FORMAT_VERSION
from elman.topics.read.catalog import describe_configs
from elman.topics.values import with_units
from elman.workspace.workspace import Workspace

_PLAIN = re.compile(r"(?!(null|true|false|yes|no|on|off|y|n)$)[a-z][\w.,-]*", re.IGNORECASE | re.ASCII)
_PLAIN_VALUE = re.compile(r"true|false|-?[0-9][0-9a-zA-Z.]*")


@dataclass(frozen=True)
class ExportedTopic(NewTopic, Shape):
    """Its `config` has only the keys that are set on the topic itself."""

    name: Annotated[str, Field(serialization_alias="topic")]


@dataclass(frozen=True, slots=True)
class Export(Shape):
    items: tuple[ExportedTopic, ...]
    errors: tuple[AsText[KafkaError], ...] = ()
    warnings: tuple[str, ...] = ()

    def to_yaml(self) -> str:
        lines = [f"version: {FORMAT_VERSION}", "topics:" if self.items else "topics: []"]
        for topic in self.items:
            lines += [f"  - name: {_quoted(topic.name)}", f"    partitions: {topic.partitions}"]
            lines += [f"    replication_factor: {topic.replication_factor}"]
            lines += ["    config:"] * bool(topic.config)
            for key, value in topic.config.items():
                text = with_units(key, value) or "[]"
                plain = text == "[]" or _PLAIN_VALUE.fullmatch(text)
                lines.append(f"      {_quoted(key)}: {text if plain else _quoted(text)}")
        return "\n".join(lines) + "\n"


async def export_topics(workspace: Workspace, topics: Sequence[str] = ()) -> Export:
    """The named or matching topics, or else all, but never Kafka's own or elman's."""
    described, unmatched = await describe_configs(workspace, topics or ["*"], own=True)
    layouts = await workspace.admin.describe_topics([one.topic for one in described])
    warnings = [f"no topic matches {pattern}" for pattern in unmatched if topics]
    items, errors = [], []
    for one in described:
        layout = one.error or layouts[one.topic]
        if isinstance(layout, KafkaError):
            errors.append(layout)
        elif is_internal(one.topic):
            warnings.append(f"{one.topic} is left out, since it is internal")
        else:
            own = {entry.key: entry.value for entry in one.configs}
            hidden = (key for key, value in own.items() if value is None)
            warnings += [f"{key} of {one.topic} is left out, since it is sensitive" for key in hidden]
            replicas = min(len(partition.replicas) for partition in layout)
            config = {key: value for key, value in own.items() if value is not None}
            items.append(ExportedTopic(one.topic, len(layout), replicas, config))
    return Export(tuple(items), tuple(errors), tuple(warnings))


def _quoted(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else json.dumps(text)
