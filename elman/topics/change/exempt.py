"""Adding and removing exemptions, audited."""

import uuid
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass

from elman.audit.record import Action, AuditRecord
from elman.clock import format_time, now_ms
from elman.cluster.errors import KafkaError
from elman.policy.durations import DAY
from elman.policy.exemptions import PATTERN, Exemption, UnreadableExemption
from elman.topics.errors import Conflict, Invalid, NotFound
from elman.workspace.workspace import Workspace
from elman.workspace.write import WriteSession, writing

MAX_EXEMPTION_MS = 366 * DAY
MAX_REASON_LENGTH = 1000


@dataclass(frozen=True, slots=True)
class Exempted:
    added: tuple[Exemption, ...] = ()
    replaced: tuple[Exemption, ...] = ()
    shortened: tuple[Exemption, ...] = ()
    """Those of `replaced` that would have lasted longer."""


class WouldShorten(Conflict):
    """A new exemption would take the place of longer ones, and nobody has agreed to that."""

    def __init__(self, longer: Sequence[Exemption]) -> None:
        super().__init__(f"this would shorten {' and '.join(map(exemption_in_words, longer))}")
        self.longer = longer


def exemption_in_words(one: Exemption) -> str:
    until = format_time(one.expires_at_ms)
    return f"exemption {one.id} of {one.pattern}, by {one.principal} until {until} ({one.reason})"


async def add_exemptions(
    workspace: Workspace,
    patterns: Sequence[str],
    for_ms: int,
    reason: str,
    *,
    principal: str | None = None,
    may_shorten: Collection[str] | None = None,
) -> Exempted:
    """Each replaces any other of the same pattern. See `Store.shared` for whether other nodes see them.

    With `may_shorten`, it raises WouldShorten rather than replace a longer one whose id is not among these.
    """
    for pattern in patterns:
        if not PATTERN.fullmatch(pattern):
            raise Invalid(f"{pattern!r} can match no topic; give one name or glob, such as 'events.acme.*'")
    if not 0 < for_ms <= MAX_EXEMPTION_MS:
        raise Invalid("an exemption lasts up to 366d; for good, add a rule or use exclude")
    if not reason.strip() or len(reason) > MAX_REASON_LENGTH:
        raise Invalid(f"an exemption needs a reason, of at most {MAX_REASON_LENGTH} characters")
    now, who = now_ms(), principal or workspace.principal
    added = tuple(
        Exemption(uuid.uuid4().hex[:12], pattern, reason, who, now, now + for_ms) for pattern in patterns
    )
    async with writing(workspace) as session:
        replaced = tuple(one for one in workspace.exemptions.active(now) if one.pattern in patterns)
        shortened = tuple(one for one in replaced if one.expires_at_ms > now + for_ms)
        if may_shorten is not None and any(one.id not in may_shorten for one in shortened):
            raise WouldShorten(shortened)
        intents = [_adding(workspace, one, _of_pattern(replaced, one.pattern)) for one in added]
        await _store(session, intents, add=added, drop=replaced)
    return Exempted(added, replaced, shortened)


async def remove_exemption(
    workspace: Workspace, which: str, *, principal: str | None = None
) -> list[Exemption]:
    """Remove the exemption with this pattern or id. One that cannot be understood goes by its id alone, and
    is not among those returned."""
    async with writing(workspace) as session:
        removed = [one for one in workspace.exemptions.active(now_ms()) if which in (one.pattern, one.id)]
        unreadable = [one for one in workspace.exemptions.unreadable() if one.id == which]
        if not (removed or unreadable):
            if workspace.store.error:
                raise workspace.store.error
            raise NotFound(f"no exemption has the pattern or id {which!r}; `elman exempt list` shows them")
        intents = [_removing(workspace, one, principal, f"It was for: {one.reason}") for one in removed]
        for entry in unreadable:
            note = f"Exemption {entry.id} was of a version or shape that this elman does not know."
            intents.append(
                workspace.record(Action.EXEMPT_REMOVE, principal=principal, topic=entry.pattern, note=note)
            )
        await _store(session, intents, add=[], drop=[*removed, *unreadable])
    return removed


async def take_back(
    session: WriteSession, exempted: Exempted, topics: Container[str], principal: str | None
) -> None:
    """Undo the exemptions of the topics whose change failed."""
    workspace = session.workspace
    dropped = [one for one in exempted.added if one.pattern in topics]
    restored = [one for one in exempted.replaced if one.pattern in topics]
    intents = []
    for one in dropped:
        again = [f"In force again: {exemption_in_words(old)}." for old in _of_pattern(restored, one.pattern)]
        intents.append(
            _removing(workspace, one, principal, " ".join(["The change that it was for failed.", *again]))
        )
    if intents:
        await _store(session, intents, add=restored, drop=dropped)


def exemption_stays(error: KafkaError) -> KafkaError:
    """For a change that got no answer. Without its exemption a sweep would undo it, and might cut."""
    words = f"{str(error).removesuffix('.')}. The change may have been made, so its exemption stays"
    return type(error)(error.name, words, code=error.code, temporary=error.temporary, sent=error.sent)


def _of_pattern(exemptions: Sequence[Exemption], pattern: str) -> list[Exemption]:
    return [one for one in exemptions if one.pattern == pattern]


def _adding(workspace: Workspace, new: Exemption, replaced: Sequence[Exemption]) -> AuditRecord:
    names = " and ".join(map(exemption_in_words, replaced))
    return workspace.record(
        Action.EXEMPT_ADD,
        principal=new.principal,
        topic=new.pattern,
        before={"until": format_time(replaced[0].expires_at_ms)} if replaced else {},
        after={"until": format_time(new.expires_at_ms)},
        note=f"{new.reason.removesuffix('.')}. It replaces {names}." if replaced else new.reason,
    )


def _removing(workspace: Workspace, one: Exemption, principal: str | None, note: str) -> AuditRecord:
    before = {"until": format_time(one.expires_at_ms)}
    return workspace.record(
        Action.EXEMPT_REMOVE, principal=principal, topic=one.pattern, before=before, note=note
    )


async def _store(
    session: WriteSession,
    intents: Sequence[AuditRecord],
    *,
    add: Sequence[Exemption],
    drop: Sequence[Exemption | UnreadableExemption],
) -> None:
    workspace = session.workspace

    async def send() -> list[KafkaError | None]:
        for exemption in add:  # first, so that no reader finds the topic between two exemptions
            workspace.exemptions.put(exemption)
        for old in drop:
            workspace.exemptions.drop(old)
        await workspace.store.flush()
        return [None] * len(intents)

    await session.perform(intents, send)
