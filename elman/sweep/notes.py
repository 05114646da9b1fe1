"""The sentences that explain a result to an admin."""

import math
from collections.abc import Sequence

from elman.clock import format_time
from elman.config.sizes import format_size
from elman.policy.consent import ReviewedCut
from elman.policy.decide import Setting, State
from elman.policy.durations import format_duration
from elman.policy.evaluate import Plan, TopicSnapshot, Undo
from elman.policy.exemptions import Exemption
from elman.policy.guard import Evidence, Freed, GroupLag, Hold, Impact
from elman.policy.retention import Retention
from elman.policy.topic_state import CONTEST_CORRECTIONS, Doubt
from elman.text import count, group_name, some_of
from elman.workspace.describe import StorageLimits

CONTESTED = (
    f"Contested: corrected {CONTEST_CORRECTIONS} times within an hour, so another writer (MirrorMaker, an "
    "operator) keeps undoing it. elman keeps enforcing; change that writer, or exclude the topic."
)
NOT_VISIBLE_YET = "The change was acknowledged, but the broker does not show it yet."
NOT_AS_SHOWN = "The consent was not used: this is no longer the cut that was shown."

_DOUBTS = {
    Doubt.NEVER_GOOD: "elman has never seen this topic within bounds",
    Doubt.RECREATED: "it was deleted and made again since elman last saw it within bounds",
    Doubt.UNIDENTIFIED: "elman could not read the topic's id, so it may have been deleted and made again",
    Doubt.UNWATCHED: (
        "it has been outside the policy since it last was in bounds; check exclude, lanes and the rules"
    ),
    Doubt.STATE_LOST: "elman has not seen it within bounds since the shared state was lost",
    Doubt.BOUNDS_MOVED: (
        "it last was in bounds at {last_good}, which today's policy does not allow; check the policy"
    ),
    Doubt.DEFAULT_MOVED: "it inherited its way out of bounds from {last_good}; check the broker's default",
    Doubt.OPTIMAL_MOVED: "it is within bounds and nobody changed it; check optimal in the policy",
    Doubt.PUT_BACK: "it was put back to a retention at which it had been held",
}
_SHORT_DOUBTS = {
    Doubt.NEVER_GOOD: "never seen within bounds",
    Doubt.RECREATED: "deleted and made again",
    Doubt.UNIDENTIFIED: "its id could not be read",
    Doubt.UNWATCHED: "was outside the policy",
    Doubt.STATE_LOST: "elman's state was lost",
    Doubt.BOUNDS_MOVED: "the policy no longer allows {last_good}",
    Doubt.DEFAULT_MOVED: "the broker's default changed",
    Doubt.OPTIMAL_MOVED: "the policy's optimal changed",
    Doubt.PUT_BACK: "put back to a held retention",
}
_EVIDENCE = {
    Evidence.VANISHED: "gone from Kafka, counted at its last offsets",
    Evidence.DEPARTED: "left the topic before it ever committed there",
    Evidence.HIDDEN: "hidden by ACLs, counted at its last offsets",
    Evidence.REBALANCING: "rebalancing, so Kafka does not say yet whether it reads this topic",
}
_UNDO_REASONS = {
    Undo.WAS_HELD: "at which it was held, and not to the policy's {}. The hold goes on",
    Undo.UNREAD: "because the policy's {} would expire unread records",
    Undo.UNMEASURED: "because the policy's {} could not be shown to be safe in time",
}


def on_plan(plan: Plan, snapshot: TopicSnapshot) -> tuple[str, ...]:
    """The notes on a plan. For a held topic, the first one explains the hold."""
    if plan.exemption:
        return (exempt(plan.exemption),)
    if plan.state is State.CORRECTED:
        return (NOT_VISIBLE_YET,)
    if plan.undo:
        why, policy_target = plan.undo
        return (f"Goes back up to {plan.target}, {_UNDO_REASONS[why].format(policy_target)}.",)
    if plan.hold is None:
        return ()
    own_age_ms = plan.step.unread_age_ms if plan.step else None
    hold = _on_hold(plan, snapshot.context.guard.unread_age_ms if own_age_ms is None else own_age_ms)
    return (hold, NOT_AS_SHOWN) if isinstance(snapshot.accepted, ReviewedCut) else (hold,)


def on_setting(setting: Setting, limits: StorageLimits, target: Retention | None) -> tuple[str, ...]:
    if not setting.deletes:
        return ()
    if setting.shortest is None:
        return on_limits(limits, target)
    spread = (
        f"Its brokers' defaults differ, so its replicas keep from {setting.shortest} to {setting.retention}."
    )
    return (spread, *on_limits(limits, target))


def _on_hold(plan: Plan, unread_age_ms: int) -> str:
    impact = plan.impact
    if plan.unknown or impact is None:
        cause = str(plan.unknown).removesuffix(".")
        return f"The cut to {plan.target} waits until its impact can be measured: {cause}."
    cut = f"The cut to {plan.target} would expire {format_impact(impact)}"
    if plan.hold is Hold.UNCONFIRMED and plan.doubt:
        return f"{cut}. It waits because {_DOUBTS[plan.doubt].format(last_good=plan.last_good)}."
    groups = some_of([format_lag(lag, at_most=impact.at_most) for lag in impact.unread_groups], 5)
    waits = f"It waits for consumers more than {format_duration(unread_age_ms)} behind: {groups}."
    return " ".join((f"{cut}.", waits, *_after_catching_up(plan)))


def _after_catching_up(plan: Plan) -> tuple[str, ...]:
    """Says so if a hold for unread records would not end when the consumers catch up."""
    if not (plan.hold is Hold.UNREAD and plan.needs_consent and plan.doubt):
        return ()
    doubt = _DOUBTS[plan.doubt].format(last_good=plan.last_good)
    return (f"Once they catch up it still needs consent, because {doubt}.",)


def short_doubt(plan: Plan) -> str:
    """Why a cut is not plain drift, in a few words for a table."""
    return _SHORT_DOUBTS[plan.doubt].format(last_good=plan.last_good) if plan.doubt else ""


def on_group(lag: GroupLag) -> tuple[str, ...]:
    """The note on a group whose position is not simply that of its commits, if it is one."""
    return (
        (f"Group {group_name(lag.group)}: {_EVIDENCE[lag.evidence]}.",) if lag.evidence in _EVIDENCE else ()
    )


def format_impact(impact: Impact) -> str:
    """Describe the records at stake, in words that complete "The cut would expire ..."."""
    parts, about = [], "up to" if impact.at_most else "about"
    if impact.records:
        later = impact.records_soon - impact.records
        more = f" and {later:,} more within the hour" if later > 0 else ""
        parts.append(f"{about} {count(impact.records, 'record')}{lost_size(impact)} now{more}")
    elif impact.records_soon:
        parts.append(f"{about} {count(impact.records_soon, 'record')} within the hour")
    if impact.undated:
        parts.append(
            f"up to {count(impact.undated, 'record')} of unknown age behind one stamped in the future"
        )
    return (", and ".join(parts) or "no record yet") + which_frees(impact)


def lost_size(impact: Impact) -> str:
    """The size of the lost records in brackets, unless `which_frees` gives much the same figure."""
    is_repeated = impact.freed and math.isclose(impact.freed.most, impact.bytes or 0, rel_tol=0.05)
    return f" ({format_size(impact.bytes)})" if impact.bytes and not is_repeated else ""


def which_frees(impact: Impact) -> str:
    """A clause on the disk space that a loss gives back. It is empty if no record goes now."""
    if not impact.records:
        return ""
    freed = impact.freed
    if freed is None:
        return ", which frees an unknown amount of disk"
    clause = f", which frees {_in_one_replica(freed)}"
    if freed.least or not freed.most:
        return clause
    if freed.likely:
        likely = format_size(freed.likely)
        return f"{clause} ({likely} or more if record sizes are even and segment.bytes was never larger)"
    return f"{clause}, as only whole segments go"


def format_freed(freed: Freed) -> str:
    """`0 to 35 MiB`, `2 GiB to 3 GiB`, or one size if both ends read the same."""
    least, most = format_size(freed.least), format_size(freed.most)
    return most if least == most else f"{least if freed.least else 0} to {most}"


def format_total(impacts: Sequence[Impact | None]) -> str:
    """Sum up the losses of several topics. None stands for a topic whose loss could not be measured."""
    known = [impact for impact in impacts if impact]
    if not known:
        return f"In all an unknown number of records of {count(len(impacts), 'topic')} may be lost."
    about = "up to" if any(impact.at_most or impact.undated for impact in known) else "about"
    records = count(sum(impact.at_stake for impact in known), "record")
    total = f"In all {about} {records} of {count(len(known), 'topic')} may be lost"
    sized = [impact.freed for impact in known if impact.freed]
    freed = sum(sized, Freed())
    if len(sized) == len(known):
        total += f", which frees {_in_one_replica(freed)}" if any(i.records for i in known) else ""
    elif freed.most:
        unsized = count(len(known) - len(sized), "topic")
        total += f", which frees {_in_one_replica(freed)}, not counting {unsized} of unknown size"
    else:
        total += ", which frees an unknown amount of disk"
    if unmeasured := len(impacts) - len(known):
        total += f"; the loss of {unmeasured:,} more is unknown"
    return f"{total}."


def _in_one_replica(freed: Freed) -> str:
    if not freed.most:
        return "nothing on the brokers' disks"
    if not freed.least:
        return f"at most {format_size(freed.most)} per replica and maybe nothing"
    return f"about {format_freed(freed)} per replica"


def format_lag(lag: GroupLag, *, at_most: bool = False) -> str:
    """Pass `at_most` if the topic's counts are upper limits."""
    facts = [format_unread(lag, at_most=at_most)]
    if lag.at_risk:
        facts.append(f"{lag.at_risk:,} of them {'may' if at_most else 'would'} be lost")
    if lag.undated:
        facts.append("their age is hidden by a record stamped in the future")
    if lag.evidence in _EVIDENCE:
        facts.append(_EVIDENCE[lag.evidence])
    return f"{group_name(lag.group)} ({', '.join(facts)})"


def format_unread(lag: GroupLag, *, at_most: bool) -> str:
    return f"{'up to ' if at_most else ''}{lag.unread:,} unread"


def hold_remedies(topic: str, hold: Hold, options: str = "") -> list[str]:
    """What an admin can do about a hold. There are no full stops, so that the commands can be copied."""
    remedies = [
        f"To go ahead: elman apply --accept-loss {topic}{options}",
        f"To leave it for a while: elman exempt add {topic} --for 48h --reason TEXT{options}",
    ]
    if hold is Hold.UNREAD:
        remedies.append("If a group does not matter, add it to ignore_groups in [guard]")
    return remedies


def exempt(exemption: Exemption) -> str:
    until = format_time(exemption.expires_at_ms)
    return f"Exempt until {until} by {exemption.principal} ({exemption.pattern}): {exemption.reason}"


def on_limits(limits: StorageLimits, target: Retention | None) -> tuple[str, ...]:
    """Notes on other configs that keep `retention.ms` from doing what the admin expects."""
    notes = []
    if limits.retention_bytes is not None:
        notes.append(
            f"retention.bytes cuts each partition at {format_size(limits.retention_bytes)}, "
            "which can be earlier than retention.ms."
        )
    if target and limits.local_retention and target < limits.local_retention:
        notes.append(
            f"The broker will refuse {target}, which is below local.retention.ms ({limits.local_retention}). "
            "Lower that first."
        )
    return tuple(notes)
