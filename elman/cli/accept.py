"""`elman apply --accept-loss` on a terminal: it lists the held cuts, and makes those that were shown."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from elman.cli import output
from elman.cli.ask import CHANGED_MEANWHILE, GO_AHEAD, confirm
from elman.policy.consent import ReviewedCut
from elman.sweep.notes import format_impact, format_lag
from elman.sweep.report import Report, TopicResult
from elman.sweep.request import SweepRequest
from elman.text import count, some_of


async def sweep_asking(sweep: Callable[[SweepRequest], Awaitable[Report]], request: SweepRequest) -> Report:
    plan = await sweep(SweepRequest(request.topics))
    if held := _held(plan):
        _show(held)
        output.warn_once(plan.warnings)
        confirm(GO_AHEAD)
    report = await sweep(replace(request, shown=_shown(held)))
    while held := _held(report):
        output.say(CHANGED_MEANWHILE)
        _show(held)
        if not confirm(GO_AHEAD, abort=False):
            break
        topics = tuple(result.topic for result in held)
        again = await sweep(replace(request, topics=topics, shown=_shown(held)))
        others = {topic: one for topic, one in report.results.items() if not one.hold}
        report = replace(report, results=dict(sorted({**others, **again.results}.items())))
    return report


def _held(report: Report) -> list[TopicResult]:
    return [result for result in report.results.values() if result.hold]


def _shown(held: Sequence[TopicResult]) -> dict[str, ReviewedCut]:
    return {
        one.topic: ReviewedCut(one.target, one.impact, one.hold, one.retention, one.plan.topic_id)
        for one in held
        if one.target and one.plan
    }


def _show(held: Sequence[TopicResult]) -> None:
    for result in held:
        output.warn(f"{result.topic}: {result.retention} -> {result.target} would expire {_loss(result)}")
    if len(held) > 1:
        impacts = [result.impact for result in held if result.impact]
        records = count(sum(impact.records_soon + impact.undated for impact in impacts), "record")
        unknown = len(held) - len(impacts)
        rest = f", and an unknown number of {unknown:,} more" if unknown else ""
        output.say(f"In all about {records} of {count(len(impacts), 'topic')}{rest}.")


def _loss(result: TopicResult) -> str:
    impact, unknown = result.impact, result.plan and result.plan.unknown
    if impact is None:
        return f"an unknown number of records ({unknown})"
    lags = [format_lag(lag) for lag in impact.lags if lag.overdue or lag.at_risk]
    words = format_impact(impact) + (f"; not yet read by {some_of(lags, 5)}" if lags else "")
    return f"{words}; {unknown}" if unknown else words
