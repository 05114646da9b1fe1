"""Adding and removing exemptions, audited."""

import re
import uuid
from collections.abc import Sequence

from elman.audit.clock import format_time, now_ms
from elman.audit.record import Action, AuditRecord
from elman.cluster.errors import KafkaError
from elman.fleet.exemptions import Exemption
from elman.policy.durations import DAY
from elman.sweep.workspace import Workspace
from elman.topics.refusal import Invalid, NotFound

LONGEST_MS = 366 * DAY
LONGEST_REASON = 1000
_PATTERN = re.compile(r"[A-Za-z0-9._*?\[\]!-]{1,249}")


async def add_exemptions(
    workspace: Workspace, patterns: Sequence[str], for_ms: int, reason: str, *, principal: str | None = None
) -> list[Exemption]:
    """Each replaces any other of the same pattern. See `Store.shared` for whether other nodes see them."""
    for pattern in patterns:
        if not _PATTERN.fullmatch(pattern):
            raise Invalid(f"{pattern!r} can match no topic; give one name or glob, such as 'events.acme.*'")
    if not 0 < for_ms <= LONGEST_MS:
        raise Invalid("an exemption lasts up to 366d; for good, add a rule or use exclude")
    if not reason.strip() or len(reason) > LONGEST_REASON:
        raise Invalid(f"an exemption needs a reason, of at most {LONGEST_REASON} characters")
    now, who = now_ms(), principal or workspace.principal
    added = [
        Exemption(uuid.uuid4().hex[:12], pattern, reason, who, now, now + for_ms) for pattern in patterns
    ]
    async with workspace.writing():
        replaced = [
            exemption for exemption in workspace.exemptions.active(now) if exemption.pattern in patterns
        ]
        until = {"until": format_time(now + for_ms)}
        intents = [
            workspace.record(Action.EXEMPT_ADD, principal=who, topic=pattern, after=until, note=reason)
            for pattern in patterns
        ]
        await _store(workspace, intents, add=added, drop=replaced)
    return added


async def remove_exemption(
    workspace: Workspace, which: str, *, principal: str | None = None
) -> list[Exemption]:
    """Remove the exemption with this pattern or id."""
    async with workspace.writing():
        active = workspace.exemptions.active(now_ms())
        removed = [exemption for exemption in active if which in (exemption.pattern, exemption.id)]
        if not removed:
            if workspace.store.error:
                raise workspace.store.error
            raise NotFound(f"no exemption has the pattern or id {which!r}; `elman exempt list` shows them")
        intents = [
            workspace.record(
                Action.EXEMPT_REMOVE,
                principal=principal,
                topic=exemption.pattern,
                before={"until": format_time(exemption.expires_at_ms)},
                note=f"It was for: {exemption.reason}",
            )
            for exemption in removed
        ]
        await _store(workspace, intents, add=[], drop=removed)
    return removed


async def _store(
    workspace: Workspace,
    intents: Sequence[AuditRecord],
    *,
    add: Sequence[Exemption],
    drop: Sequence[Exemption],
) -> None:
    async def send() -> list[KafkaError | None]:
        for exemption in add:  # first, so that no reader finds the topic between two exemptions
            workspace.exemptions.put(exemption)
        for exemption in drop:
            workspace.exemptions.drop(exemption)
        await workspace.store.flush()
        return [None] * len(intents)

    await workspace.writer.perform(intents, send)
