"""Prints a sweep's report as a table: the topics that need attention first, and a summary line last."""

from elman.cli import output
from elman.cli.output import Cell
from elman.config.sizes import format_size
from elman.policy.decide import State
from elman.policy.guard import Hold, Impact
from elman.sweep.notes import hold_remedies
from elman.sweep.report import Report, TopicResult
from elman.text import count, some_of

STYLES = {
    State.FAILED: "bold red",
    State.HELD: "bold yellow",
    State.DRIFT: "cyan",
    State.CORRECTED: "green",
    State.SKIPPED: "dim",
    State.OK: "dim",
}
"""The style of each state. The table lists the states in this order."""
MAX_QUIET_ROWS = 20
"""Topics that are ok or skipped are listed only if there are at most this many."""
_HEADERS = ("STATE", "TOPIC", "RETENTION", "TARGET", "REASON", "HOLD", "RULE", "EXPIRES")


def show_report(report: Report, *, show_all: bool) -> None:
    rank = {state: number for number, state in enumerate(STYLES)}
    results = sorted(report.results.values(), key=lambda result: rank[result.state])
    quiet = report.summary[State.OK] + report.summary[State.SKIPPED]
    hide = quiet > MAX_QUIET_ROWS and not show_all
    rows = results[: len(results) - quiet] if hide else results
    if rows:
        named_rules = any(result.rule.patterns for result in rows)
        output.table(_HEADERS, (_row(result, named_rules) for result in rows))
        output.line()
    _show_notes(results)
    counts: list[Cell] = []
    for state, style in STYLES.items():
        if number := report.summary[state]:
            counts.append(", " if counts else ": ")
            counts.append((f"{number:,} {state}", "" if style == "dim" else style))
    output.line((count(len(results), "topic"), "bold"), *counts, " (--all lists them all)" if hide else "")


def show_remedies(topic: str, hold: Hold) -> None:
    for remedy in hold_remedies(topic, hold):
        output.line(remedy)


def _row(result: TopicResult, named_rules: bool) -> list[Cell]:
    retention = "?"
    if setting := result.setting:
        retention = f"{setting.retention} (inherited)" if setting.inherited else str(setting.retention)
    return [
        (result.state, STYLES[result.state]),
        result.topic,
        retention,
        str(result.target or ""),
        result.reason or "",
        result.hold or "",
        result.rule.name if named_rules else "",
        _loss(result.impact) if result.impact and result.shortens else "",
    ]


def _loss(impact: Impact) -> str:
    if impact.undated:
        return f"up to {count(impact.records_soon + impact.undated, 'record')}"
    if impact.records:
        return count(impact.records, "record") + (f", {format_size(impact.bytes)}" if impact.bytes else "")
    return f"{count(impact.records_soon, 'record')} within 1h" if impact.records_soon else "nothing"


def _show_notes(results: list[TopicResult]) -> None:
    """Print each set of notes once, under the topics that share it."""
    topics_by_notes: dict[tuple[str, ...], list[str]] = {}
    for result in results:
        notes = (str(result.error), *result.notes) if result.error else result.notes
        if notes:
            topics_by_notes.setdefault(notes, []).append(result.topic)
    for notes, topics in topics_by_notes.items():
        output.line((some_of(topics), "bold"))
        for note in notes:
            output.paragraph(note, indent="  ")
    if held := [result for result in results if result.hold]:
        hold = Hold.UNREAD if any(result.hold is Hold.UNREAD for result in held) else Hold.UNCONFIRMED
        output.line()
        show_remedies(held[0].topic if len(held) == 1 else "TOPIC", hold)
    if topics_by_notes:
        output.line()
