"""The sentences that explain the adjustment of one topic to an admin."""

from collections.abc import Iterator

from elman.config.sizes import format_size
from elman.config.values import show_percentage
from elman.policy.adjust.adjustment import Adjustment, DiskUse
from elman.policy.adjust.outlook import TopicOutlook, Unread
from elman.policy.adjust.step import Obstacle, Step, Why
from elman.policy.decide import Reason
from elman.policy.durations import format_roughly
from elman.policy.evaluate import Context, Plan, TopicSnapshot
from elman.policy.retention import Retention
from elman.sweep.adjust.shape import disk_name
from elman.text import group_name
from elman.watch.wording import percent


def on_plan(plan: Plan, snapshot: TopicSnapshot) -> tuple[str, ...]:
    """Why a step is taken, or why one that is needed is not."""
    if plan.step:
        return (_on_step(plan.step, plan, snapshot), *_on_unseen_disks(plan.step, plan.outlook))
    if plan.adjustment and plan.reason is Reason.BELOW_MIN:
        if plan.target != plan.adjustment.retention:
            return (_on_restore(Why.BELOW_MIN, plan, snapshot),)
        return (f"Goes back up to {plan.target}, to which it was adjusted. The adjustment goes on.",)
    if plan.obstacle and plan.outlook:
        return (_on_obstacle(plan.obstacle, plan.outlook, snapshot),)
    if plan.target is None and plan.adjustment and plan.adjustment.is_extension:
        return tuple(_on_extension(plan.adjustment, plan, snapshot))
    return ()


def on_takeover(adjustment: Adjustment, *, is_overruled: bool) -> str:
    kind = "extension" if adjustment.is_extension else "shrink"
    again = ", and elman begins no other until its cause has passed" if is_overruled else ""
    return f"Changed by someone else. That ends the {kind} from {adjustment.baseline}{again}."


def on_ending_by_hand(adjustment: Adjustment, retention: Retention | None) -> str:
    """`retention` is None for a default that is not known."""
    what = f"extension for {group_name(adjustment.group)}" if adjustment.is_extension else "shrink"
    stays = "" if retention == adjustment.baseline else f", so it does not return to {adjustment.baseline}"
    is_at_risk = adjustment.is_extension and adjustment.is_opposed_by(retention)
    risk = (
        f" What that group has not read then expires at {retention or 'the default'}." if is_at_risk else ""
    )
    return f"This ends its {what}{stays}.{risk}"


def _on_extension(adjustment: Adjustment, plan: Plan, snapshot: TopicSnapshot) -> Iterator[str]:
    oldest = plan.outlook.oldest if plan.outlook else None
    if plan.unknown:
        yield f"Whether the extension can end is not known: {str(plan.unknown).removesuffix('.')}."
    elif oldest and oldest.group != adjustment.group:
        yield f"The extension also waits for another group: {_behind(oldest)}."
    if snapshot.context.extend.enabled and snapshot.ceiling and adjustment.retention > snapshot.ceiling:
        yield f"Its ceiling is now {snapshot.ceiling}, but a running extension keeps its retention."


def _on_step(step: Step, plan: Plan, snapshot: TopicSnapshot) -> str:
    outlook, context = plan.outlook, snapshot.context
    match step.why:
        case Why.BEHIND:
            assert outlook
            return f"A consumer needs more than {snapshot.setting.least}: {_behind(outlook.oldest_followed)}."
        case Why.DISK_LIMIT:
            assert outlook and outlook.fullest
            return (
                f"This freezes the extension, since {_over_limit(outlook.fullest, context)}. "
                f"Unread records then expire at {step.target}, and {_behind(outlook.oldest)}."
            )
        case Why.PRESSURE:
            assert outlook and outlook.cut
            cut, above = outlook.cut, show_percentage(context.shrink.above)
            soon = f" and heading over {above}" if cut.disk.share <= context.shrink.above else ""
            return (
                f"A disk needs room: {disk_name(cut.disk)} is {percent(cut.disk.share)} full{soon}. "
                f"This cut should free about {format_size(cut.frees)} there, and expires no unread record."
            )
    return _on_restore(step.why, plan, snapshot)


def _on_restore(why: Why, plan: Plan, snapshot: TopicSnapshot) -> str:
    assert plan.adjustment
    outlook, context = plan.outlook, snapshot.context
    section = "[extend]" if plan.adjustment.is_extension else "[shrink]"
    cause = {
        Why.CAUGHT_UP: "no consumer group is behind any more",
        Why.FITS: f"that fits under {show_percentage(context.shrink.to)} of its disks at today's rates",
        Why.READER_BEHIND: _behind(outlook.oldest if outlook else None),
        Why.READERS_UNKNOWN: "no leader has seen its consumers for so long that one may be far behind",
        Why.BELOW_MIN: f"the minimum is now {snapshot.bounds.min}",
        Why.TURNED_OFF: f"{section} is off in this config",
    }[why]
    baseline = plan.adjustment.baseline
    where = "its baseline" if plan.target == baseline else f"the bound nearest to its baseline of {baseline}"
    return f"Goes back to {where}, since {cause}."


def _on_unseen_disks(step: Step, outlook: TopicOutlook | None) -> tuple[str, ...]:
    if step.why is Why.BEHIND and outlook and not outlook.are_disks_seen:
        return ("Some of its disks cannot be seen, so disk_limit does not protect those.",)
    return ()


def _on_obstacle(obstacle: Obstacle, outlook: TopicOutlook, snapshot: TopicSnapshot) -> str:
    start = f"It is not extended further, although {_behind(outlook.oldest_followed)}"
    if obstacle is Obstacle.CEILING:
        return (
            f"{start}: its ceiling is {snapshot.ceiling}. Raise max in [extend], or extend_max in its rule."
        )
    if obstacle is Obstacle.OVERRULED:
        return f"{start}: someone has taken its extension back."
    if outlook.fullest and outlook.fullest.share > snapshot.context.extend.disk_limit:
        return f"{start}: {_over_limit(outlook.fullest, snapshot.context)}."
    return f"{start}: it stays frozen until all its disks are seen to be well under disk_limit."


def _behind(unread: Unread | None) -> str:
    if unread is None:
        return "a group is behind"
    group = group_name(unread.group)
    return f"the oldest record that {group} has not read is {format_roughly(unread.age_ms)} old"


def _over_limit(disk: DiskUse, context: Context) -> str:
    limit = show_percentage(context.extend.disk_limit)
    return f"{disk_name(disk)} is {percent(disk.share)} full, over disk_limit ({limit})"
