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
from elman.config.address import Address
from elman.config.load import load_config
from elman.demo.lanes import EXEMPTION, MISTAKES, create_samples
from elman.demo.process import LaunchError
from elman.demo.stage import Stage, stage
from elman.node.node import Node
from elman.sweep.request import SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.topics.change.exempt import add_exemptions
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
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # either signal cleans up on the way out
    try:
        with suppress(KeyboardInterrupt), stage(in_memory=in_memory, say=output.say) as scene:
            asyncio.run(_prepare(scene))
            from elman.daemon.application import run_daemon

            play = partial(_play, scene, duration_ms)
            loader = partial(load_config, scene.config.files[:1], environ={})
            sys.exit(run_daemon(scene.config, scene.admin(), side_task=play, loader=loader))
    except LaunchError as error:
        output.error(f"{error}. `elman demo --in-memory` needs no broker")
        sys.exit(Exit.FAILED)


async def _prepare(scene: Stage) -> None:
    async with scene.admin() as admin:
        await create_samples(admin)
        workspace, (topic, for_ms, reason) = Workspace(admin, scene.config, principal="demo"), EXEMPTION
        await add_exemptions(workspace, [topic], for_ms, reason)
        report = await Sweeper(workspace).sweep(SweepRequest())
    _heading(f"The policy is {scene.config.policy.default.bounds}. This is what `elman plan` finds:")
    show_report(report, show_all=False)
    _heading("Now the daemon starts:")


async def _play(scene: Stage, duration_ms: int | None, node: Node, address: Address) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(duration_ms and duration_ms / 1000):
            while node.sweep_loop.report is None:
                await asyncio.sleep(0.05)
            _invite(scene, address, endless=duration_ms is None)
            for topic, retention_ms, mistake in MISTAKES:
                await asyncio.sleep(timings.DEMO_PAUSE_S)
                _heading(f"An admin edits {topic} and {mistake}.")
                await node.workspace.admin.alter_configs({topic: {"retention.ms": str(retention_ms)}})
            await asyncio.Event().wait()


def _invite(scene: Stage, address: Address, *, endless: bool) -> None:
    _heading("Your turn, in a browser or another terminal." + " Ctrl-C here ends the demo." * endless)
    (token,) = scene.config.admin.tokens
    lines = [("Console", f"http://{address}/#token={token.secret}"), ("Metrics", f"http://{address}/metrics")]
    if scene.kafka_configs:
        program = Path(sys.executable).with_name("elman")
        elman = f"{program if program.exists() else 'elman'} -c {scene.config.files[0]}"
        lines += [
            ("Broker", scene.config.connection.bootstrap_servers[0]),
            (
                "Cause drift",
                f"{scene.kafka_configs} --alter --topic others.acme --add-config retention.ms=-1",
            ),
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
