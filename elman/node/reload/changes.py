"""What a new configuration changes: which keys, which of them must wait for a restart, and which topics."""

from collections import Counter
from dataclasses import asdict, replace

from elman.clock import now_ms
from elman.config.model import Config
from elman.config.sections import REDACTED
from elman.policy.decide import Setting, decide
from elman.policy.exemptions import covering
from elman.policy.retention import Retention
from elman.policy.rules import Policy
from elman.text import count
from elman.workspace.workspace import Workspace

CHANGED_SECRET = "<changed>"
_FIXED = {
    "elman": ("group", "cluster_id", "state_dir", "node_id"),
    "admin": ("admin_address", "metrics_address"),
}

KeyChanges = dict[str, tuple[str | None, str | None]]
"""Before and after, by `section.key`. None is a key that is not there."""


def while_running(running: Config, loaded: Config) -> tuple[Config, tuple[str, ...]]:
    """The loaded configuration with the running values of the keys that need a restart, and those keys."""
    was, now = asdict(running.connection), asdict(loaded.connection)
    waiting = [f"kafka.{key}" for key in was if was[key] != now[key]]
    sections = {}
    for name, keys in _FIXED.items():
        section = getattr(loaded, name)
        kept = {key: getattr(getattr(running, name), key) for key in keys}
        waiting += [f"{name}.{key}" for key in keys if kept[key] != getattr(section, key)]
        sections[name] = replace(section, **kept)
    origins = {key: origin for key, origin in loaded.origins.items() if key not in waiting}
    origins |= {key: origin for key, origin in running.origins.items() if key in waiting}
    return replace(loaded, connection=running.connection, origins=origins, **sections), tuple(waiting)


def differences(old: Config, new: Config) -> KeyChanges:
    before, after = old.redacted(), new.redacted()
    changes: KeyChanges = {
        key: (before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)
    }
    secrets = {token.name: token.secret for token in old.admin.tokens}
    for token in new.admin.tokens:
        if secrets.get(token.name, token.secret) != token.secret:
            changes[f"token:{token.name}.file"] = REDACTED, CHANGED_SECRET
    return changes


async def count_moves(workspace: Workspace, policy: Policy) -> dict[Retention, int]:
    """How many topics the policy sets to each value, that the running one does not. Raises KafkaError."""
    listing = await workspace.list_topics()
    await workspace.store.refresh(listing.cluster.id)
    topics = [topic for topic in listing.topics if policy.rule_for(topic)]
    exemptions = workspace.exemptions.active(now_ms())
    moves: Counter[Retention] = Counter()
    for topic, setting in (await workspace.settings(topics)).items():
        if isinstance(setting, Setting) and (target := _target(workspace, policy, topic, setting)):
            is_news = _target(workspace, workspace.config.policy, topic, setting) != target
            if is_news and not covering(exemptions, topic):
                moves[target] += 1
    return dict(sorted(moves.items()))


def _target(workspace: Workspace, policy: Policy, topic: str, setting: Setting) -> Retention | None:
    rule = policy.rule_for(topic)
    if rule is None or setting.is_within(rule.bounds):
        return None
    reset_to = policy.reset_target(workspace.topic_states.get(topic).last_good)
    return decide(setting, rule.bounds, reset_to=reset_to).target


def moves_in_words(moves: dict[Retention, int]) -> str:
    if not moves:
        return "The new policy moves no topic."
    targets = ", ".join(f"{number:,} to {target}" for target, number in moves.items())
    return f"The new policy moves {count(sum(moves.values()), 'topic')}: {targets}."
