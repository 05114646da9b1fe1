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
from elman.topics.targets import without_vanished
from elman.topics.values import with_units
from elman.workspace.workspace import Workspace

_PLAIN = re.compile(r"(?!(null|true|false|yes|no|on|off|y|n)$)[a-z][\w.,-]*", re.IGNORECASE | re.ASCII)
"""Text that every YAML parser reads as a string without quotes."""
_PLAIN_VALUE = re.compile(r"true|false|-?[0-9][0-9a-zA-Z.]*|\[\]")
"""Config values that need no quotes either: booleans, numbers with or without a unit, and the empty list."""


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
            lines.append(f"  - name: {_quoted(topic.name)}")
            lines.append(f"    partitions: {topic.partitions}")
            lines.append(f"    replication_factor: {topic.replication_factor}")
            if topic.config:
                lines.append("    config:")
            for key, value in topic.config.items():
                text = with_units(key, value) or "[]"
                lines.append(
                    f"      {_quoted(key)}: {text if _PLAIN_VALUE.fullmatch(text) else _quoted(text)}"
                )
        return "\n".join(lines) + "\n"


async def export_topics(workspace: Workspace, topics: Sequence[str] = ()) -> Export:
    """Export the named or matching topics, or without any all. Internal topics are always left out."""
    described, unmatched = await describe_configs(workspace, topics or ["*"], own=True)
    layouts = await workspace.admin.describe_topics([item.topic for item in described])
    layouts = without_vanished(layouts, topics)
    described = [item for item in described if item.topic in layouts]
    warnings = [f"no topic matches {pattern}" for pattern in unmatched if topics]
    items, errors = [], []
    adjusted, doubts = await workspace.read_adjustments()
    warnings += doubts
    for item in described:
        layout = item.error or layouts[item.topic]
        if isinstance(layout, KafkaError):
            errors.append(layout)
        elif is_internal(item.topic):
            warnings.append(f"{item.topic} is left out, since it is internal")
        else:
            own = {entry.key: entry.value for entry in item.configs}
            hidden = (key for key, value in own.items() if value is None)
            warnings += [f"{key} of {item.topic} is left out, since it is sensitive" for key in hidden]
            replicas = min(len(partition.replicas) for partition in layout)
            config = {key: value for key, value in own.items() if value is not None}
            adjustment = adjusted.get(item.topic)
            if adjustment and config.get("retention.ms") == str(adjustment.retention.to_kafka()):
                warnings.append(
                    f"{item.topic} is adjusted to {adjustment.retention}, and is exported with its baseline"
                )
                config["retention.ms"] = str(adjustment.baseline.to_kafka())
                if adjustment.baseline_inherited:
                    del config["retention.ms"]
            items.append(ExportedTopic(item.topic, len(layout), replicas, config))
    return Export(tuple(items), tuple(errors), tuple(warnings))


def _quoted(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else json.dumps(text)
