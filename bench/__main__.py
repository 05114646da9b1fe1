"""`make bench`."""

import os
import resource
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import click

from bench import chart, history, reading, watching, writing
from bench.busy import measure as busy
from bench.busy.brokers import three_brokers
from bench.busy.scene import PARTITIONS
from bench.field import BROKER_PROPERTIES, Field
from bench.score import Score, median
from bench.year import compare
from elman.demo.broker import LocalBroker
from elman.demo.jars import DEFAULT_VERSION
from elman.demo.process import LaunchError


class Options(NamedTuple):
    topics: int
    busy_topics: int
    turns: int
    sweeps: int
    lines: int
    chart_file: Path | None


def _score_race(score: Score, small: dict[str, list[dict]], large: dict[str, list[dict]]) -> None:
    for key, name, limit, what in (
        ("seconds", "floor", 1.25, "A sweep's time over the floor's"),
        ("cpu", "franz-go kmsg", 2, "A sweep's CPU over kmsg's"),
        ("cpu", "franz-go kadm", 0.2, "A sweep's CPU over kadm's"),
    ):
        if name in large:
            score.at_most(what, median(large["elman"], key) / median(large[name], key), limit)
    score.at_most(
        "CPU for ten times the topics", median(large["elman"], "cpu") / median(small["elman"], "cpu"), 12
    )


@contextmanager
def _one_broker() -> Iterator[Field]:
    with (
        LocalBroker(properties=BROKER_PROPERTIES, heap="3g", fast_start=False) as broker,
        tempfile.TemporaryDirectory(prefix="elman-bench-") as folder,
    ):
        yield Field(broker.bootstrap, [broker.pid], Path(folder))


@contextmanager
def _three_brokers() -> Iterator[Field]:
    with tempfile.TemporaryDirectory(prefix="elman-bench-") as folder, three_brokers(Path(folder)) as pids:
        yield Field(",".join(pids), list(pids.values()), Path(folder))


def _sweeping(score: Score, options: Options) -> None:
    with _one_broker() as field:
        races = []
        for size in (options.topics // 10, options.topics):
            click.echo(f"\nMaking {size:,} topics.")
            field.grow(size)
            field.wait_until_calm()
            races.append(reading.race(field, 5 * options.turns))
            reading.whole_processes(field, score, max(2, options.turns // 2))
        _score_race(score, *races)
        if options.chart_file:
            chart.draw(races[-1], options.topics, options.chart_file)
        reading.broker_cpu(field, score, "nothing to correct")
        reading.stalls(field, score, median(races[-1]["floor"], "seconds"))
        reading.memory(field, score, options.sweeps)
        reading.broker_cpu(field, score, "all held", maximum="2d")
        field.client.set_retention(field.topics, None)
        reading.broker_cpu(field, score, "all inherit")


def _correcting(score: Score, options: Options) -> None:
    with _one_broker() as field:
        click.echo(f"\nMaking {options.topics:,} topics.")
        field.grow(options.topics)
        writing.mass_correction(field, score, options.turns)


def _busy(score: Score, options: Options) -> None:
    with _three_brokers() as field:
        busy.measure(field, score, options.busy_topics, 5 * options.turns)


def _watching(score: Score, options: Options) -> None:
    with _one_broker() as field:
        watching.measure(field, score, options.topics, options.turns)


def _history(score: Score, options: Options) -> None:
    with _one_broker() as field:
        history.measure(field, score, options.lines)


PARTS: dict[str, Callable[[Score, Options], None]] = {
    "sweeping": _sweeping,
    "correcting": _correcting,
    "busy": _busy,
    "watching": _watching,
    "history": _history,
    "year": lambda score, _: compare.measure(score),
}


def _check_open_files(parts: Collection[str], options: Options) -> None:
    logs = dict.fromkeys(("sweeping", "correcting", "watching"), options.topics)
    logs["busy"] = options.busy_topics * PARTITIONS
    needed = 2000 + max(logs.get(part, 0) for part in parts)
    allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if allowed != resource.RLIM_INFINITY and allowed < needed:
        raise click.ClickException(f"a broker needs {needed} open files, and `ulimit -Hn` allows {allowed}")


@click.command()
@click.option(
    "--part",
    "parts",
    type=click.Choice(list(PARTS)),
    multiple=True,
    default=list(PARTS),
    help="Run only this. It can be repeated.",
)
@click.option(
    "--topics", type=click.IntRange(20), default=10_000, show_default=True, help="It starts with a tenth."
)
@click.option(
    "--busy-topics", type=click.IntRange(20), default=1500, show_default=True, help="On the three brokers."
)
@click.option(
    "--turns", type=click.IntRange(2), default=11, show_default=True, help="Reading gets five times as many."
)
@click.option(
    "--sweeps", type=click.IntRange(5), default=1000, show_default=True, help="While memory is watched."
)
@click.option(
    "--lines", type=click.IntRange(1000), default=1_000_000, show_default=True, help="Of the history."
)
@click.option("--chart", "chart_file", type=Path, help="Draw the race into this SVG file.")
def main(parts: tuple[str, ...], **sizes: Any) -> None:
    """Measure elman and its peers on brokers of their own. It needs Linux, Java and Maven."""
    options = Options(**sizes)
    _check_open_files(parts, options)
    for name in [name for name in os.environ if name.startswith("ELMAN_")]:
        del os.environ[name]  # one could point a contender at a real cluster
    click.echo(f"Kafka {DEFAULT_VERSION}, Python {sys.version.split()[0]}, {os.cpu_count()} cores")
    for part in parts:
        score = Score()
        try:
            PARTS[part](score, options)
        except LaunchError as error:
            raise click.ClickException(str(error)) from error
        score.show()


main()
