"""Scenes in which nothing is corrected: the race, whole processes, the broker's CPU, stalls and memory."""

import json
import statistics
import sys
import threading
import urllib.request

from bench import contenders
from bench.field import GROUPS, Field, results
from bench.score import Score, heading, median, spread
from elman.cli import output
from elman.sweep.sweeper import sweeps_per_round

WARM_UP = 3
CONSOLE_PATHS = (
    "/admin/cluster",
    "/admin/overview",
    "/admin/risks",
    "/admin/nodes",
    "/admin/exemptions",
    "/admin/audit?order=desc",
)


def _agree(field: Field, name: str, turn: dict) -> dict:
    if name != "floor" and turn["drift"] != field.in_drift:
        sys.exit(f"{name} found {len(turn['drift'] or [])} topics in drift, not {len(field.in_drift)}")
    return turn


def warm_up(field: Field, floor: contenders.Contender) -> None:
    """Let the broker's JVM compile the code that answers a sweep."""
    for _ in range(200_000 // len(field.topics)):
        floor.turn()


def race(field: Field, turns: int) -> dict[str, list[dict]]:
    """Everyone lists and reads all topics, in turn."""
    with contenders.everyone(field) as everyone:
        warm_up(field, everyone["floor"])
        taken_by: dict[str, list[dict]] = {name: [] for name in everyone}
        for number in range(WARM_UP + turns):
            for name in sorted(everyone, key=lambda name: hash((name, number))):
                taken_by[name].append(_agree(field, name, everyone[name].turn()))
    taken_by = {name: taken[WARM_UP:] for name, taken in taken_by.items()}
    floor = median(taken_by["floor"], "seconds")
    heading(f"Reading {len(field.topics):,} topics; all found the same {len(field.in_drift)} in drift")
    rows = [
        (
            name,
            spread(one["seconds"] for one in taken),
            f"{median(taken, 'seconds') / floor:.2f}",
            spread(one["cpu"] for one in taken),
        )
        for name, taken in taken_by.items()
    ]
    output.table(("CLIENT", "TIME", "OVER THE FLOOR", "CLIENT CPU"), rows)
    return taken_by


def whole_processes(field: Field, score: Score, turns: int) -> None:
    commands = {"elman plan": contenders.elman_plan, "kafka-configs --describe": contenders.kafka_configs}
    taken_by: dict[str, list[dict]] = {name: [] for name in commands}
    for _ in range(1 + turns):
        for name, command in commands.items():
            taken_by[name].append(_agree(field, name, command(field)))
    heading(f"Whole processes, {len(field.topics):,} topics")
    output.table(
        ("COMMAND", "TIME"),
        [(name, spread(one["seconds"] for one in taken[1:])) for name, taken in taken_by.items()],
    )
    ours, theirs = (median(taken[1:], "seconds") for taken in taken_by.values())
    score.at_most(f"elman plan over kafka-configs, {len(field.topics):,} topics", ours / theirs, 0.5)


def broker_cpu(field: Field, score: Score, scene: str, **policy: str) -> list[dict]:
    """Over one whole round, so that its thorough sweep and its look for risks are paid for."""
    field.wait_until_calm()
    spent, sweeps = {"floor": 0.0, "elman": 0.0}, []
    with contenders.peer(field, "floor") as floor, contenders.elman(field, **policy) as elman:
        for _ in range(WARM_UP):
            floor.turn(), elman.turn()
        for _ in range(sweeps_per_round(len(field.topics))):
            for name, contender in (("floor", floor), ("elman", elman)):
                before = field.broker_cpu()
                turn = contender.turn()
                spent[name] += field.broker_cpu() - before
            sweeps.append(turn)
    states = ", ".join(f"{number:,} {state}" for state, number in turn["summary"].items() if number)
    thorough = max(sweeps, key=lambda one: sum(one["requests"].values()))
    if not thorough["look_seconds"]:
        sys.exit("the round had no look for risks")
    heading(f"A round of {len(sweeps)} sweeps, {scene} ({states})")
    output.facts(
        [
            (
                "Broker CPU",
                ", ".join(f"{name} {1000 * cpu / len(sweeps):.0f} ms a turn" for name, cpu in spent.items()),
            ),
            (
                "Mean sweep",
                ", ".join(
                    f"{1000 * statistics.mean(one[key] for one in sweeps):.0f} ms {label}"
                    for key, label in (("seconds", "long"), ("cpu", "of elman's CPU"))
                ),
            ),
            ("Thorough sweep", f"{thorough['seconds']:.2f} s, and its look {thorough['look_seconds']:.2f} s"),
            ("Resident", f"{thorough['mib']:.0f} MiB after them, {turn['peak_mib']:.0f} MiB at the peak"),
            (
                "Their requests",
                ", ".join(f"{number} {api}" for api, number in sorted(thorough["requests"].items())),
            ),
        ]
    )
    score.at_most(f"Broker CPU over the floor's, {scene}", spent["elman"] / spent["floor"], 1.25)
    if turn["summary"]["held"] == len(field.topics):
        per_topic = sum(thorough["requests"].values()) / len(field.topics)
        score.at_most(f"Requests a topic to measure them all, {GROUPS} groups", per_topic, 0.1, "")
        score.at_most(f"Resident memory, {scene}", max(one["mib"] for one in sweeps), 100, " MiB")
    return sweeps


def _watch_over(url: str, done: threading.Event) -> None:
    """Scrape, and ask what an open console asks, far more often than either would."""

    def get(path: str) -> bytes:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + path) as reply:
            return reply.read()

    while not done.wait(0.2):
        for path in ("/metrics", *CONSOLE_PATHS):
            get(path)
        page = json.loads(get("/admin/plan?limit=1000"))
        while page["next"]:
            page = json.loads(get(f"/admin/plan?limit=1000&cursor={page['next']}"))


def stalls(field: Field, score: Score, floor_s: float) -> None:
    done = threading.Event()
    with contenders.elman(field) as elman:
        watcher = threading.Thread(target=_watch_over, args=(elman.turn()["url"], done))
        watcher.start()
        try:
            turns = [elman.turn("stalls") for _ in range(sweeps_per_round(len(field.topics)))]
        finally:
            was_watching = watcher.is_alive()
            done.set()
            watcher.join()
    if not was_watching:
        sys.exit("the console's requests failed")
    longest = max(turn["stall"] for turn in turns)
    heading(f"A round of {len(turns)} sweeps under scrapes and an open console")
    output.facts(
        [
            ("Longest stall", f"{1000 * longest:.0f} ms"),
            ("In each sweep", spread(turn["stall"] for turn in turns)),
        ]
    )
    score.at_most("Longest stall of the event loop over the floor's time", longest / floor_s, 0.2)
    score.at_most("Resident memory with the console open", max(turn["mib"] for turn in turns), 100, " MiB")


def memory(field: Field, score: Score, sweeps: int) -> None:
    """Every tenth sweep finds five new topics to correct, and the five before them gone."""
    sizes, passing = [], []
    with contenders.elman(field) as elman:
        for number in range(sweeps):
            if number % 10 == 0:
                if passing:
                    results(field.client.admin.delete_topics(passing))
                passing = [f"events.passing.{number}-{index}" for index in range(5)]
                field.client.create(passing, None)
            sizes.append(elman.turn()["mib"])
    results(field.client.admin.delete_topics(passing))
    fifths = [max(sizes[sweeps * part // 5 : sweeps * (part + 1) // 5]) for part in range(5)]
    heading(f"{sweeps:,} sweeps while topics come and go")
    output.facts([("Most resident in each fifth", ", ".join(f"{size:.1f} MiB" for size in fifths))])
    score.at_most(f"Resident memory over {sweeps:,} sweeps", max(sizes), 100, " MiB")
    score.at_most("Memory in the last fifth of them over the second", fifths[-1] / fifths[1], 1.03)
