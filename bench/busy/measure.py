"""Races the daemon against the floor in the hard case, at a tenth of the size and at the whole."""

import random
import statistics
import sys
import time

from bench import contenders
from bench.busy.scene import PARTITIONS, Scene
from bench.field import Field
from bench.score import Score, heading, median, spread
from elman.cli import output
from elman.sweep.sweeper import sweeps_per_round

WARM_UP = 3
SETTLE_S = 1.0
"""The pause after a topic is created, in which the brokers make its logs and begin to replicate them."""


def measure(field: Field, score: Score, topics: int, turns: int) -> None:
    """The field must be empty. There are more turns if a round would not be among them."""
    scene, races = Scene(field), []
    for size in (topics // 10, topics):
        output.line()
        output.line(f"Making {size:,} topics of {PARTITIONS} partitions.")
        scene.grow(size)
        races.append(race(scene, max(turns, sweeps_per_round(size + turns) + 1)))
    (_, small), (floor, large) = races
    ratio = median(large, "seconds") / median(floor, "seconds")
    score.at_most("A sweep's time over the floor's, on a busy cluster", ratio, 1.25)
    score.at_most("Peak resident memory there", large[-1]["peak_mib"], 100, " MiB")
    score.at_most("A sweep's CPU for ten times the size", median(large, "cpu") / median(small, "cpu"), 12)
    score.at_most("The same of a round with its look", _round_cpu(large) / _round_cpu(small), 12)


def race(scene: Scene, turns: int) -> tuple[list[dict], list[dict]]:
    """The floor's turns and elman's. A topic is created before each pair, and all are deleted afterwards."""
    field, chance, created = scene.field, random.Random(turns), []
    _warm_up(field)
    taken: dict[str, list[dict]] = {"floor": [], "elman": []}
    with scene.live_commits(), contenders.peer(field, "floor") as floor, contenders.elman(field) as elman:
        elman.turn()
        for _ in range(WARM_UP + turns):
            created.append(scene.create_one())
            time.sleep(SETTLE_S)
            for name in chance.sample(list(taken), len(taken)):
                taken[name].append(floor.turn(created[-1]) if name == "floor" else elman.turn())
                time.sleep(SETTLE_S / 4)
            _check(taken["elman"][-1], field, len(created))
    scene.delete(created)
    floor_turns, elman_turns = (one[WARM_UP:] for one in taken.values())
    _show(field, floor_turns, elman_turns)
    return floor_turns, elman_turns


def _warm_up(field: Field) -> None:
    """The daemon may read from any broker, so each one's JVM compiles the code that answers a sweep."""
    for address in field.bootstrap.split(","):
        with contenders.peer(field, "floor", address) as floor:
            for _ in range(100_000 // len(field.topics)):
                floor.turn()


def _check(turn: dict, field: Field, created: int) -> None:
    if (found := sum(turn["summary"].values())) != len(field.topics) + created:
        sys.exit(f"elman found {found} topics, not {len(field.topics) + created}")
    if turn["drift"] != field.in_drift:
        sys.exit(f"elman found {len(turn['drift'])} topics in drift, not {len(field.in_drift)}")
    if turn["blind_spots"]:
        sys.exit(f"elman's look did not see the whole field: {turn['blind_spots']}")


def _rounds(turns: list[dict]) -> list[dict]:
    return [turn for turn in turns if turn["look_seconds"]]


def _round_cpu(turns: list[dict]) -> float:
    return statistics.median(turn["cpu"] + turn["look_cpu"] for turn in _rounds(turns))


def _show(field: Field, floor: list[dict], elman: list[dict]) -> None:
    heading(f"{len(field.topics):,} topics on three brokers, and a new one before each of {len(floor)} turns")
    rows = [
        (name, spread(one["seconds"] for one in turns), spread(one["cpu"] for one in turns))
        for name, turns in (("floor", floor), ("elman", elman))
    ]
    output.table(("CLIENT", "TIME", "CLIENT CPU"), rows)
    rounds = _rounds(elman)
    times = f"{median(rounds, 'seconds'):.2f} s, and its look {median(rounds, 'look_seconds'):.2f} s"
    output.facts(
        [
            ("Until its state is in Kafka too", spread(one["published_seconds"] for one in elman)),
            (f"A round, of {len(rounds)}", f"{times}, with {_round_cpu(elman):.2f} s of CPU in all"),
            ("Peak memory", f"{elman[-1]['peak_mib']:.0f} MiB"),
        ]
    )
