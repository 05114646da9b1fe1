"""`elman run`."""

import sys

import click

from elman.cli.options import Command, sources


@click.command(cls=Command)
@click.option("--dry-run", is_flag=True, help="Log and count what a sweep would do, and change nothing.")
def run(dry_run: bool) -> None:
    """Run the daemon: a sweep now and at each interval.

    \b
    Example:
      elman run -c /etc/elman/elman.conf
    """
    # `elman --help` imports this module, and should not wait for asab and aiohttp to load.
    from elman.cluster.kafka import KafkaAdmin
    from elman.daemon.application import run_daemon

    if dry_run:
        sources().flags["elman.dry_run"] = "yes"
    config = sources().load()
    sys.exit(run_daemon(config, KafkaAdmin(config.connection), loader=sources().load))
