"""The doctor's checks of topics: what the policy matches, what they inherit, and elman's own."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence

from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import Cluster
from elman.config.model import Config
from elman.doctor.findings import Finding, Level, kafka_command
from elman.policy.rules import Rule, first_match, is_internal
from elman.storage.internal_topic import InternalTopic, replication_factor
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

    def idle(patterns: Sequence[str]) -> list[str]:
        return [one for one in patterns if not any(first_match([one], topic) for topic in topics)]

    for rule in policy.rules:
        origin = config.origin(f"rule:{rule.name}", "topics")
        where = f"[rule:{rule.name}] ({origin})"
        is_warned_of = config.has_warning_at(origin)
        unmatched = idle(rule.patterns)
        if unmatched:
            yield Finding(
                MATCHES, Level.WARNING, f"{where}: no topic matches {', '.join(unmatched)}", _SPELLING
            )
        if not tally[rule.name] and len(unmatched) < len(rule.patterns) and not is_warned_of:
            message = f"{where} governs no topic: exclude or an earlier rule takes all that it matches"
            yield Finding(MATCHES, Level.WARNING, message, "Move it up, or remove it; the first match wins")
    if unmatched := idle(policy.exclude):
        message = f"exclude ({config.origin('elman', 'exclude')}): no topic matches {', '.join(unmatched)}"
        yield Finding(MATCHES, Level.WARNING, message, _SPELLING)


async def check_defaults(workspace: Workspace, cluster: Cluster) -> AsyncIterator[Finding]:
    """Only a default that some topic inherits can be learnt, or matters."""
    learnt = await learn_defaults(workspace, BROKER_KEYS, {}) if len(cluster.brokers) > 1 else ()
    for key in sorted(learnt):
        brokers: dict[str, list[str]] = {}
        for broker, defaults in sorted(workspace.defaults.by_broker.items()):
            if key in defaults:
                brokers.setdefault(with_units(key, defaults[key]), []).append(str(broker))
        if len(brokers) > 1:
            each = "; ".join(f"{value} on broker {', '.join(ids)}" for value, ids in brokers.items())
            remedy = "Give all brokers the same, or what a topic keeps depends on where its replicas are"
            yield Finding(
                "defaults", Level.WARNING, f"The brokers' defaults for {key} differ: {each}", remedy
            )


async def check_own_topics(workspace: Workspace, topics: Sequence[InternalTopic]) -> AsyncIterator[Finding]:
    admin, names = workspace.admin, [topic.name for topic in topics]
    configs = await admin.describe_configs(names, ["cleanup.policy", "retention.ms", "retention.bytes"])
    layouts = await admin.describe_topics(names)
    wanted_copies = replication_factor(len((await admin.describe_cluster()).brokers))
    for topic in topics:
        name, config, layout = topic.name, configs[topic.name], layouts[topic.name]
        if isinstance(config, UnknownTopic):
            yield Finding(OWN_TOPICS, Level.OK, f"{name} does not exist yet; the first write creates it")
        elif isinstance(config, KafkaError) or isinstance(layout, KafkaError):
            error = config if isinstance(config, KafkaError) else layout
            yield Finding(OWN_TOPICS, Level.WARNING, f"{name} could not be checked: {error}")
        elif wrong := topic.lossy_keys({key: config[key].value for key in config}):
            has = ", ".join(f"{key}={config[key].value}" for key in wrong)
            fix = ",".join(f"{key}={topic.config[key]}" for key in wrong)
            arguments = "--alter", "--entity-type", "topics", "--entity-name", name, "--add-config", fix
            command = kafka_command(workspace.config.connection, "kafka-configs", *arguments)
            yield Finding(
                OWN_TOPICS, Level.ERROR, f"{name} has {has}, which loses records", f"Set {fix}", command
            )
        elif layout[0].leader is None:
            brokers = ", ".join(map(str, layout[0].replicas))
            yield Finding(
                OWN_TOPICS, Level.ERROR, f"{name} is offline", f"Bring back a broker among {brokers}"
            )
        elif len(layout[0].replicas) < wanted_copies:
            message = f"{name} has only {count(len(layout[0].replicas), 'replica')}"
            remedy = (
                f"Give it {wanted_copies} with kafka-reassign-partitions.sh, so that it outlasts a broker"
            )
            yield Finding(OWN_TOPICS, Level.WARNING, message, remedy)
        else:
            yield Finding(OWN_TOPICS, Level.OK, f"{name} has the right config")
