"""Warnings about what adjusting cannot do, each with what a person could."""

from collections.abc import Iterator, Mapping, Sequence

from elman.clock import now_ms
from elman.config.sizes import format_size
from elman.config.values import show_percentage
from elman.policy.adjust.adjustment import Adjustment, DiskUse
from elman.policy.adjust.outlook import Outlook, Shortfall, Spared
from elman.policy.adjust.settings import ShrinkSettings
from elman.policy.adjust.step import Obstacle, Why
from elman.policy.decide import Reason
from elman.policy.exemptions import Exemption, covering
from elman.policy.unknown import NOT_ASKED, Unknown
from elman.state.warnings import WarningText
from elman.sweep.adjust.shape import disk_name
from elman.sweep.report import TopicResult
from elman.text import some_of
from elman.watch.wording import percent
from elman.workspace.workspace import Workspace

_SPARED = {
    Spared.MINIMUM: ("within the topics' minimums", "stop a flood (elman usage), or lower a minimum"),
    Spared.UNREAD: ("kept for consumers that are behind", "get the consumers reading (elman lag)"),
    Spared.SEGMENTS: ("in segments that also have younger records", "set segment.ms_max in [kafka]"),
    Spared.EXEMPT: ("of exempt topics", "end an exemption (elman exempt list)"),
    Spared.HELD: ("of held topics", "accept a held cut (elman plan)"),
    Spared.OVERRULED: ("of topics whose shrink someone took back", "cut those by hand"),
    Spared.REFUSED: ("of topics whose cut Kafka refuses", "see why (elman plan)"),
    Spared.TIERED: ("of tiered topics", "lower local.retention.ms"),
    Spared.COMPACTED: ("of topics that are compacted or never cleaned", None),
    Spared.UNMEASURED: ("of topics that could not be measured or dated", "see why (elman risks)"),
    Spared.UNMANAGED: ("of topics that elman does not manage", "cut those by hand (elman usage --by topic)"),
    Spared.OTHER_FILES: ("in no topic's log", "look for other files on the volume"),
}
"""What each kind of bytes is, and what a person can do about it."""


_MAX_SPARED_NAMED = 3


def adjusting_troubles(
    workspace: Workspace, outlook: Outlook | Unknown | None, results: Mapping[str, TopicResult]
) -> tuple[list[str], dict[Reason, int]]:
    """Warnings about what adjusting cannot do, and the counts for `Report.stopped`."""
    config, states = workspace.config, workspace.topic_states
    adjusted = states.adjusted()
    warnings: list[str] = [*exempt_while_shrunk(adjusted, workspace.exemptions.active(now_ms()))]
    left = {
        topic: adjustment
        for topic, adjustment in adjusted.items()
        if not config.policy.rule_for(topic) and states.get(topic).group in (None, config.elman.group)
    }
    if left:
        warnings.append(_left_adjusted(left))
    if not isinstance(outlook, Outlook):
        if outlook not in (None, NOT_ASKED):
            warnings.append(
                WarningText("Nothing can be extended or shrunk", f"the last look failed. {outlook}")
            )
        return warnings, {}
    stopped = {
        topic: seen.fullest
        for topic, seen in outlook.topics.items()
        if (result := results.get(topic)) and _is_stopped_by_a_disk(result)
    }
    warnings += _stopped_extensions(stopped)
    warnings += (_on_shortfall(shortfall, config.shrink) for shortfall in outlook.shortfalls)
    if outlook.unchecked and config.extend.enabled:
        detail = f"{outlook.unchecked}. `elman risks` says why. If that lasts, raise the retention by hand."
        warnings.append(WarningText("[extend] may miss a consumer that is behind", detail))
    if outlook.unseen_disks:
        detail = "[shrink] and disk_limit protect only the others. `elman doctor` names them."
        warnings.append(WarningText("Some disks cannot be seen", detail))
    return warnings, {Reason.LAGGING_CONSUMER: len(stopped), Reason.DISK_PRESSURE: len(outlook.shortfalls)}


def exempt_while_shrunk(
    adjusted: Mapping[str, Adjustment], exemptions: Sequence[Exemption]
) -> list[WarningText]:
    """An exemption is meant to protect a topic, but here it keeps a short retention in force."""
    shrunk = [
        f"{topic} keeps {adjustment.retention} instead of {adjustment.baseline}"
        for topic, adjustment in adjusted.items()
        if not adjustment.is_extension and covering(exemptions, topic)
    ]
    headline = "Some shrunk topics are exempt, so elman will not restore them, even for a consumer that stops"
    detail = f"{some_of(shrunk)}. Set retention.ms back by hand, or end the exemption."
    return [WarningText(headline, detail)] if shrunk else []


def _is_stopped_by_a_disk(result: TopicResult) -> bool:
    if (plan := result.plan) is None:
        return False
    if plan.step:
        return plan.step.why is Why.DISK_LIMIT
    if plan.outlook is None:  # No look has seen the topic since it was last changed.
        return plan.adjustment is not None and plan.adjustment.is_frozen
    return plan.obstacle is Obstacle.DISK_LIMIT


def _left_adjusted(topics: Mapping[str, Adjustment]) -> WarningText:
    baselines = [f"{topic} had {adjustment.baseline}" for topic, adjustment in sorted(topics.items())]
    detail = f"{some_of(baselines)}. Set that back by hand, or let the policy manage the topic again."
    return WarningText("Some adjusted topics are no longer managed, so elman cannot restore them", detail)


def _stopped_extensions(disks: Mapping[str, DiskUse | None]) -> Iterator[WarningText]:
    """One warning for each disk. `disks` has the fullest disk of each topic that `disk_limit` stops."""
    topics_by_place: dict[str, list[str]] = {}
    for topic, disk in disks.items():
        topics_by_place.setdefault(disk_name(disk) if disk else "a disk that is out of sight", []).append(
            topic
        )
    for place, topics in topics_by_place.items():
        detail = (
            f"unread records of {some_of(topics)} will expire, or are expiring. "
            "Get the consumers reading, add disk, or raise disk_limit."
        )
        yield WarningText(f"[extend] is stopped by {place}", detail)


def _on_shortfall(shortfall: Shortfall, shrink: ShrinkSettings) -> WarningText:
    disk, missing = shortfall.disk, format_size(shortfall.missing_bytes)
    state = (
        f"it is {percent(disk.share)} full, and {missing} more must go to end at {show_percentage(shrink.to)}"
    )
    if shortfall.blind:
        detail = f"{state}, but {shortfall.blind}. `elman doctor` says how to mend that. Or add disk."
        return WarningText(f"[shrink] cuts nothing for {disk_name(disk)}", detail)
    largest = sorted(shortfall.spared.items(), key=lambda item: -item[1])[:_MAX_SPARED_NAMED]
    largest = [(reason, size) for reason, size in largest if size * 20 >= largest[0][1]]
    kept = ", ".join(f"{format_size(size)} {_SPARED[reason][0]}" for reason, size in largest)
    remedies = ", or ".join(["Add disk", *filter(None, (_SPARED[reason][1] for reason, _ in largest))])
    return WarningText(
        f"[shrink] cannot free enough on {disk_name(disk)}", f"{state}. What stays: {kept}. {remedies}."
    )
