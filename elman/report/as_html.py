"""The report as one HTML page that needs no other file, runs no script, and prints well."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files

from elman.clock import format_time
from elman.report import wording
from elman.report.shape import RetentionReport, TopicReport
from elman.text import printable
from elman.version import VERSION

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LEGEND = (
    ("pass", "A node watched the topic for the whole period, or its whole life, and saw no breach."),
    ("fail", "elman saw a breach of the minimum or of the maximum."),
    ("unknown", "elman saw no breach, but lacks the evidence for some of the time."),
)


def as_html(report: RetentionReport) -> str:
    style = (files("elman.report") / "page.css").read_text()
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{_text(wording.title(report))}</title>\n<style>\n{style}</style>\n</head>\n<body>\n"
        + "\n".join(_body(report))
        + "\n</body>\n</html>\n"
    )


def _body(report: RetentionReport) -> Iterator[str]:
    yield f"<h1>{_text(wording.heading(report))}</h1>"
    about = (
        f"{format_time(report.from_ms)} to {format_time(report.to_ms)}. Kafka cluster "
        f"{report.cluster_id or 'not known'}. Made by elman {VERSION} at {format_time(report.made_at_ms)}."
    )
    yield f'<p class="muted">{_text(about)}</p>'
    yield f'<p class="headline {report.verdict}">{_badge(report.verdict)} {_text(report.headline)}</p>'
    for warning in report.warnings:
        yield f'<p class="headline unknown">{_text(warning)}</p>'
    yield "<h2>When no node watched</h2>"
    yield _watch_bar(report)
    gaps = "".join(f"<li>{_text(wording.period(gap))}</li>" for gap in report.unwatched)
    yield f"<ul>{gaps}</ul>" if gaps else "<p>A node watched for the whole period.</p>"
    if report.items:
        yield "<h2>Topics</h2>"
        yield _table(wording.HEADERS, map(_overview_row, report.items))
    if notable := [item for item in report.items if _is_notable(item)]:
        yield "<h2>What happened</h2>"
        yield from map(_details, notable)
    yield "<h2>How to read this</h2>"
    yield _table(("Verdict", "Meaning"), ([_badge(verdict), _text(meaning)] for verdict, meaning in _LEGEND))
    yield f'<p class="muted">A ? stands for what is not known. {_text(wording.LIMITS)}</p>'


def _watch_bar(report: RetentionReport) -> str:
    def percent(ms: int) -> str:
        return f"{100 * ms / (report.to_ms - report.from_ms):.3f}%"

    places = (
        (percent(gap.from_ms - report.from_ms), percent(gap.to_ms - gap.from_ms)) for gap in report.unwatched
    )
    gaps = "".join(f'<i style="left:{left};width:{width}"></i>' for left, width in places)
    return f'<div class="bar" role="img" aria-label="The period, hatched where no node watched">{gaps}</div>'


def _is_notable(item: TopicReport) -> bool:
    return bool(item.own_reasons or item.events or len(item.timeline) > 1)


def _overview_row(item: TopicReport) -> list[str]:
    verdict, topic, *rest = wording.row(item)
    name = f'<a href="#{_text(topic)}">{_text(topic)}</a>' if _is_notable(item) else _text(topic)
    return [_badge(verdict), f'<span class="name">{name}</span>', *map(_arrows, rest)]


def _details(item: TopicReport) -> str:
    verdicts = f"Minimum {_badge(item.kept_minimum)} &nbsp; Maximum {_badge(item.within_maximum)}"
    parts = [f'<h3 class="name" id="{_text(item.topic)}">{_text(item.topic)}</h3>', f"<p>{verdicts}</p>"]
    if item.reasons:
        parts.append(f"<ul>{''.join(f'<li>{_text(reason)}</li>' for reason in item.reasons)}</ul>")
    if item.timeline:
        spans = (
            [
                *map(_time, (span.from_ms, span.to_ms)),
                *map(
                    _text,
                    (wording.retention(span), wording.bounds(span), span.rule, wording.other_keys(span)),
                ),
            ]
            for span in item.timeline
        )
        parts.append(_table(("From", "To", "Retention", "Bounds", "Rule", "Other keys"), spans))
    if events := item.events:
        rows = (
            [
                _time(one.at_ms),
                _arrows(wording.what_happened(one)),
                *map(_text, (one.by, one.why, one.audit_id)),
            ]
            for one in events
        )
        parts.append(_table(("When", "What", "Who", "Why", "Audit id"), rows))
    if left_out := wording.left_out(item):
        parts.append(f'<p class="muted">{_text(left_out)}</p>')
    return f"<section>{''.join(parts)}</section>"


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are markup."""
    head = "".join(f'<th scope="col">{header}</th>' for header in headers)
    body = "\n".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table>"


def _badge(verdict: str) -> str:
    return f'<b class="badge {verdict}">{verdict}</b>'


def _time(at_ms: int) -> str:
    return f"<time>{format_time(at_ms)}</time>"


def _arrows(text: str) -> str:
    return _text(text).replace(" -&gt; ", " &rarr; ")


def _text(text: str | None) -> str:
    """The page is ASCII, so that no program can misread its encoding."""
    return escape(printable(text or "")).encode("ascii", "xmlcharrefreplace").decode()
