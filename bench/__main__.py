"""`make bench`."""

import os
import resource
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from bench import chart, history, reading, watching, writing
from bench.field import BROKER_PROPERTIES, Field
from bench.score import Score, median
from bench.year import compare
from elman.demo.broker import LocalBroker
from elman.demo.jars import DEFAULT_VERSION
from elman.demo.process import LaunchError


def _score_race(score: Score, small: dict[str, list[dict]], large: dict[str, list[dict]]) -> None:
    for key, name, limit, what in (
        ("seconds", "floor", 1.25, "A sweep's time over the floor's"),
        ("seconds", "franz-go kadm", 0.33, "A sweep's time over kadm's"),
        ("cpu", "franz-go kmsg", 2, "A sweep's CPU over kmsg's"),
        ("cpu", "franz-go kadm", 0.2, "A sweep's CPU over kadm's"),
    ):
        if name in large:
            score.at_most(what, median(large["elman"], key) / median(large[name], key), limit)
    score.at_most(
        "CPU for ten times the topics", median(large["elman"], "cpu") / median(small["elman"], "cpu"), 12
    )


@contextmanager
def _new_field() -> Iterator[Field]:
    with (
        LocalBroker(properties=BROKER_PROPERTIES, heap="3g", fast_start=False) as broker,
        tempfile.TemporaryDirectory(prefix="elman-bench-") as folder,
    ):
        yield Field(broker.bootstrap, broker.pid, Path(folder))


def _sweeping(
    field: Field, score: Score, topics: int, turns: int, sweeps: int, chart_file: Path | None
) -> None:
    races = []
    for size in (topics // 10, topics):
        click.echo(f"\nMaking {size:,} topics.")
        field.grow(size)
        field.wait_until_calm()
        races.append(reading.race(field, 5 * turns))
        reading.whole_processes(field, score, max(2, turns // 2))
    _score_race(score, *races)
    if chart_file:
        chart.draw(races[-1], topics, chart_file)
    reading.broker_cpu(field, score, "nothing to correct")
    reading.stalls(field, score, median(races[-1]["floor"], "seconds"))
    reading.memory(field, score, sweeps)
    reading.broker_cpu(field, score, "all held", maximum="2d")
    writing.mass_correction(field, score, turns)
    reading.broker_cpu(field, score, "all inherit")


@click.command()
@click.option(
    "--part",
    type=click.Choice(["sweeping", "watching", "history", "year"]),
    help="Run only this. The year needs no broker.",
)
@click.option(
    "--topics", type=click.IntRange(20), default=10_000, show_default=True, help="It starts with a tenth."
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
def main(part: str | None, topics: int, turns: int, sweeps: int, lines: int, chart_file: Path | None) -> None:
    """Measure elman and its peers on a broker of their own. It needs Linux, Java and Maven."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if part not in ("year", "history") and files != resource.RLIM_INFINITY and files < topics + 2000:
        raise click.ClickException(
            f"the broker needs {topics + 2000} open files, and `ulimit -Hn` allows {files}"
        )
    for name in [name for name in os.environ if name.startswith("ELMAN_")]:
        del os.environ[name]  # one could point a contender at a real cluster
    click.echo(f"Kafka {DEFAULT_VERSION}, Python {sys.version.split()[0]}, {os.cpu_count()} cores")
    score = Score()
    try:
        if part in (None, "sweeping"):
            with _new_field() as field:
                _sweeping(field, score, topics, turns, sweeps, chart_file)
        if part in (None, "watching"):
            with _new_field() as field:
                watching.measure(field, score, topics, turns)
        if part in (None, "history"):
            with _new_field() as field:
                history.measure(field, score, lines)
    except LaunchError as error:
        raise click.ClickException(str(error)) from error
    if part in (None, "year"):
        compare.measure(score)
    score.show()


main()
