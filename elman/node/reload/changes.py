"""What a new configuration changes: which keys, which of them must wait for a restart, and which topics."""

from collections import Counter
from dataclasses import replace
from typing import Any

from elman.clock import now_ms
from elman.cluster.model import Listing
from elman.config import display
from elman.config.keys import REDACTED
from elman.config.model import CONNECTION_GROUPS, KEY_GROUPS, Config
from elman.policy.decide import Setting, decide
from elman.policy.exemptions import covering
from elman.policy.retention import Retention
from elman.policy.rules import Policy
from elman.text import count
from elman.workspace.workspace import Workspace

CHANGED_SECRET = "<changed>"

KeyChanges = dict[str, tuple[str | None, str | None]]
"""The text before and after, by `section.key`. None means that the configuration does not have the key."""


def defer_restart_keys(running: Config, loaded: Config) -> tuple[Config, tuple[str, ...]]:
    """Undo the loaded changes that need a restart. Return the result, and the names of those keys."""
    deferred: list[str] = []
    # Every key of the connection needs a restart.
    result = replace(loaded, connection=running.connection, client_file=running.client_file)
    for group in KEY_GROUPS.values():
        loaded_values = group.values(loaded)
        kept: dict[str, Any] = {
            field: value
            for field, value in group.values(running).items()
            if group.keys[field].needs_restart and value != loaded_values[field]
        }
        deferred += [f"{group.section}.{group.keys[field].name}" for field in kept]
        if kept and group.held_as and group not in CONNECTION_GROUPS:
            result = replace(result, **{group.held_as: replace(getattr(result, group.held_as), **kept)})
    origins = {key: origin for key, origin in loaded.origins.items() if key not in deferred}
    origins |= {key: origin for key, origin in running.origins.items() if key in deferred}
    return replace(result, origins=origins), tuple(deferred)


def changed_keys(old: Config, new: Config) -> KeyChanges:
    before, after = display.by_key(old), display.by_key(new)
    changes: KeyChanges = {
        key: (before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)
    }
    # A secret shows as the same text before and after, so its value is compared.
    old_secrets = _secrets(old)
    for key, secret in _secrets(new).items():
        if old_secrets.get(key, secret) != secret:
            changes.setdefault(key, (REDACTED, CHANGED_SECRET))
    return changes


async def count_moves(workspace: Workspace, listing: Listing, policy: Policy) -> dict[Retention, int]:
    """Count the topics that `policy` would correct and the running one would not, or not to the same target.

    The counts are by target, and take no account of the guard. Raises KafkaError.
    """
    await workspace.store.refresh(listing.cluster.id)
    topics = [topic for topic in listing.topics if policy.rule_for(topic)]
    exemptions = workspace.exemptions.active(now_ms())
    moves: Counter[Retention] = Counter()
    for topic, setting in (await workspace.settings(topics)).items():
        if isinstance(setting, Setting) and (target := _target(workspace, policy, topic, setting)):
            is_new_target = _target(workspace, workspace.config.policy, topic, setting) != target
            if is_new_target and not covering(exemptions, topic):
                moves[target] += 1
    return dict(sorted(moves.items()))


def may_adjust(workspace: Workspace, config: Config) -> bool:
    """Whether a sweep with this config may make changes that `count_moves` leaves out."""
    is_on = config.extend.enabled or config.shrink.enabled or config.policy.caps_segments
    return is_on or bool(workspace.topic_states.adjusted())


def describe_moves(moves: dict[Retention, int], *, is_adjusting: bool = False) -> str:
    left_out = ", apart from adjusting, which `elman plan` shows" if is_adjusting else ""
    if not moves:
        return f"The new policy moves no topic{left_out}."
    targets = ", ".join(f"{number:,} to {target}" for target, number in moves.items())
    return f"The new policy moves {count(sum(moves.values()), 'topic')}: {targets}{left_out}."


def _secrets(config: Config) -> dict[str, object]:
    secrets = {
        f"{group.section}.{group.keys[field].name}": value
        for group in KEY_GROUPS.values()
        for field, value in group.values(config).items()
        if group.keys[field].secret
    }
    secrets |= {f"notify:{target.name}.url": target.url for target in config.notify}
    return secrets | {f"token:{token.name}.file": token.secret for token in config.admin.tokens}


def _target(workspace: Workspace, policy: Policy, topic: str, setting: Setting) -> Retention | None:
    """The retention that the policy would correct the topic to, or None if it would leave it alone."""
    rule = policy.rule_for(topic)
    if rule is None or setting.is_within(rule.bounds):
        return None
    state = workspace.topic_states.get(topic)
    if state.adjustment and state.adjustment.is_shown_by(setting):
        return None
    reset_to = policy.reset_target(state.last_good)
    return decide(setting, rule.bounds, reset_to=reset_to).target
