"""The sentences that explain a result to an admin."""

from elman.clock import format_time
from elman.config.sizes import format_size
from elman.policy.consent import ReviewedCut
from elman.policy.decide import Setting, State
from elman.policy.durations import format_duration
from elman.policy.evaluate import Plan, TopicSnapshot, Undo
from elman.policy.exemptions import Exemption
from elman.policy.guard import Evidence, GroupLag, Hold, Impact
from elman.policy.retention import Retention
from elman.policy.topic_state import CONTEST_CORRECTIONS, Doubt
from elman.text import count, some_of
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
    hold = _on_hold(plan, snapshot.context.guard.unread_age_ms)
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
        return f"{cut}, and {_DOUBTS[plan.doubt].format(last_good=plan.last_good)}."
    groups = some_of([format_lag(lag) for lag in impact.unread_groups], 5)
    return f"{cut}. It waits for consumers more than {format_duration(unread_age_ms)} behind: {groups}."


def format_impact(impact: Impact) -> str:
    """Describe the records at stake, in words that complete "The cut would expire ..."."""
    parts = []
    if impact.records:
        size = f" ({format_size(impact.bytes)})" if impact.bytes else ""
        later = impact.records_soon - impact.records
        more = f" and {later:,} more within the hour" if later > 0 else ""
        parts.append(f"about {count(impact.records, 'record')}{size} now{more}")
    elif impact.records_soon:
        parts.append(f"about {count(impact.records_soon, 'record')} within the hour")
    if impact.undated:
        parts.append(
            f"up to {count(impact.undated, 'record')} of unknown age behind one stamped in the future"
        )
    return ", and ".join(parts) or "no record yet"


def format_lag(lag: GroupLag) -> str:
    facts = [f"{lag.unread:,} unread"]
    if lag.at_risk:
        facts.append(f"{lag.at_risk:,} of them would be lost")
    if lag.undated:
        facts.append("their age is hidden by a record stamped in the future")
    if lag.evidence in _EVIDENCE:
        facts.append(_EVIDENCE[lag.evidence])
    return f"{lag.group} ({', '.join(facts)})"


def hold_remedies(topic: str, hold: Hold) -> list[str]:
    """What an admin can do about a hold. There are no full stops, so that the commands can be copied."""
    remedies = [
        f"To go ahead: elman apply --accept-loss {topic}",
        f"To leave it for a while: elman exempt add {topic} --for 48h --reason TEXT",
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
