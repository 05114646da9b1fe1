"""Measuring what a change would lose, as `policy.loss` asks for it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from elman.audit.clock import now_ms
from elman.audit.text import some_of
from elman.fleet.readers import Readership
from elman.policy.guard import Impact
from elman.policy.loss import Cause, Loss, causes, loss, loss_needs
from elman.policy.measured import Measured, Needs, retention_impact
from elman.policy.unknown import Unknown
from elman.sweep.measure import measure
from elman.sweep.workspace import Workspace
from elman.topics.sides import Sides, retention_config


@dataclass(frozen=True, slots=True)
class Toll:
    losses: tuple[Loss, ...] = ()
    cut: Impact | None = None
    """The impact of a shorter `retention.ms`, even where that expires nothing yet."""


async def measure_tolls(workspace: Workspace, changes: Mapping[str, Sides]) -> dict[str, Toll]:
    """A change that tightens nothing costs no request."""
    pairs = {
        topic: (retention_config(one.before), retention_config(one.after)) for topic, one in changes.items()
    }
    needs = {topic: one for topic, pair in pairs.items() if (one := loss_needs(*pair))}
    tolls = dict.fromkeys(changes, Toll())
    if not needs:
        return tolls
    tiered = {topic for topic, (before, _) in pairs.items() if before.tiered}
    measurements, readership = await measure_now(workspace, needs, tiered)
    for topic, measured in measurements.items():
        losses = tuple(with_unseen(one, readership) for one in loss(*pairs[topic], measured))
        cut = retention_impact(measured) if Cause.TIME in causes(*pairs[topic]) else None
        tolls[topic] = Toll(losses, cut if isinstance(cut, Impact) else None)
    return tolls


async def measure_now(
    workspace: Workspace, needs: Mapping[str, Needs], tiered: Collection[str]
) -> tuple[dict[str, Measured | Unknown], Readership]:
    guard = workspace.config.guard
    readership = await workspace.readers.survey(guard.ignore_groups, remember=False)
    measured = await measure(
        workspace.admin, needs, readership, tiered=tiered, unread_age_ms=guard.unread_age_ms, now_ms=now_ms()
    )
    return measured, readership


def with_unseen(one: Loss, readership: Readership) -> Loss:
    """The loss, with a word on the groups that elman could not see."""
    if one.impact is None or not (unseen := unseen_readers(readership)):
        return one
    return replace(one, doubt=Unknown(f"{one.doubt}; {unseen}" if one.doubt else unseen))


def unseen_readers(readership: Readership) -> str | None:
    if readership.error:
        return f"the consumer groups could not be read ({readership.error})"
    if not readership.blind_spots:
        return None
    named = f", such as {some_of(list(readership.denied), 5)}" if readership.denied else ""
    return f"some consumer groups may be hidden from elman{named}"
