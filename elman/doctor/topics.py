"""The doctor's checks of which topics the policy matches, the brokers' defaults, and elman's own topics."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import Cluster
from elman.config.model import Config
from elman.doctor.findings import Finding, Level, kafka_command
from elman.policy.exemptions import Exemption, covering
from elman.policy.rules import Rule, first_match, is_internal, is_others_by_stream
from elman.storage.internal_topic import (
    KEEPING_KEYS,
    MIN_IN_SYNC,
    InternalTopic,
    min_in_sync,
    replication_factor,
)
from elman.sweep.matches import find_mismatches
from elman.text import count, some_of
from elman.topics.change.before_after import BROKER_KEYS, learn_defaults
from elman.topics.change.exempt import format_exemption
from elman.topics.values import with_units
from elman.workspace.workspace import Workspace

MATCHES = "matches"
OWN_TOPICS = "own topics"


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

    for mismatch in find_mismatches(config, listed):
        yield Finding(MATCHES, Level.WARNING, mismatch.message, mismatch.remedy)
    left_out = [topic for topic in topics if is_others_by_stream(topic) and topic not in managed]
    if left_out := [topic for topic in left_out if not first_match(policy.exclude, topic)]:
        message = f"Not managed, since the others lane is others.<tenant> alone: {some_of(left_out)}"
        remedy = (
            "To manage others.<tenant>.<stream>, add [rule:others-by-stream] with topics=others.*.*, "
            "and first see what that does with `elman plan --against`"
        )
        yield Finding(MATCHES, Level.NOTICE, message, remedy)


def check_exemptions(exemptions: Sequence[Exemption], managed: Collection[str]) -> Iterator[Finding]:
    """An exemption of everything is the way to stop elman, and is easily forgotten."""
    for exemption in exemptions if managed else ():
        if all(covering([exemption], topic) for topic in managed):
            message = f"Every managed topic is left alone because of {format_exemption(exemption)}"
            command = shlex.join(["elman", "exempt", "remove", "--dry-run", exemption.pattern])
            yield Finding("exemptions", Level.WARNING, message, "To see what ending it would do", command)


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
    configs = await admin.describe_configs(names, (*KEEPING_KEYS, MIN_IN_SYNC))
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
        in_sync, needed = len(layout[0].in_sync), min_in_sync(config)
        if in_sync < min(needed, len(replicas)):
            message = f"{name} cannot be written: {in_sync} in sync, and {MIN_IN_SYNC} is {needed}"
            absent = ", ".join(str(broker) for broker in replicas if broker not in layout[0].in_sync)
            return Finding(OWN_TOPICS, Level.ERROR, message, f"Bring back a broker among {absent}")
        if len(replicas) < (wanted := max(min_replicas, needed)):
            message = f"{name} has only {count(len(replicas), 'replica')}"
            if len(replicas) < needed:
                message += f", and {MIN_IN_SYNC} is {needed}, so Kafka may refuse every write"
            remedy = f"Give it {wanted} with kafka-reassign-partitions.sh, so that it outlasts a broker"
            if MIN_IN_SYNC in config and not config[MIN_IN_SYNC].inherited:
                remedy += f". Then reset its {MIN_IN_SYNC}"
            return Finding(OWN_TOPICS, Level.WARNING, message, remedy)
        return Finding(OWN_TOPICS, Level.OK, f"{name} has the right config")

    return [check(topic) for topic in topics]
