"""Creating topics, each with an audit line. A topic that exists already is left as it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from elman.audit.record import AuditRecord
from elman.cluster.codes import ErrorCode, has_code, topic_error
from elman.cluster.errors import KafkaError, UnknownTopic, restated
from elman.cluster.model import NewTopic
from elman.policy.actions import Action
from elman.shapes import AsText, Shape, json_property
from elman.tasks import batched
from elman.topics.change.exempt import ExemptionRequest, exemption_stays, grant, take_back
from elman.topics.change.policy_check import PolicyChecker
from elman.topics.errors import Conflict, Failure, Invalid
from elman.topics.targets import all_topics, checked_name, off_limits, writable
from elman.topics.values import HIDDEN, looks_secret, normal_config, without_secrets
from elman.workspace.workspace import Workspace
from elman.workspace.write import WRITE_BATCH, WriteSession, writing

MAX_PARTITIONS = 2**31 - 1
MAX_REPLICAS = 2**15 - 1


@dataclass(frozen=True, slots=True)
class Creation(Shape):
    """What creating one topic would do, or what it did.

    `partitions`, `replicationFactor` and `config` are as requested, with null for the broker's default.
    They are empty for a topic that existed.
    """

    topic: str
    partitions: int | None
    replication_factor: int | None
    config: Mapping[str, str]
    existed: bool = False
    exempted: bool = False
    notes: tuple[str, ...] = ()
    error: AsText[Failure] | None = None
    audit_id: str | None = None

    @json_property
    def created(self) -> bool:
        """Whether the topic was created, or in a preview would be."""
        return not (self.existed or self.error)


def normal_topic(topic: NewTopic) -> NewTopic:
    """The topic with its config in the broker's form. Raises Invalid."""
    if topic.partitions is not None and not 1 <= topic.partitions <= MAX_PARTITIONS:
        raise Invalid(f"a topic cannot have {topic.partitions} partitions; it needs at least 1")
    if topic.replication_factor is not None and not 1 <= topic.replication_factor <= MAX_REPLICAS:
        raise Invalid(f"a topic cannot have {topic.replication_factor} replicas; it needs at least 1")
    return replace(topic, name=checked_name(topic.name), config=normal_config(topic.config))


def already_exists(name: str) -> Conflict:
    return Conflict(f"TOPIC_ALREADY_EXISTS: there is a topic {name}; choose another name")


async def create_topic(
    workspace: Workspace,
    topic: NewTopic,
    *,
    exemption_request: ExemptionRequest | None = None,
    principal: str | None = None,
) -> Creation:
    """Raises Conflict if the topic exists, or if the daemon would undo its retention."""
    (result,) = await create_topics(
        workspace, [topic], exemption_request=exemption_request, principal=principal
    )
    if result.existed:
        raise already_exists(topic.name)
    if result.error:
        raise result.error
    return result


async def preview_creation(
    workspace: Workspace, topics: Sequence[NewTopic], exemption_request: ExemptionRequest | None
) -> dict[str, Creation]:
    """Have the broker validate the topics, and check the policy. They must have passed `normal_topic`."""
    if not topics:
        return {}
    layouts = await workspace.admin.describe_topics([topic.name for topic in topics])
    absent = [topic for topic in topics if isinstance(layouts[topic.name], UnknownTopic)]
    errors = await workspace.admin.create_topics(absent, validate_only=True) if absent else {}
    errors |= await _collisions(workspace, errors)
    checker = PolicyChecker(workspace, exemption_request)
    results = {}
    for topic in topics:
        shown = {key: HIDDEN if looks_secret(key) else value for key, value in topic.config.items()}
        result = Creation(topic.name, topic.partitions, topic.replication_factor, shown)
        answer = errors.get(topic.name, layouts[topic.name])
        if refusal := off_limits(topic.name):
            result = replace(result, error=refusal)
        elif isinstance(answer, tuple):  # The broker described its partitions.
            result = _as_existing(result)
        elif answer:
            result = _concluded(result, without_secrets(answer, _secrets(topic)))
        elif "retention.ms" in topic.config:
            check = checker.check(topic.name, topic.config)
            result = replace(result, error=check.refusal, exempted=check.needs_exemption, notes=check.notes)
        results[topic.name] = result
    return results


async def _collisions(workspace: Workspace, errors: Mapping[str, KafkaError | None]) -> dict[str, KafkaError]:
    """Kafka takes `.` and `_` for the same, but does not compare the topics of one request with each other.

    The names are legal, so a name that Kafka calls invalid may collide with an existing one.
    """
    code = ErrorCode.INVALID_TOPIC_EXCEPTION
    existing = await all_topics(workspace) if any(has_code(error, code) for error in errors.values()) else ()
    alike: dict[str, list[str]] = {}
    for name in dict.fromkeys((*existing, *errors)):
        alike.setdefault(name.replace(".", "_"), []).append(name)
    found = {}
    for name in errors:
        if others := [other for other in alike[name.replace(".", "_")] if other != name]:
            other = f"the existing topic {others[0]}" if others[0] in existing else others[0]
            problem = f"{name} collides with {other}, since Kafka takes '.' and '_' for the same"
            found[name] = restated(topic_error(code, name), f"{code.name}: {problem}; choose another name")
    return found


async def create_topics(
    workspace: Workspace,
    topics: Sequence[NewTopic],
    *,
    exemption_request: ExemptionRequest | None = None,
    principal: str | None = None,
) -> list[Creation]:
    normal = [normal_topic(topic) for topic in topics]
    await writable(workspace)
    results: list[Creation] = []
    for batch in batched(normal, WRITE_BATCH):
        async with writing(workspace) as session:
            results += await _create_batch(session, batch, exemption_request, principal)
    return results


async def _create_batch(
    session: WriteSession,
    topics: Sequence[NewTopic],
    exemption_request: ExemptionRequest | None,
    principal: str | None,
) -> list[Creation]:
    workspace = session.workspace
    results = await preview_creation(workspace, topics, exemption_request)
    allowed = [topic for topic in topics if results[topic.name].created]

    async def send() -> list[KafkaError | None]:
        errors = await workspace.admin.create_topics(allowed)
        return [without_secrets(errors[topic.name], _secrets(topic)) for topic in allowed]

    if allowed:
        names = [topic.name for topic in allowed]
        to_exempt = [name for name in names if results[name].exempted]
        granted = await grant(session, to_exempt, exemption_request, principal)
        intents = [_intent(workspace, results[name], principal) for name in names]
        for name, write in zip(names, await session.perform(intents, send), strict=True):
            results[name] = replace(_concluded(results[name], write.error), audit_id=write.record.id)
        await take_back(session, granted, {name for name in names if not results[name].exempted}, principal)
    return list(results.values())


def _concluded(result: Creation, error: KafkaError | None) -> Creation:
    """The result, given the broker's answer to the request."""
    if error is None:
        return result
    if result.exempted and error.sent:
        return replace(result, error=exemption_stays(error))
    if error.name == "TOPIC_ALREADY_EXISTS":
        return _as_existing(result)
    return replace(result, exempted=False, error=error)


def _as_existing(result: Creation) -> Creation:
    return Creation(result.topic, None, None, {}, existed=True, notes=result.notes)


def _secrets(topic: NewTopic) -> list[str | None]:
    return [value for key, value in topic.config.items() if looks_secret(key)]


def _intent(workspace: Workspace, item: Creation, principal: str | None) -> AuditRecord:
    counts = {"partitions": item.partitions, "replication_factor": item.replication_factor}
    after = {key: str(value) for key, value in counts.items() if value} | dict(item.config)
    return workspace.record(Action.TOPIC_CREATE, principal=principal, topic=item.topic, after=after)
