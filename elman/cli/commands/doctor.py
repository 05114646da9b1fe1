"""`elman doctor`."""

import asyncio
import logging
import sys
from collections import Counter

import click

from elman.cli import output
from elman.cli.options import Command, json_option, sources
from elman.cli.output import Exit
from elman.cluster.kafka import KafkaAdmin
from elman.config.model import Config
from elman.doctor.examine import examine
from elman.doctor.findings import Finding, Level
from elman.storage import internal_topic
from elman.text import count

_STYLES = {Level.OK: "green", Level.NOTICE: "cyan", Level.WARNING: "yellow", Level.ERROR: "bold red"}


@click.command(cls=Command)
@json_option
def doctor(as_json: bool) -> None:
    """Check the connection, permissions, matches, risks and state folder, and say how to mend them.

    It changes nothing. It exits 1 if something is broken, and 0 for warnings alone.

    \b
    Example:
      sudo -u elman elman doctor
    """
    internal_topic.log.setLevel(logging.ERROR)  # Its warnings would repeat the findings.
    findings = asyncio.run(_examine(sources().load()))
    tally = Counter(finding.level for finding in findings)
    if as_json:
        items = [finding.to_json() for finding in findings]
        summary = {level: tally[level] for level in Level if tally[level] or level is not Level.NOTICE}
        output.print_json({"items": items, "summary": summary})
    else:
        _show(findings)
        totals = [
            count(tally[level], level) for level in reversed(Level) if tally[level] and level != Level.OK
        ]
        output.line()
        output.line(f"{' and '.join(totals) or 'All is well'}.")
    if tally[Level.ERROR]:
        sys.exit(Exit.FAILED)


async def _examine(config: Config) -> list[Finding]:
    async with KafkaAdmin(config.connection) as admin:
        return await examine(admin, config)


def _show(findings: list[Finding]) -> None:
    """Print the findings without wrapping, so that a command can be copied."""
    level_width = max(len(finding.level) for finding in findings) + 2
    check_width = max(len(finding.check) for finding in findings) + 2
    indent = " " * (level_width + check_width)
    for finding in findings:
        level = finding.level.ljust(level_width), _STYLES[finding.level]
        output.line(level, (finding.check.ljust(check_width), "bold"), finding.message)
        if finding.remedy:
            output.line(indent, finding.remedy, ":" if finding.command else ".")
        if finding.command:
            output.line(indent + "  ", (finding.command, "cyan"))
