"""The races for every group's lag: on open connections, and as whole processes."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from bench import contenders
from bench.field import Field
from bench.reading import WARM_UP
from bench.score import Score, heading, median, spread
from bench.traffic import Lags
from elman.cli import output

KADM = "franz-go kadm"
KAFKA_TOOL = "kafka-consumer-groups"


def _take_turns(
    runners: dict[str, Callable[[], dict]], lags: Lags, warm_up: int, turns: int
) -> dict[str, list[dict]]:
    results: dict[str, list[dict]] = {name: [] for name in runners}
    for number in range(warm_up + turns):
        for name in sorted(runners, key=lambda name: hash((name, number))):
            turn = runners[name]()
            if wrong := turn.pop("lags").items() ^ lags.items():
                sys.exit(f"{name} did not find the true lag. These differ: {sorted(wrong)[:6]}")
            if number >= warm_up:
                results[name].append(turn)
    return results


def race(field: Field, score: Score, lags: Lags, turns: int) -> None:
    with ExitStack() as stack:
        runners = {"elman.lag": stack.enter_context(contenders.python_lag(field)).turn}
        if program := contenders.build_franz(field.folder):
            runners[KADM] = stack.enter_context(contenders.franz(field, program, "lag")).turn
        results = _take_turns(runners, lags, WARM_UP, turns)
    heading(f"Lag in {len(lags):,} topics; all found the same {sum(lags.values()):,} unread records")
    rows = [
        (name, spread(one["seconds"] for one in taken), spread(one["cpu"] for one in taken))
        for name, taken in results.items()
    ]
    output.table(("CLIENT", "TIME", "CLIENT CPU"), rows)
    if KADM in results:
        ratio = median(results["elman.lag"], "seconds") / median(results[KADM], "seconds")
        score.at_most("elman.lag over kadm's Lag", ratio, 1.5)


def whole_processes(field: Field, score: Score, lags: Lags, turns: int) -> None:
    runners = {
        "elman lag": partial(contenders.elman_lag, field),
        KAFKA_TOOL: partial(contenders.kafka_consumer_groups, field),
    }
    if program := contenders.build_franz(field.folder):
        runners[KADM] = partial(contenders.franz_lag, field, program)
    results = _take_turns(runners, lags, 1, turns)
    heading(f"Lag by whole processes, {len(lags):,} topics")
    rows = [(name, spread(one["seconds"] for one in taken)) for name, taken in results.items()]
    output.table(("COMMAND", "TIME"), rows)
    ratio = median(results["elman lag"], "seconds") / median(results[KAFKA_TOOL], "seconds")
    score.at_most(f"elman lag over {KAFKA_TOOL}", ratio, 0.5)
