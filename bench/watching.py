"""What watching costs on a field with traffic: requests, the wait of a cut, memory and the broker's CPU."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

from bench import contenders, lag, reading
from bench.field import Client, Field, wait_for
from bench.peers import DAY
from bench.score import Score, heading
from bench.traffic import grow_with_traffic
from bench.writing import INTERVAL_S
from elman.cli import output

CUT_ROUNDS = 3


def measure(field: Field, score: Score, topics: int, turns: int) -> None:
    """The field must be empty. The broker's CPU comes last, when the other scenes have warmed its JVM."""
    lags, rounds = {}, {}
    for size in (topics // 10, topics):
        output.line()
        output.line(f"Making {size:,} topics with recent records.")
        lags |= grow_with_traffic(field, size)
        field.wait_until_calm()
        rounds[size] = _one_round(field)
    _score_requests(score, rounds)
    scheduled = _cuts(field, score)
    lag.race(field, score, lags, turns)
    lag.whole_processes(field, score, lags, max(2, turns // 2))
    with contenders.peer(field, "floor") as floor:
        reading.warm_up(field, floor)
    sweeps = reading.broker_cpu(field, score, "with traffic")
    peak = max(turn["peak_mib"] for turn in (rounds[topics], scheduled, *sweeps))
    score.at_most("Peak resident memory, with traffic", peak, 100, " MiB")


def _one_round(field: Field) -> dict:
    """It is the daemon's second round, since the first also stores what it finds."""
    with contenders.elman(field) as elman:
        turn = elman.turn("round")
    if not turn["look_seconds"] or turn["blind_spots"]:
        sys.exit(f"elman's look did not see the whole field: {turn['blind_spots']}")
    return turn


def _score_requests(score: Score, rounds: dict[int, dict]) -> None:
    requests = {size: sum(turn["requests"].values()) for size, turn in rounds.items()}
    heading("One round with its look")
    rows = [
        (
            f"{size:,}",
            f"{requests[size]:,}",
            f"{turn['seconds']:.2f} s",
            f"{turn['look_seconds']:.2f} s",
            f"{turn['risks']:,}",
            f"{turn['peak_mib']:.0f} MiB",
        )
        for size, turn in rounds.items()
    ]
    output.table(("TOPICS", "REQUESTS", "SWEEP", "LOOK", "RISKS", "PEAK MEMORY"), rows)
    small, large = requests
    growth = (requests[large] - requests[small]) / (large - small)
    score.at_most("More requests in a round and its look for each added topic", growth, 0.1, "")


def seconds_to_undo_a_cut(client: Client, topic: str) -> float:
    """The seconds until elman has undone a cut. It sets the optimal 2 days, which the topic did not have."""
    started = time.perf_counter()
    client.set_retention([topic], 1000)
    wait_for(lambda: client.retention(topic) == 2 * DAY, 0.1)
    return time.perf_counter() - started


def _cuts(field: Field, score: Score) -> dict:
    """One topic is cut as a round begins, and another as soon as that round can no longer see the cut."""
    victims = sorted(set(field.topics).difference(field.in_drift))[: 2 * CUT_ROUNDS]
    waits: dict[str, list[float]] = {"begun": [], "read": []}
    clients, unused = {moment: Client(field.bootstrap) for moment in waits}, iter(victims)
    with ThreadPoolExecutor() as pool, contenders.elman(field, f"{INTERVAL_S}s") as daemon:
        for _ in range(CUT_ROUNDS):
            cuts = {}
            for moment, client in clients.items():
                daemon.turn(moment)
                cuts[moment] = pool.submit(seconds_to_undo_a_cut, client, next(unused))
            for moment, cut in cuts.items():
                waits[moment].append(cut.result())
        last = daemon.turn()
    field.client.set_retention(victims, 3 * DAY)
    heading(f"Accidental cuts in {CUT_ROUNDS} rounds, at an interval of {INTERVAL_S} s")
    labels = {"begun": "Cut as the round begins", "read": "Cut once it has read the topic"}
    output.facts([(labels[moment], ", ".join(f"{s:.1f} s" for s in waits[moment])) for moment in waits])
    longest = max(map(max, waits.values()))
    score.at_most("An accidental cut in a round is undone after", longest / INTERVAL_S, 2, " intervals")
    return last
