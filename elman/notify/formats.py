"""The body of a request, in each format. No text from Kafka or from a user may mention or format anything."""

import re
from typing import Any

from elman.notify.message import Message

FORMAT_VERSION = 1
_MAX_SECTION_CHARS = 3000
_MAX_BLOCKS = 50
"""Slack's limits."""
_WORD_JOINER = "\u2060"


def as_json(message: Message, cluster_id: str | None) -> dict[str, Any]:
    """Many chat services show a `text` field as it is. The `items` are the audit lines, unchanged."""
    sections = message.digest.sections
    return {
        "v": FORMAT_VERSION,
        "id": message.id,
        "clusterId": cluster_id,
        "title": message.title,
        "text": without_mentions(message.body),
        "count": message.digest.count,
        "counts": {section.action: section.count for section in sections},
        "items": [record.to_json() for section in sections for record in section.worst],
    }


def as_slack(message: Message) -> dict[str, Any]:
    """Slack shows the blocks, in which plain text has no markup. `text` is for services that lack blocks."""
    paragraphs = [_for_slack(paragraph) for paragraph in (message.title, *message.paragraphs)]
    pieces = [piece for paragraph in paragraphs for piece in _within_the_limit(paragraph)]
    return {
        "text": "\n\n".join(paragraphs),
        "mrkdwn": False,
        "link_names": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": piece, "emoji": False}}
            for piece in pieces[:_MAX_BLOCKS]
        ],
    }


def without_mentions(text: str) -> str:
    """Chat services begin a mention with `@` or `<`. An invisible character after those keeps them text."""
    return re.sub(r"@|<(?=[!#a-zA-Z])", rf"\g<0>{_WORD_JOINER}", text)


def _for_slack(text: str) -> str:
    return without_mentions(text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))


def _within_the_limit(paragraph: str) -> list[str]:
    return [paragraph] if len(paragraph) <= _MAX_SECTION_CHARS else paragraph.split("\n")
