"""Completing topic names in a shell. It is quick, and silent whatever goes wrong."""

import asyncio
import logging
import re

import click

from elman.cli.options import Sources
from elman.cluster.kafka import KafkaAdmin
from elman.policy.rules import is_internal

PATIENCE_S = 1.0


def complete_topic(context: click.Context, _: click.Parameter, start: str) -> list[str]:
    async def topics() -> tuple[str, ...]:
        connection = context.find_root().ensure_object(Sources).load().connection
        async with asyncio.timeout(PATIENCE_S), KafkaAdmin(connection) as admin:
            return (await admin.list_topics()).topics

    logging.disable()
    try:
        found = asyncio.run(topics())
    except Exception:  # a word on stderr would land in the middle of the admin's command line
        return []
    wanted = (name for name in found if name.startswith(start) and (start or not is_internal(name)))
    return [name for name in wanted if re.fullmatch(r"[A-Za-z0-9._-]+", name)]
