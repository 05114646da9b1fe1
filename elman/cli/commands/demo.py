"""`elman demo`."""

import asyncio
import signal
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from elman import timings
from elman.cli import output
from elman.cli.options import duration, sources
from elman.cli.output import Exit
from elman.cli.plan_table import show_report
from elman.cli.risk_list import show_risks
from elman.config.address import Address
from elman.config.load import load_config
from elman.demo.environment import DemoEnvironment, demo_environment
from elman.demo.lanes import MISTAKES, OUTAGE_TOPIC, create_samples, exempt_sample, move_consumer
from elman.demo.process import LaunchError
from elman.node.node import Node
from elman.sweep.request import SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.watch.reports import report_risks
from elman.workspace.workspace import Workspace


@click.command()
@click.option(
    "--duration", "duration_ms", type=duration, metavar="DURATION", help="End after this, such as 30s."
)
@click.option("--in-memory", is_flag=True, help="Use the in-memory cluster, which needs no Java.")
def demo(duration_ms: int | None, in_memory: bool) -> None:
    """Start a local Kafka with sample lanes, and watch the daemon correct them.

    \b
    Example:
      elman demo --duration 30s
    """
    if sources().files or sources().flags:
        raise click.UsageError("the demo starts a cluster of its own, so it takes no -c and no -b")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # SIGTERM then cleans up as Ctrl-C does.
    try:
        with suppress(KeyboardInterrupt), demo_environment(in_memory=in_memory, say=output.say) as env:
            asyncio.run(_prepare(env))
            from elman.daemon.application import run_daemon

            side_task = partial(_make_mistakes, env, duration_ms)
            loader = partial(load_config, env.config.files[:1], environ={})
            sys.exit(run_daemon(env.config, env.admin(), side_task=side_task, loader=loader))
    except LaunchError as error:
        output.error(f"{error}. `elman demo --in-memory` needs no broker")
        sys.exit(Exit.FAILED)


async def _prepare(env: DemoEnvironment) -> None:
    async with env.admin() as admin:
        await create_samples(admin)
        workspace = Workspace(admin, env.config, principal="demo")
        await exempt_sample(workspace)
        report = await Sweeper(workspace).sweep(SweepRequest())
        risks = await report_risks(workspace)
    _heading(f"The policy is {env.config.policy.default.bounds}. This is what `elman plan` finds:")
    show_report(report, show_all=False)
    _heading("A setting within bounds can still go wrong. This is what `elman risks` finds:")
    show_risks(risks.items)
    _heading("Now the daemon starts:")


async def _make_mistakes(env: DemoEnvironment, duration_ms: int | None, node: Node, address: Address) -> None:
    """Once the first sweep has ended, edit some topics as an admin might. Returning ends the demo."""
    with suppress(TimeoutError):
        async with asyncio.timeout(duration_ms / 1000 if duration_ms else None):
            while node.sweep_loop.report is None:
                await asyncio.sleep(0.05)
            _show_things_to_try(env, address, endless=duration_ms is None)
            for topic, retention_ms, description in MISTAKES:
                await asyncio.sleep(timings.DEMO_PAUSE_S)
                _heading(f"An admin edits {topic} and {description}.")
                await node.workspace.admin.alter_configs({topic: {"retention.ms": str(retention_ms)}})
            await _play_outage(node)
            await asyncio.Event().wait()


async def _play_outage(node: Node) -> None:
    """Show an extension and its end. A look is asked for at once, which spares the wait for a round."""
    for read, is_extended, heading in (
        (0.0, True, f"The consumer of {OUTAGE_TOPIC} starts over, so it is 60 hours behind."),
        (1.0, False, "It has caught up."),
    ):
        await asyncio.sleep(timings.DEMO_PAUSE_S * (1 if is_extended else 2))
        _heading(heading)
        await move_consumer(node.workspace.admin, OUTAGE_TOPIC, read)
        node.watcher.look_if_due(at_once=True)
        while (OUTAGE_TOPIC in node.workspace.topic_states.adjusted()) != is_extended:
            await asyncio.sleep(0.05)


def _show_things_to_try(env: DemoEnvironment, address: Address, *, endless: bool) -> None:
    how_to_end = " Ctrl-C here ends the demo." if endless else ""
    _heading(f"Your turn, in a browser or another terminal.{how_to_end}")
    (token,) = env.config.admin.tokens
    lines = [("Console", f"http://{address}/#token={token.secret}"), ("Metrics", f"http://{address}/metrics")]
    if env.kafka_configs:
        program = Path(sys.executable).with_name("elman")
        elman = f"{program if program.exists() else 'elman'} -c {env.config.files[0]}"
        drift = f"{env.kafka_configs} --alter --topic others.acme --add-config retention.ms=-1"
        lines += [
            ("Broker", env.config.connection.bootstrap_servers[0]),
            ("Cause drift", drift),
            ("See risks", f"{elman} risks"),
            ("See a hold", f"{elman} explain events.globex.windows"),
            ("Accept one", f"{elman} apply --accept-loss events.acme.archive"),
            ("Look back", f"{elman} audit list"),
        ]
    else:
        lines.append(("Cluster", "in memory, inside this process, so other commands cannot reach it"))
    output.facts(lines)


def _heading(text: str) -> None:
    output.line()
    output.line((text, "bold"))
