"""The error for a topic that someone named and Kafka does not have."""

import difflib
from collections.abc import Iterable

from elman.cluster.errors import UnknownTopic


def no_such_topic(topic: str, topics: Iterable[str]) -> UnknownTopic:
    """Build the error, and suggest a similar name from `topics` if there is one."""
    near = difflib.get_close_matches(topic, topics, n=1, cutoff=0.75)
    hint = f"did you mean {near[0]}?" if near else "check the name, and that ACLs let elman describe it"
    name = "UNKNOWN_TOPIC_OR_PARTITION"
    return UnknownTopic(name, f"{name}: there is no topic {topic}; {hint}", code=3)
