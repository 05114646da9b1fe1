"""Prints what an edit of the configuration changes: the topics that would lose records first."""

from elman.cli import output
from elman.cli.output import Cell
from elman.cli.plan_table import loss_cells, why_held
from elman.sweep import notes
from elman.sweep.edit import EditReport, Expires, TopicEdit
from elman.sweep.report import TopicResult
from elman.text import count, some_of

_HEADERS = ("TOPIC", "RULE", "BOUNDS", "RETENTION", "TARGET", "SEGMENT.MS", "HOLD", "EXPIRES", "FREES", "WHY")
_ORDER = (Expires.YES, Expires.UNKNOWN, Expires.NO)


def show_edit(report: EditReport) -> None:
    items = sorted(report.items, key=lambda item: _ORDER.index(item.expires))
    if items:
        output.table(_HEADERS, map(_row, items))
        output.line()
    losing = [item.after for item in items if item.after and item.expires is Expires.YES]
    if losing:
        output.paragraph(notes.format_total([result.impact for result in losing]))
    if held := sum(result.hold is not None for result in losing):
        output.line(
            f"The guard would hold {count(held, 'cut')} of these until the cause is gone or accepted."
        )
    if dropped := [item.topic for item in items if item.drops_a_lengthening]:
        kafka = "Kafka goes on deleting there by the present retention"
        output.paragraph(f"The edit drops a lengthening that is due for {some_of(dropped)}. {kafka}.")
    if report.other_bounds:
        output.line(
            f"Not listed: {count(report.other_bounds, 'topic')} with other bounds and the same target."
        )
    output.line(_verdict(report))


def unknown_losses(report: EditReport) -> list[str]:
    """One error for each cause, with its topics."""
    by_cause: dict[str, list[str]] = {}
    for item in report.items:
        if item.expires is Expires.UNKNOWN and (result := item.after):
            cause = result.error or (result.plan and result.plan.unknown) or "it could not be measured"
            by_cause.setdefault(str(cause), []).append(item.topic)
    return [
        f"what the edit would expire of {some_of(topics)} is unknown: {cause}"
        for cause, topics in by_cause.items()
    ]


def _verdict(report: EditReport) -> Cell:
    if not report.items:
        return "The edit changes no topic's rule or target.", "bold"
    changes = f"The edit changes {count(len(report.items), 'topic')}"
    if shortened := sum(item.after is not None and item.after.shortens for item in report.items):
        changes += f" and shortens {shortened:,}"
    if losing := report.count(Expires.YES):
        return f"{changes}. It would expire records of {losing:,}.", "bold red"
    if unknown := report.count(Expires.UNKNOWN):
        return f"{changes}. What it would expire of {unknown:,} is unknown.", "bold yellow"
    style = "bold yellow" if shortened else "bold"
    return f"{changes}. Within the next hour, no cut would expire more than under the old config.", style


def _row(item: TopicEdit) -> list[Cell]:
    before, after = item.before, item.after
    setting = next((result.setting for result in (after, before) if result and result.setting), None)
    expires, frees = loss_cells(after.impact) if after and after.shortens else ("", "")
    if item.expires is Expires.UNKNOWN:
        expires = frees = "?"
    return [
        item.topic,
        _step(*(result.rule.name if result else "not managed" for result in (before, after))),
        _step(
            *(
                f"{result.rule.bounds.min}..{result.rule.bounds.max}" if result else "none"
                for result in (before, after)
            )
        ),
        str(setting.retention) if setting else "?",
        _step(*map(_target, (before, after))),
        str(after.segment or "") if after else "",
        _step(*(str(result.hold or "none") if result else "none" for result in (before, after))),
        (expires, "red" if item.expires is Expires.YES else ""),
        frees,
        _why(after) if after else "",
    ]


def _step(before: str, after: str) -> str:
    if before == after:
        return "" if after == "none" else after
    return f"{before} -> {after}"


def _target(result: TopicResult | None) -> str:
    if result and result.error:
        return "?"
    return str(result.target) if result and result.target else "none"


def _why(result: TopicResult) -> str:
    return why_held(result) or str(result.reason or "")
