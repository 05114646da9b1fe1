"""Runs the checks of `elman doctor` in order, and itself checks the connection and the API versions."""

from collections.abc import Iterator, Mapping

from elman.clock import now_ms
from elman.cluster.errors import KafkaError, WrongCluster
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.model import Cluster
from elman.cluster.probes import Versions, missing_optional_apis, missing_required_apis
from elman.config.connection import Connection, describe_login, new_login
from elman.config.model import Config
from elman.doctor import acls, adjusting, folder, notify, risks, topics
from elman.doctor.findings import Finding, Level
from elman.fleet.nodes import NODES_TOPIC
from elman.state.store import STATE_TOPIC
from elman.storage.compacted_topic import CompactedTopic
from elman.storage.folder import StateError
from elman.text import count
from elman.workspace.workspace import Workspace, os_user

_UPGRADE = (
    "Apache Kafka 3.5 and newer have them; upgrade the broker, or check any proxy before it. "
    "A hosted service may not offer them"
)


async def examine(admin: KafkaAdmin, config: Config) -> list[Finding]:
    """All findings, in the order in which to fix them. The wrong cluster, or none, ends Kafka's checks."""
    workspace = Workspace(admin, config, principal=os_user())
    findings = [Finding("config", Level.WARNING, warning) for warning in config.warnings]
    try:
        await _examine_cluster(admin, workspace, findings)
    except KafkaError as error:
        findings.append(Finding("connection", Level.ERROR, str(error), "Kafka was not checked further"))
    except StateError as error:
        return [*findings, Finding(folder.CHECK, Level.ERROR, str(error))]
    return [*findings, folder.check_folder(config)]


async def _examine_cluster(admin: KafkaAdmin, workspace: Workspace, findings: list[Finding]) -> None:
    """Append to `findings`, so that the earlier ones are kept if a later check raises."""
    config = workspace.config
    cluster = await admin.describe_cluster()
    findings.append(_check_connection(config.connection, cluster))
    try:
        await workspace.describe_cluster()
    except WrongCluster as error:
        remedy = "Check bootstrap_servers. Change cluster_id only if this is the cluster that you mean"
        findings.append(Finding("cluster id", Level.ERROR, str(error), remedy))
        return
    note = "set cluster_id in [elman] to refuse any other"
    if config.elman.cluster_id:
        note = "as cluster_id asks"
    findings.append(Finding("cluster id", Level.OK, f"{cluster.id}; {note}"))
    findings += check_versions(await admin.api_versions())

    listing = await admin.list_topics()
    listed = listing.topics
    managed = {topic: rule for topic in listed if (rule := config.policy.rule_for(topic))}
    own_topics = [CompactedTopic(admin, name, "").topic for name in (STATE_TOPIC, NODES_TOPIC)]
    own_topics.append(workspace.shipper.topic)
    await workspace.store.refresh(cluster.id)  # This raises StateError for a damaged state file.
    permissions = acls.Permissions(admin, config, workspace.offset_tracker.stored_groups())
    async for finding in permissions.check(managed, own_topics):
        findings.append(finding)
    findings += topics.check_matches(config, listed, managed)
    findings += topics.check_exemptions(workspace.exemptions.active(now_ms()), managed)
    findings += await topics.check_own_topics(workspace, own_topics)
    findings += await topics.check_defaults(workspace, cluster)
    for warning in workspace.state_warnings():
        findings.append(Finding("shared state", Level.WARNING, warning.removesuffix(".")))
    findings += notify.check_targets(workspace, cluster.id)
    findings += await adjusting.check_adjusting(admin, workspace, listing, managed)
    findings += await risks.check_risks(workspace)


def _check_connection(connection: Connection, cluster: Cluster) -> Finding:
    login = new_login(connection)
    message = f"{count(len(cluster.brokers), 'broker')}, over {describe_login(connection)}"
    if login and login.sends_secret and not connection.uses_tls:
        message += "; the secret crosses the network unencrypted"
        return Finding("connection", Level.WARNING, message, "Use a SASL_SSL listener")
    return Finding("connection", Level.OK, message)


def check_versions(by_broker: Mapping[int, Versions | KafkaError]) -> Iterator[Finding]:
    for broker, offered in sorted(by_broker.items()):
        if isinstance(offered, KafkaError):
            remedy = "elman needs every broker; check that it is up, and its advertised.listeners"
            yield Finding("api versions", Level.ERROR, f"Broker {broker}: {offered}", remedy)
        elif lacking := missing_required_apis(offered):
            lacking = ", ".join(filter(None, (lacking, missing_optional_apis(offered))))
            yield Finding("api versions", Level.ERROR, f"Broker {broker} lacks {lacking}", _UPGRADE)
        elif lacking := missing_optional_apis(offered):
            message = f"Broker {broker} lacks {lacking}; topics are corrected all the same"
            yield Finding("api versions", Level.WARNING, message, _UPGRADE)
        else:
            yield Finding("api versions", Level.OK, f"Broker {broker} has all that elman needs")
