"""The report as CSV, with one row for each topic. No cell can become a spreadsheet's formula."""

import csv
import io
import re
from collections.abc import Iterable

from elman.clock import format_time
from elman.report import wording
from elman.report.shape import ReportEvent, RetentionReport, TopicReport
from elman.text import printable

_HEADERS = (
    "topic", "tenant", "from", "to", "verdict", "kept_minimum", "within_maximum", "reasons", "timeline",
    "below_min_ms", "above_max_ms", "unknown_ms", "oldest_record_age_ms", "lost_unread", "exemptions",
    "holds", "adjustments", "changes", "losses", "left_out", "unwatched",
)  # fmt: skip
MAX_UNWATCHED = 20
_FORMULA = re.compile(r"""(^|[;,])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")
"""A spreadsheet that is set to another separator also begins a cell inside the text."""


def as_csv(report: RetentionReport) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_HEADERS)
    unwatched = [wording.period(gap) for gap in report.unwatched[:MAX_UNWATCHED]]
    if (more := len(report.unwatched) - MAX_UNWATCHED) > 0:
        unwatched.append(f"and {more:,} more")
    for item in report.items:
        cells = (*_cells(report, item), _joined(unwatched))
        writer.writerow(
            _FORMULA.sub(r"\1'", printable(cell)) if isinstance(cell, str) else cell for cell in cells
        )
    return text.getvalue()


def _cells(report: RetentionReport, item: TopicReport) -> tuple[str | int | None, ...]:
    spans = (
        f"{format_time(span.from_ms)} {wording.retention(span)} within {wording.bounds(span)} "
        f"{wording.other_keys(span)}".strip()
        for span in item.timeline
    )
    return (
        item.topic,
        item.tenant,
        format_time(report.from_ms),
        format_time(report.to_ms),
        item.verdict,
        item.kept_minimum,
        item.within_maximum,
        " ".join(item.reasons),
        _joined(spans),
        item.below_min_ms,
        item.above_max_ms,
        item.unknown_ms,
        item.oldest_record_age_ms,
        item.lost_unread,
        *map(_events, (item.exemptions, item.holds, item.adjustments, item.changes, item.losses)),
        wording.left_out(item),
    )


def _events(events: Iterable[ReportEvent]) -> str:
    return _joined(map(wording.event_line, events))


def _joined(texts: Iterable[str]) -> str:
    return " | ".join(texts)
