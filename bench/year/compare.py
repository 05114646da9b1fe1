"""Runs the same simulated year under each manager, and scores elman against the usual rule."""

from bench.score import Score, heading
from bench.year.broker import Broker, Result
from bench.year.managers import Elman, fixed, usual_rule
from bench.year.scene import BEYOND_THE_FLOORS, WITHIN_THE_FLOORS, Scene, make_scene
from elman.cli import output

SEED, TOPICS, DAYS = 1, 300, 365
MANAGERS = {"A fixed retention": fixed, "The usual rule": usual_rule, "elman": Elman}


def simulate(scene: Scene) -> dict[str, Result]:
    brokers = {name: Broker(scene) for name in MANAGERS}
    return {name: broker.run(MANAGERS[name](broker)) for name, broker in brokers.items()}


def measure(score: Score) -> None:
    for title, weather in (("within", WITHIN_THE_FLOORS), ("beyond", BEYOND_THE_FLOORS)):
        results = simulate(make_scene(SEED, TOPICS, DAYS, weather))
        heading(f"A simulated year of {TOPICS} topics, {title} what the floors and the ceiling allow")
        rows = [
            (
                name,
                f"{one.lost_records:,}",
                f"{one.full_hours:,.1f}",
                f"{one.peak_share:.0%}",
                f"{one.days_kept:.2f}",
                f"{one.changes:,}",
            )
            for name, one in results.items()
        ]
        headers = ("BY", "LOST UNREAD", "HOURS FULL", "PEAK", "DAYS KEPT", "CHANGES")
        output.table(headers, rows, right=headers[1:])
        ours, usual = results["elman"], results["The usual rule"]
        if weather is WITHIN_THE_FLOORS:
            score.at_most("Records lost unread in the simulated year", ours.lost_records, 0, "")
            score.at_most("Hours with a full disk in it", ours.full_hours, 0, "")
        score.at_most(
            f"Days kept by the usual rule over elman's, {title}", usual.days_kept / ours.days_kept, 1
        )
        score.at_most(f"elman's changes over the usual rule's, {title}", ours.changes / usual.changes, 0.1)
