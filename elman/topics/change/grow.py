"""Adding partitions to a topic, with an audit line."""

from dataclasses import dataclass

from elman.cluster.errors import KafkaError
from elman.cluster.model import NewPartitions
from elman.policy.actions import Action
from elman.shapes import Shape
from elman.topics.errors import Invalid
from elman.topics.targets import layout_of, off_limits, writable
from elman.workspace.workspace import Workspace
from elman.workspace.write import writing

TIMEOUT_MS = 30_000
KEYS_MOVE = (
    "Keys will map to other partitions, so a key's new records may be read before its old ones. "
    "Partitions cannot be removed again."
)


@dataclass(frozen=True, slots=True)
class Growth(Shape):
    topic: str
    before: int
    count: int
    validate_only: bool = False
    notes: tuple[str, ...] = (KEYS_MOVE,)
    audit_id: str | None = None


async def create_partitions(
    workspace: Workspace,
    topic: str,
    wanted: NewPartitions | int,
    *,
    validate_only: bool = False,
    timeout_ms: int = TIMEOUT_MS,
    principal: str | None = None,
) -> Growth:
    """Grow the topic. A number for `wanted` is the final count, and lets the controller place the replicas.

    `timeout_ms` is how long the broker may take. The request is sent even if the topic already has that many
    partitions, so that an earlier request whose reply was lost is never taken for this one's success.
    """
    spec = NewPartitions(wanted) if isinstance(wanted, int) else wanted
    if not 0 < timeout_ms < 2**31:
        raise Invalid("the broker's timeout must be above zero and at most 24d")
    if refusal := off_limits(topic):
        raise refusal

    async def send() -> list[KafkaError | None]:
        grow = workspace.admin.create_partitions
        return [(await grow({topic: spec}, validate_only=validate_only, timeout_ms=timeout_ms))[topic]]

    if validate_only:
        before = len(await layout_of(workspace, topic))
        if error := (await send())[0]:
            raise error
        return Growth(topic, before, spec.count, validate_only=True)
    await writable(workspace)
    async with writing(workspace) as session:
        before = len(await layout_of(workspace, topic))
        after = {"partitions": str(spec.count)}
        if spec.assignments is not None:
            after["assignments"] = " ".join(",".join(map(str, brokers)) for brokers in spec.assignments)
        intent = workspace.record(
            Action.PARTITIONS_CREATE,
            principal=principal,
            topic=topic,
            before={"partitions": str(before)},
            after=after,
        )
        (written,) = await session.perform([intent], send)
    if written.error:
        raise written.error
    return Growth(topic, before, spec.count, audit_id=written.record.id)
