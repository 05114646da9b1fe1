"""Adding and removing exemptions, on their own or as part of a change. Each gets an audit line."""

import uuid
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass, replace

from elman.audit.record import AuditRecord
from elman.clock import format_time, now_ms
from elman.cluster.errors import KafkaError, restated
from elman.policy.actions import Action
from elman.policy.durations import DAY
from elman.policy.exemptions import PATTERN, Exemption, UnreadableExemption
from elman.sweep.report import Report
from elman.sweep.request import SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.topics.errors import Conflict, Invalid, NoSuchExemption
from elman.workspace.workspace import Workspace
from elman.workspace.write import WriteSession, writing

MAX_EXEMPTION_MS = 366 * DAY
MAX_REASON_LENGTH = 1000
DEFAULT_REASON = "set outside the bounds on purpose"

_ID_LENGTH = 12


@dataclass(frozen=True, slots=True)
class ExemptionRequest:
    """An admin's request to exempt the topics that a change takes out of bounds."""

    for_ms: int
    reason: str = DEFAULT_REASON

    def __post_init__(self) -> None:
        _check_length_and_reason(self.for_ms, self.reason)


@dataclass(frozen=True, slots=True)
class Exempted:
    added: tuple[Exemption, ...] = ()
    replaced: tuple[Exemption, ...] = ()
    shortened: tuple[Exemption, ...] = ()
    """Those of `replaced` that would have lasted longer."""


class WouldShorten(Conflict):
    """A new exemption would replace longer ones, and nobody has agreed to that."""

    def __init__(self, longer: Sequence[Exemption]) -> None:
        super().__init__(f"this would shorten {' and '.join(map(format_exemption, longer))}")
        self.longer = longer


def format_exemption(exemption: Exemption) -> str:
    name = f"exemption {exemption.id} of {exemption.pattern}"
    until = format_time(exemption.expires_at_ms)
    return f"{name}, by {exemption.principal} until {until} ({exemption.reason})"


async def add_exemptions(
    workspace: Workspace,
    patterns: Sequence[str],
    for_ms: int,
    reason: str,
    *,
    principal: str | None = None,
    may_shorten: Collection[str] | None = None,
) -> Exempted:
    """Add one exemption for each pattern, in place of any other with the same pattern.

    If `may_shorten` is given, a longer exemption is replaced only if its id is listed there. Otherwise this
    raises WouldShorten. Afterwards `SharedStore.shared` tells whether other nodes can see the change.
    """
    for pattern in patterns:
        if not PATTERN.fullmatch(pattern):
            raise Invalid(f"{pattern!r} can match no topic; give one name or glob, such as 'events.acme.*'")
    _check_length_and_reason(for_ms, reason)
    principal = principal or workspace.principal
    now = now_ms()
    until = now + for_ms
    added = tuple(
        Exemption(uuid.uuid4().hex[:_ID_LENGTH], pattern, reason, principal, now, until)
        for pattern in patterns
    )
    async with writing(workspace) as session:
        replaced = _with_pattern(workspace.exemptions.active(now), patterns)
        shortened = tuple(old for old in replaced if old.expires_at_ms > until)
        if may_shorten is not None and any(old.id not in may_shorten for old in shortened):
            raise WouldShorten(shortened)
        intents = [_add_intent(workspace, new, _with_pattern(replaced, [new.pattern])) for new in added]
        await _store(session, intents, add=added, drop=replaced)
    return Exempted(added, replaced, shortened)


def find_exemptions(
    workspace: Workspace, patterns_or_ids: Collection[str]
) -> tuple[list[Exemption], list[UnreadableExemption]]:
    """Raises NoSuchExemption unless each is in force. One that cannot be parsed is found only by its id."""
    wanted = set(patterns_or_ids)
    active = [one for one in workspace.exemptions.active(now_ms()) if wanted & {one.pattern, one.id}]
    unreadable = [entry for entry in workspace.exemptions.unreadable() if entry.id in wanted]
    found = {name for one in active for name in (one.pattern, one.id)} | {entry.id for entry in unreadable}
    if missing := [name for name in patterns_or_ids if name not in found]:
        raise workspace.store.error or NoSuchExemption(missing[0])
    return active, unreadable


async def plan_without(workspace: Workspace, ids: Collection[str]) -> Report:
    """A plan of the topics that these exemptions cover, as if they had ended. There must be at least one."""
    known = workspace.exemptions.known(now_ms())
    patterns = [one.pattern for one in known.active if one.id in ids]
    patterns += [one.pattern for one in known.unreadable if one.id in ids]
    return await Sweeper(workspace).sweep(SweepRequest(tuple(patterns), ended_exemptions=frozenset(ids)))


async def remove_exemption(
    workspace: Workspace, *patterns_or_ids: str, principal: str | None = None
) -> list[Exemption]:
    """Remove all of these exemptions or none, and return those of them that this elman can parse."""
    async with writing(workspace) as session:
        removed, unreadable = find_exemptions(workspace, patterns_or_ids)
        intents = [_remove_intent(workspace, old, principal, f"It was for: {old.reason}") for old in removed]
        for entry in unreadable:
            note = f"Exemption {entry.id} was of a version or shape that this elman does not know."
            intents.append(
                workspace.record(Action.EXEMPT_REMOVE, principal=principal, topic=entry.pattern, note=note)
            )
        await _store(session, intents, add=[], drop=[*removed, *unreadable])
    return removed


async def grant(
    session: WriteSession, topics: Sequence[str], request: ExemptionRequest | None, principal: str | None
) -> Exempted:
    """Exempt topics before their change is written, so that no sweep finds them out of bounds first."""
    if not topics or request is None:
        return Exempted()
    workspace = session.workspace
    return await add_exemptions(workspace, topics, request.for_ms, request.reason, principal=principal)


async def take_back(
    session: WriteSession, exempted: Exempted, topics: Container[str], principal: str | None
) -> None:
    """Remove the new exemptions of topics whose change failed, and restore those that they replaced."""
    dropped = _with_pattern(exempted.added, topics)
    restored = _with_pattern(exempted.replaced, topics)
    intents = []
    for exemption in dropped:
        note, after = "The change that it was for failed.", {}
        for old in _with_pattern(restored, [exemption.pattern]):
            after = {"until": format_time(old.expires_at_ms)}
            note += f" In force again: {format_exemption(old)}."
        intents.append(replace(_remove_intent(session.workspace, exemption, principal, note), after=after))
    if intents:
        await _store(session, intents, add=restored, drop=dropped)


def exemption_stays(error: KafkaError) -> KafkaError:
    """Say in the error of an unanswered change that its exemption is kept.

    The change may have landed. Without the exemption a sweep would undo it, which might expire records.
    """
    message = f"{str(error).removesuffix('.')}. The change may have been made, so its exemption stays"
    return restated(error, message)


def _check_length_and_reason(for_ms: int, reason: str) -> None:
    if not 0 < for_ms <= MAX_EXEMPTION_MS:
        raise Invalid("an exemption lasts up to 366d; for good, add a rule or use exclude")
    if not reason.strip() or len(reason) > MAX_REASON_LENGTH:
        raise Invalid(f"an exemption needs a reason, of at most {MAX_REASON_LENGTH} characters")


def _with_pattern(exemptions: Sequence[Exemption], patterns: Container[str]) -> tuple[Exemption, ...]:
    return tuple(exemption for exemption in exemptions if exemption.pattern in patterns)


def _add_intent(workspace: Workspace, new: Exemption, replaced: Sequence[Exemption]) -> AuditRecord:
    names = " and ".join(map(format_exemption, replaced))
    return workspace.record(
        Action.EXEMPT_ADD,
        principal=new.principal,
        topic=new.pattern,
        before={"until": format_time(replaced[0].expires_at_ms)} if replaced else {},
        after={"until": format_time(new.expires_at_ms)},
        note=f"{new.reason.removesuffix('.')}. It replaces {names}." if replaced else new.reason,
    )


def _remove_intent(workspace: Workspace, old: Exemption, principal: str | None, note: str) -> AuditRecord:
    before = {"until": format_time(old.expires_at_ms)}
    return workspace.record(
        Action.EXEMPT_REMOVE, principal=principal, topic=old.pattern, before=before, note=note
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
        # Adding comes first, so that no node finds a topic with neither the old exemption nor the new.
        for exemption in add:
            workspace.exemptions.put(exemption)
        for old in drop:
            workspace.exemptions.drop(old)
        await workspace.store.flush()
        return [None] * len(intents)

    await session.perform(intents, send)
