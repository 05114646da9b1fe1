"""`elman explain`."""

import sys
from collections.abc import Iterator

import click

from elman.cli import output
from elman.cli.connect import run_reading
from elman.cli.options import Command, json_option
from elman.cli.output import Cell, Exit
from elman.cli.plan_table import STYLES, show_remedies
from elman.cli.risk_list import show_risks
from elman.clock import format_time, now_ms
from elman.config.model import DEFAULT
from elman.policy.decide import Reason, State
from elman.policy.durations import format_roughly
from elman.sweep import explain as explaining
from elman.sweep.notes import format_impact, format_lag
from elman.sweep.report import TopicResult
from elman.text import group_name

_REASONS = {
    None: "within bounds, so it is left",
    Reason.EXEMPT: "under an exemption",
    Reason.COMPACTED: "cleanup.policy has no delete, so Kafka ignores retention.ms",
    Reason.NO_CLEANUP: "cleanup.policy is empty, so Kafka ignores retention.ms and keeps every record",
    Reason.BELOW_MIN: "below the minimum",
    Reason.ABOVE_MAX: "above the maximum",
    Reason.NEW_TOPIC: "new: it inherits its retention, and has no record that optimal would expire",
    Reason.SEGMENT_ABOVE_MAX: "segment.ms is above its cap",
    Reason.LAGGING_CONSUMER: "a consumer group is running out of time",
    Reason.DISK_PRESSURE: "a disk is running out of room",
    Reason.RESTORED: "its adjustment has no cause any more",
}


@click.command(cls=Command)
@click.argument("topic")
@json_option
def explain(topic: str, as_json: bool) -> None:
    """Say which rule applies to a topic, from which file and line, why, and what is at risk.

    \b
    Example:
      elman explain events.acme.firewall
    """
    explanation = run_reading(lambda workspace: explaining.explain(workspace, topic))
    result = explanation.result
    if as_json:
        output.print_json(explanation.to_json())
    elif result is None:
        output.line((topic, "bold"), f" is not managed: {explanation.why}.")
    else:
        output.facts(_facts(explanation, result))
        for note in result.notes:
            output.line()
            output.paragraph(note)
        if result.hold:
            output.line()
            show_remedies(topic, result.hold)
        if explanation.risks:
            output.line()
            show_risks(explanation.risks)
    output.warn_once(explanation.warnings)
    if result and result.state is State.FAILED:
        sys.exit(Exit.FAILED)


def _facts(explanation: explaining.Explanation, result: TopicResult) -> Iterator[tuple[str, Cell]]:
    origins, bounds = explanation.origins or {}, result.rule.bounds
    yield "Topic", result.topic
    origin = origins.get("topics") or origins.get("tenants") or origins.get("lanes")
    rule = f"{result.rule.name}: {explanation.why}"
    yield "Rule", rule if origin == DEFAULT else f"{rule} ({origin})"
    for name, value in (("min", bounds.min), ("optimal", bounds.optimal), ("max", bounds.max)):
        if value:
            yield f"  {name}", f"{value} ({origins[name]})"
    if result.setting:
        source = "inherited from the broker" if result.setting.inherited else "set on the topic"
        yield "Retention", f"{result.setting.retention}, {source}"
    yield from _adjustment_facts(result)
    yield "Last good", str(explanation.last_good or "not known")
    if (oldest := explanation.oldest_record_at_ms) is not None:
        age_ms = now_ms() - oldest
        age = f"{format_roughly(abs(age_ms))} {'old' if age_ms >= 0 else 'ahead'}"
        yield "Oldest record", f"{age} ({format_time(oldest)})"
    yield "State", (f"{result.state} ({result.hold})" if result.hold else result.state, STYLES[result.state])
    yield from _decision_facts(explanation, result)


def _adjustment_facts(result: TopicResult) -> Iterator[tuple[str, Cell]]:
    if (adjustment := result.adjustment) and adjustment.since_ms:
        yield "Adjusted", f"{adjustment.kind} since {format_time(adjustment.since_ms)}"
        yield "  baseline", str(adjustment.baseline_ms)
        yield "  cause", adjustment.cause
        yield "  ends", adjustment.ends


def _decision_facts(explanation: explaining.Explanation, result: TopicResult) -> Iterator[tuple[str, Cell]]:
    if result.error:
        yield "Error", str(result.error)
    elif result.adjustment and not result.reason:
        yield "Reason", "adjusted, which is not drift"
    else:
        yield "Reason", ": ".join(filter(None, (result.reason, _REASONS[result.reason])))
    if result.target:
        yield "Target", str(result.target)
    if result.segment:
        yield "segment.ms", str(result.segment)
    if result.impact:
        yield "Would expire", format_impact(result.impact)
        for lag in result.impact.lags:
            yield "Behind", format_lag(lag, at_most=result.impact.at_most)
    counted = {lag.group for lag in result.impact.lags} if result.impact else set()
    for item in explanation.lags:
        if item.group not in counted or item.lost:
            facts = [f"{item.unread:,} unread", *([f"{item.lost:,} lost"] if item.lost else []), *item.notes]
            yield "Behind", f"{group_name(item.group)} ({', '.join(facts)})"
