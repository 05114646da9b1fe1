"""The doctor's checks of which topics the policy matches, the brokers' defaults, and elman's own topics."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import Cluster
from elman.config.model import Config
from elman.doctor.findings import Finding, Level, kafka_command
from elman.policy.rules import Rule, first_match, is_internal
from elman.storage.internal_topic import KEEPING_KEYS, InternalTopic, replication_factor
from elman.text import count
from elman.topics.change.before_after import BROKER_KEYS, learn_defaults
from elman.topics.values import with_units
from elman.workspace.workspace import Workspace

MATCHES = "matches"
OWN_TOPICS = "own topics"
_SPELLING = "Check the spelling; patterns are globs, and case matters"


def check_matches(config: Config, listed: Sequence[str], managed: Mapping[str, Rule]) -> Iterator[Finding]:
    policy, topics = config.policy, [topic for topic in listed if not is_internal(topic)]
    tally = Counter(rule.name for rule in managed.values())
    if managed:
        shares = ", ".join(f"{number:,} by rule {name}" for name, number in sorted(tally.items()))
        message = f"{len(managed):,} of {count(len(topics), 'topic')} managed: {shares}"
        yield Finding(MATCHES, Level.OK, message)
    else:
        message = f"No topic is managed, of {count(len(topics), 'topic')} in sight"
        yield Finding(MATCHES, Level.WARNING, message, "Check lanes, exclude and the rules, and the ACLs")

    def unmatched_of(patterns: Sequence[str]) -> list[str]:
        return [glob for glob in patterns if not any(first_match([glob], topic) for topic in topics)]

    for rule in policy.rules:
        origin = config.origin(f"rule:{rule.name}", "topics")
        where = f"[rule:{rule.name}] ({origin})"
        is_warned_of = config.has_warning_at(origin)
        unmatched = unmatched_of(rule.patterns)
        if unmatched:
            message = f"{where}: no topic matches {', '.join(unmatched)}"
            yield Finding(MATCHES, Level.WARNING, message, _SPELLING)
        if not tally[rule.name] and len(unmatched) < len(rule.patterns) and not is_warned_of:
            message = f"{where} governs no topic: exclude or an earlier rule takes all that it matches"
            yield Finding(MATCHES, Level.WARNING, message, "Move it up, or remove it; the first match wins")
    if unmatched := unmatched_of(policy.exclude):
        message = f"exclude ({config.origin('elman', 'exclude')}): no topic matches {', '.join(unmatched)}"
        yield Finding(MATCHES, Level.WARNING, message, _SPELLING)


async def check_defaults(workspace: Workspace, cluster: Cluster) -> list[Finding]:
    """Compare the brokers' defaults. Only a default that some topic inherits can be read, or matters."""
    findings = []
    learnt = await learn_defaults(workspace, BROKER_KEYS, {}) if len(cluster.brokers) > 1 else ()
    for key in sorted(learnt):
        brokers: dict[str, list[str]] = {}
        for broker, defaults in sorted(workspace.defaults.by_broker.items()):
            if key in defaults:
                brokers.setdefault(with_units(key, defaults[key]), []).append(str(broker))
        if len(brokers) > 1:
            each = "; ".join(f"{value} on broker {', '.join(ids)}" for value, ids in brokers.items())
            message = f"The brokers' defaults for {key} differ: {each}"
            remedy = "Give all brokers the same, or what a topic keeps depends on where its replicas are"
            findings.append(Finding("defaults", Level.WARNING, message, remedy))
    return findings


async def check_own_topics(workspace: Workspace, topics: Sequence[InternalTopic]) -> list[Finding]:
    admin, names = workspace.admin, [topic.name for topic in topics]
    configs = await admin.describe_configs(names, KEEPING_KEYS)
    layouts = await admin.describe_topics(names)
    min_replicas = replication_factor(len((await admin.describe_cluster()).brokers))

    def check(topic: InternalTopic) -> Finding:
        name, config, layout = topic.name, configs[topic.name], layouts[topic.name]
        if isinstance(config, UnknownTopic):
            return Finding(OWN_TOPICS, Level.OK, f"{name} does not exist yet; the first write creates it")
        if isinstance(config, KafkaError) or isinstance(layout, KafkaError):
            error = config if isinstance(config, KafkaError) else layout
            return Finding(OWN_TOPICS, Level.WARNING, f"{name} could not be checked: {error}")
        if wrong := topic.lossy_keys({key: config[key].value for key in config}):
            has = ", ".join(f"{key}={config[key].value}" for key in wrong)
            fix = ",".join(f"{key}={topic.config[key]}" for key in wrong)
            arguments = "--alter", "--entity-type", "topics", "--entity-name", name, "--add-config", fix
            command = kafka_command(workspace.config.connection, "kafka-configs", *arguments)
            message = f"{name} has {has}, which loses records"
            return Finding(OWN_TOPICS, Level.ERROR, message, f"Set {fix}", command)
        replicas = layout[0].replicas
        if layout[0].leader is None:
            remedy = f"Bring back a broker among {', '.join(map(str, replicas))}"
            return Finding(OWN_TOPICS, Level.ERROR, f"{name} is offline", remedy)
        if len(replicas) < min_replicas:
            message = f"{name} has only {count(len(replicas), 'replica')}"
            remedy = f"Give it {min_replicas} with kafka-reassign-partitions.sh, so that it outlasts a broker"
            return Finding(OWN_TOPICS, Level.WARNING, message, remedy)
        return Finding(OWN_TOPICS, Level.OK, f"{name} has the right config")

    return [check(topic) for topic in topics]
