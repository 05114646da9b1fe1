"""Completes topic names in a shell. It gives up after a second, and never prints an error."""

import asyncio
import logging
import re

import click

from elman.cli.options import Sources
from elman.cluster.kafka import KafkaAdmin
from elman.policy.rules import is_internal

TIMEOUT_S = 1.0


def complete_topic(context: click.Context, _: click.Parameter, prefix: str) -> list[str]:
    async def topics() -> tuple[str, ...]:
        connection = context.find_root().ensure_object(Sources).load().connection
        async with asyncio.timeout(TIMEOUT_S), KafkaAdmin(connection) as admin:
            return (await admin.list_topics()).topics

    logging.disable()
    try:
        found = asyncio.run(topics())
    except Exception:  # Any message would land in the middle of the admin's command line.
        return []
    wanted = (name for name in found if name.startswith(prefix) and (prefix or not is_internal(name)))
    # The shell may interpret what it is given, so offer only names that Kafka's own rules allow.
    return [name for name in wanted if re.fullmatch(r"[A-Za-z0-9._-]+", name)]
