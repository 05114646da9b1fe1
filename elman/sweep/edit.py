"""What an edit of the configuration changes: two plans of the same topics, one under each configuration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from elman.clock import now_ms
from elman.cluster.model import Listing
from elman.config.model import DEFAULT, Config
from elman.policy.decide import State
from elman.policy.exemptions import covering
from elman.policy.retention import Retention
from elman.policy.rules import Selection
from elman.sweep.matches import find_mismatches
from elman.sweep.report import TopicResult
from elman.sweep.request import SweepRequest
from elman.sweep.sweeper import Sweeper
from elman.text import some_of
from elman.workspace.workspace import Workspace


class Expires(StrEnum):
    """Whether the edit asks for records to expire that the old configuration would keep."""

    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class TopicEdit:
    topic: str
    before: TopicResult | None
    """It is None where that configuration does not manage the topic."""
    after: TopicResult | None
    goes_live: bool = False
    """The edit ends a dry run, in which nothing that `before` plans was done."""

    @property
    def drops_a_lengthening(self) -> bool:
        before, after = self.before, self.after
        if self.goes_live or not (before and before.target) or before.shortens:
            return False
        return after is None or after.target is None

    @property
    def expires(self) -> Expires:
        """A cut counts although the guard holds it, since it waits only for consent."""
        before, after = None if self.goes_live else self.before, self.after
        if after is None:
            return Expires.NO
        if after.state is State.FAILED:
            return Expires.UNKNOWN
        if not (after.shortens and after.target):
            return Expires.NO
        was_cut = before if before and before.shortens and before.state is not State.FAILED else None
        is_released = was_cut and was_cut.hold and not after.hold
        if was_cut and not is_released and was_cut.target and was_cut.target <= after.target:
            return Expires.NO
        if after.impact is None:
            return Expires.UNKNOWN
        lost_anyway = was_cut.impact.at_stake if was_cut and was_cut.impact and not is_released else 0
        return Expires.YES if after.impact.lossy and after.impact.at_stake > lost_anyway else Expires.NO

    def to_json(self) -> dict[str, Any]:
        before, after = (result.to_json() if result else None for result in (self.before, self.after))
        return {"topic": self.topic, "before": before, "after": after, "expires": self.expires}


@dataclass(frozen=True, slots=True)
class EditReport:
    listing: Listing
    items: Sequence[TopicEdit]
    """The topics whose rule, target or hold differs, and those that may differ but could not be read."""
    other_bounds: int
    """How many further topics get other bounds, and keep their retention."""
    warnings: tuple[str, ...]

    def count(self, expires: Expires) -> int:
        return sum(item.expires is expires for item in self.items)

    def to_json(self) -> dict[str, Any]:
        summary = {
            "changed": len(self.items),
            "expiring": self.count(Expires.YES),
            "unknown": self.count(Expires.UNKNOWN),
            "otherBounds": self.other_bounds,
        }
        items = [item.to_json() for item in self.items]
        return {"items": items, "summary": summary, "warnings": list(self.warnings)}


async def plan_edit(workspace: Workspace, old: Config, request: SweepRequest) -> EditReport:
    """Of `old`, only what decides is used. The cluster, the group and the state are the workspace's.

    Exemptions are disregarded, since they only put off what the edit does.
    """
    new = workspace.config
    goes_live = old.elman.dry_run and not new.elman.dry_run
    listing, selection = await workspace.list_topics(), Selection(request.topics, request.tenants)
    warnings = [*_on_comparison(old, new, goes_live=goes_live)]
    warnings += map(str, find_mismatches(new, listing.topics))
    old = replace(new, policy=old.policy, guard=old.guard, extend=old.extend, shrink=old.shrink)
    is_general = goes_live or _general(old) != _general(new)
    topics = []
    for topic in filter(selection.__contains__, listing.topics):
        was, now = old.policy.rule_for(topic), new.policy.rule_for(topic)
        if was != now or (now and is_general):
            topics.append(topic)
    if not topics:
        return EditReport(listing, (), 0, tuple(warnings))
    await workspace.connect()
    exemptions = workspace.exemptions.active(now_ms())
    request = replace(request, topics=tuple(topics), ended_exemptions=frozenset(one.id for one in exemptions))
    before = await Sweeper(Workspace(workspace.admin, old, principal=workspace.principal)).sweep(request)
    after = await Sweeper(workspace).sweep(request)
    edits = [TopicEdit(one, before.results.get(one), after.results.get(one), goes_live) for one in topics]
    # A topic that has been deleted meanwhile is missing from a plan that would manage it.
    edits = [edit for edit in edits if edit.after or (edit.before and not new.policy.rule_for(edit.topic))]
    items = [edit for edit in edits if _differs(edit)]
    rest = (edit for edit in edits if not _differs(edit))
    other_bounds = sum(
        1 for edit in rest if edit.before and edit.after and edit.before.rule.bounds != edit.after.rule.bounds
    )
    if exempt := [item.topic for item in items if covering(exemptions, item.topic)]:
        warnings.append(f"What is shown of {some_of(exempt)} happens only once an exemption has ended.")
    return EditReport(listing, items, other_bounds, (*after.warnings, *warnings))


def _on_comparison(old: Config, new: Config, *, goes_live: bool) -> Iterator[str]:
    """Where two plans of one cluster say less, or more, than a reader would think."""
    brokers = old.connection.bootstrap_servers
    is_named = old.origin("kafka", "bootstrap_servers") != DEFAULT
    if is_named and set(brokers).isdisjoint(new.connection.bootstrap_servers):
        yield (
            f"The old config names other brokers ({some_of(list(brokers))}), but both were planned on the "
            "new one's. If that is another cluster, plan without --against."
        )
    if goes_live:
        yield "The edit ends a dry run, so every correction that is due counts as its own."
    elif old.policy_hash == new.policy_hash:
        shared = {file.resolve() for file in old.files} & {file.resolve() for file in new.files}
        both_read = f" Both read {some_of(sorted(map(str, shared)))}." if shared else ""
        yield f"The two configs have the same policy.{both_read}"


def _general(config: Config) -> object:
    """What decides for every topic, whatever its rule."""
    return config.policy.reset_to, config.guard, config.extend, config.shrink


def _differs(edit: TopicEdit) -> bool:
    if edit.goes_live and edit.after and (edit.after.target or edit.after.segment):
        return True
    return edit.expires is not Expires.NO or _outcome(edit.before) != _outcome(edit.after)


def _outcome(result: TopicResult | None) -> tuple[str, Retention | None, object, bool] | None:
    if result is None:
        return None
    return result.rule.name, result.target, result.segment, result.hold is not None
