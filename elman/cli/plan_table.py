"""Prints a sweep's report as a table: the topics that need attention first, and a summary line last."""

from collections.abc import Mapping

from elman.cli import output
from elman.cli.options import sources
from elman.cli.output import Cell
from elman.config.sizes import format_size
from elman.policy.decide import State
from elman.policy.guard import Hold, Impact
from elman.policy.rules import DEFAULT_RULE
from elman.sweep import notes
from elman.sweep.report import Report, TopicResult
from elman.text import count, group_name, some_of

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
"""Topics that are ok or skipped, and not adjusted, are listed only if there are at most this many."""
_HEADERS = (
    "STATE",
    "TOPIC",
    "RETENTION",
    "TARGET",
    "SEGMENT.MS",
    "REASON",
    "HOLD",
    "RULE",
    "EXPIRES",
    "FREES",
    "WHY",
)
_MAX_GROUPS_NAMED = 2


Added = Mapping[str, int | None]
"""The bytes that each lengthened topic will gain over all replicas, or None where that is unknown."""


def show_report(
    report: Report, *, show_all: bool, added: Added | None = None, segments: str | None = None
) -> None:
    rank = {state: number for number, state in enumerate(STYLES)}
    results = sorted(report.results.values(), key=lambda r: (_is_quiet(r), rank[r.state], *_by_loss(r)))
    quiet = sum(map(_is_quiet, results))
    hide = quiet > MAX_QUIET_ROWS and not show_all
    rows = results[: len(results) - quiet] if hide else results
    if rows:
        named_rules = any(result.rule.name != DEFAULT_RULE for result in rows)
        output.table(_HEADERS, (_row(result, named_rules) for result in rows))
        output.line()
    _show_notes(results)
    _show_total(results)
    if added:
        _show_added(added)
    if segments:
        output.paragraph(f"{segments}.")
    counts: list[Cell] = []
    for state, style in STYLES.items():
        if number := report.summary[state]:
            counts.append(", " if counts else ": ")
            counts.append((f"{number:,} {state}", "" if style == "dim" else style))
    output.line((count(len(results), "topic"), "bold"), *counts, " (--all lists them all)" if hide else "")


def _is_quiet(result: TopicResult) -> bool:
    return result.state in (State.OK, State.SKIPPED) and not result.adjustment


def _show_added(added: Added) -> None:
    known = {topic: size for topic, size in added.items() if size is not None}
    sentences = []
    if known:
        total = sum(known.values())
        amount = f"about {format_size(total)} over all replicas" if total else "nothing"
        sentences.append(
            f"Lengthening {count(len(known), 'topic')} will add {amount}, at today's write rates."
        )
    if unknown := [topic for topic in added if topic not in known]:
        sentences.append(f"What {some_of(unknown)} will add is unknown: Kafka gave no size or no write rate.")
    output.line(" ".join(sentences))


def show_remedies(topic: str, hold: Hold) -> None:
    for remedy in notes.hold_remedies(topic, hold, sources().as_options()):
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
        str(result.segment or ""),
        result.reason or "",
        result.hold or "",
        result.rule.name if named_rules else "",
        *(loss_cells(result.impact) if _is_guarded_cut(result) else ("", "")),
        why_held(result) or _adjusted(result),
    ]


def _is_guarded_cut(result: TopicResult) -> bool:
    """Whether the guard has looked at a cut of this topic, so that a missing impact means an unknown one."""
    return result.shortens and bool(result.impact or result.hold or (result.plan and result.plan.accepted))


def _by_loss(result: TopicResult) -> tuple[int, int]:
    """Holds that would lose unread records come first, then those that may, each with the largest first."""
    if not result.hold:
        return 0, 0
    if result.impact is None:
        return 1, 0
    return 0 if result.impact.losing_groups else 2, -result.impact.at_stake


def loss_cells(impact: Impact | None) -> tuple[str, str]:
    """The cells of the columns EXPIRES and FREES."""
    if impact is None:
        return "?", "?"
    frees = ""
    if impact.records:
        frees = notes.format_freed(impact.freed) if impact.freed else "?"
    up_to = "up to " if impact.at_most else ""
    if impact.undated:
        return f"up to {count(impact.at_stake, 'record')}", frees
    if impact.records:
        return up_to + count(impact.records, "record"), frees
    return (
        f"{up_to}{count(impact.records_soon, 'record')} within 1h" if impact.records_soon else "nothing",
        "",
    )


def why_held(result: TopicResult) -> str:
    if result.hold is Hold.UNCONFIRMED and result.plan:
        return notes.short_doubt(result.plan)
    if result.hold is Hold.UNREAD and (impact := result.impact):
        lags = sorted(impact.unread_groups, key=lambda lag: -lag.unread)
        behind = [
            f"{group_name(lag.group)} has {notes.format_unread(lag, at_most=impact.at_most)}" for lag in lags
        ]
        then = "; then unconfirmed" if result.plan and result.plan.needs_consent else ""
        return some_of(behind, _MAX_GROUPS_NAMED) + then
    return ""


def _adjusted(result: TopicResult) -> str:
    if (adjustment := result.adjustment) is None or result.target:
        return ""
    return f"{adjustment.with_baseline}: {adjustment.cause}"


def _footnotes(result: TopicResult) -> list[str]:
    """What the topic's row does not say. The row stands for the first note of a hold."""
    found = [str(result.error)] if result.error else []
    if not result.hold:
        return [*found, *result.notes]
    if result.plan and result.plan.unknown:
        found.append(f"The impact is unknown: {str(result.plan.unknown).removesuffix('.')}.")
    if impact := result.impact:
        if impact.undated or any(lag.undated for lag in impact.unread_groups):
            found.append("A record stamped in the future hides the age of those behind it.")
        found += [note for lag in impact.unread_groups for note in notes.on_group(lag)]
    return [*found, *result.notes[1:]]


def _show_notes(results: list[TopicResult]) -> None:
    """Print each note once, under the topics that share it."""
    topics_by_note: dict[str, list[str]] = {}
    for result in results:
        for note in _footnotes(result):
            topics_by_note.setdefault(note, []).append(result.topic)
    notes_by_topics: dict[tuple[str, ...], list[str]] = {}
    for note, topics in topics_by_note.items():
        notes_by_topics.setdefault(tuple(topics), []).append(note)
    for sharing, shared in notes_by_topics.items():
        output.line((some_of(list(sharing)), "bold"))
        for note in shared:
            output.paragraph(note, indent="  ")
    if notes_by_topics:
        output.line()
    if held := [result for result in results if result.hold]:
        hold = Hold.UNREAD if any(result.hold is Hold.UNREAD for result in held) else Hold.UNCONFIRMED
        topic = held[0].topic if len(held) == 1 else "TOPIC"
        output.line(f"To see a hold in full: elman explain {topic}{sources().as_options()}")
        show_remedies(topic, hold)
        output.line()


def _show_total(results: list[TopicResult]) -> None:
    """Sum up the cuts that lose records or may. One that has failed loses none."""
    cuts = (result for result in results if _is_guarded_cut(result) and result.state is not State.FAILED)
    if impacts := [cut.impact for cut in cuts if cut.impact is None or cut.impact.lossy]:
        output.paragraph(notes.format_total(impacts))
