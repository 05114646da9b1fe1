"""Names the setting that would handle a risk by itself, or says why the one that is on does not.

Each sentence is without its full stop.
"""

from elman.config.model import Config
from elman.config.values import show_percentage
from elman.policy.adjust.settings import ExtendSettings
from elman.policy.decide import Reason
from elman.policy.exemptions import covering
from elman.policy.rules import Rule, first_match
from elman.policy.topic_state import TopicState
from elman.policy.watch.lag import Lag
from elman.watch.observe import Observation
from elman.watch.wording import Remedy
from elman.workspace.workspace import Workspace


def for_unread(workspace: Workspace, seen: Observation, lag: Lag) -> Remedy:
    """It is empty if a longer `retention.ms` would not help."""
    extend, rule = workspace.config.extend, workspace.config.policy.rule_for(lag.topic)
    if rule is None or lag.config is None or not lag.config.deletes:
        return Remedy()
    if lag.size_due_at_ms is not None and lag.expires_at_ms == lag.size_due_at_ms:
        return Remedy()
    state = workspace.topic_states.get(lag.topic)
    if covering(workspace.exemptions.active(seen.at_ms), lag.topic) or state.hold:
        return Remedy(
            f"[extend] leaves {'held' if state.hold else 'exempt'} topics alone" if extend.enabled else None
        )
    if state.adjustment and not state.adjustment.is_extension:
        return Remedy(
            f"The topic is shrunk, and a leader restores {state.adjustment.baseline} for such a group"
        )
    if obstacle := _why_not_extended(extend, rule, state, seen, lag):
        return Remedy(obstacle)
    ceiling = extend.ceiling(rule)
    if seen.outlook and lag.topic in seen.outlook.short_of_time:
        # A retention that is set by hand would end the extension, if that came first.
        return Remedy(f"An extension to {ceiling} is due", f"elman apply {lag.topic}")
    limit = show_percentage(extend.disk_limit)
    return Remedy(
        f"[extend] sets {ceiling} at three quarters of the retention, unless a disk is over {limit}"
    )


def _why_not_extended(
    extend: ExtendSettings, rule: Rule, state: TopicState, seen: Observation, lag: Lag
) -> str | None:
    assert lag.config
    ceiling = extend.ceiling(rule)
    has_room = ceiling > lag.config.retention
    higher = f"extend_max in [rule:{rule.name}]" if rule.extend_max else "max in [extend]"
    if not extend.enabled:
        also = "" if has_room else f", with a higher {higher},"
        return f"enabled=yes in [extend]{also} would gain time by itself"
    if not first_match(extend.groups, lag.group):
        return "groups in [extend] leaves this group out"
    if lag.topic in seen.undated:
        return "[extend] cannot act for records that Kafka does not date"
    if not has_room:
        return f"[extend] stops at {ceiling}, and a higher {higher} would gain more time by itself"
    if state.overruled is Reason.LAGGING_CONSUMER:
        return "[extend] leaves the topic alone, since someone has taken its extension back"
    outlook = seen.outlook.topics.get(lag.topic) if seen.outlook else None
    is_over = outlook and outlook.fullest and outlook.fullest.share > extend.disk_limit
    if is_over or (state.adjustment and state.adjustment.is_frozen):
        limit = show_percentage(extend.disk_limit)
        return f"disk_limit in [extend] ({limit}) keeps the topic from being extended"
    return None


def for_disk(config: Config) -> str:
    if not config.shrink.enabled:
        return "enabled=yes in [shrink] would free read records by itself"
    return f"[shrink] frees what it may over {show_percentage(config.shrink.above)}; see elman plan"
