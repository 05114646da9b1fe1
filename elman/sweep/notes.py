"""The sentences that explain a result to an admin."""

from elman.audit.clock import format_time
from elman.audit.text import count, some_of
from elman.config.sizes import format_size
from elman.fleet.exemptions import Exemption
from elman.fleet.memory import CONTEST_ROUNDS
from elman.policy.durations import format_duration
from elman.policy.guard import GroupLag, GuardSettings, Hold, Impact
from elman.policy.retention import Retention
from elman.sweep.describe import Limits

CONTESTED = (
    f"Contested: corrected {CONTEST_ROUNDS} times within an hour, so another writer (MirrorMaker, an "
    "operator) keeps undoing it. elman keeps enforcing; change that writer, or exclude the topic."
)
NOT_VISIBLE_YET = "The change was acknowledged, but the broker does not show it yet."


def loss_in_words(impact: Impact) -> str:
    """What follows "would expire"."""
    if impact.records:
        size = f" ({format_size(impact.bytes)})" if impact.bytes else ""
        return f"about {count(impact.records, 'record')}{size} now"
    if impact.records_soon:
        return f"about {count(impact.records_soon, 'record')} within the hour"
    return "no record yet"


def lag_in_words(lag: GroupLag) -> str:
    facts = [f"{lag.unread:,} unread"]
    if lag.at_risk:
        facts.append(f"{lag.at_risk:,} of them would be lost")
    if lag.vanished:
        facts.append("gone from Kafka, counted at its last offsets")
    return f"{lag.group} ({', '.join(facts)})"


def ways_out(topic: str, hold: Hold) -> list[str]:
    """Sentences with no full stop, so that a command at the end of one can be copied."""
    ways = [
        f"To go ahead: elman apply --accept-loss {topic}",
        f"To leave it for a while: elman exempt add {topic} --for 48h --reason TEXT",
    ]
    if hold is Hold.UNREAD:
        ways.append("If a group does not matter, add it to ignore_groups in [guard]")
    return ways


def unknown_impact(target: Retention, cause: object) -> str:
    return f"The cut to {target} waits until its impact can be measured: {str(cause).removesuffix('.')}."


def unread(target: Retention, impact: Impact, guard: GuardSettings) -> str:
    groups = some_of([lag_in_words(lag) for lag in impact.unread_groups], 5)
    return (
        f"The cut to {target} would expire {loss_in_words(impact)}. It waits for consumers more than "
        f"{format_duration(guard.unread_age_ms)} behind: {groups}."
    )


def unconfirmed(target: Retention, impact: Impact, last_good: Retention | None) -> str:
    why = (
        f"it last was in bounds at {last_good}, which today's policy does not allow; check the policy"
        if last_good
        else "elman has never seen this topic within bounds"
    )
    return f"The cut to {target} would expire {loss_in_words(impact)}, and {why}."


def restored(policy_target: Retention, target: Retention, *, measured: bool) -> str:
    why = "would expire unread records" if measured else "could not be shown to be safe in time"
    return f"Goes back up to {target}, because the policy's {policy_target} {why}."


def exempt(exemption: Exemption) -> str:
    until = format_time(exemption.expires_at_ms)
    return f"Exempt until {until} by {exemption.principal} ({exemption.pattern}): {exemption.reason}"


def on_limits(limits: Limits, target: Retention | None) -> tuple[str, ...]:
    """Where the setting will not do what the admin thinks."""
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
