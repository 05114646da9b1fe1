"""Whether the daemon would undo a retention, and the exemption that keeps it from doing so."""

from collections.abc import Sequence
from dataclasses import dataclass

from elman.audit.clock import now_ms
from elman.policy.decide import Reason, Setting, decide
from elman.policy.durations import MINUTE, format_duration
from elman.policy.exemptions import covering
from elman.policy.retention import Retention
from elman.sweep import notes
from elman.sweep.workspace import Workspace
from elman.topics.exempt import LONGEST_MS, LONGEST_REASON, Exempted, add_exemptions
from elman.topics.refusal import Conflict, Invalid
from elman.topics.sides import Values, has_policy


@dataclass(frozen=True, slots=True)
class Leave:
    """An admin's wish to exempt the topics that a change takes out of bounds."""

    for_ms: int
    reason: str = "set outside the bounds on purpose"

    def __post_init__(self) -> None:
        if not 0 < self.for_ms <= LONGEST_MS:
            raise Invalid("an exemption lasts up to 366d; for good, add a rule or use exclude")
        if not self.reason.strip() or len(self.reason) > LONGEST_REASON:
            raise Invalid(f"an exemption needs a reason, of at most {LONGEST_REASON} characters")


@dataclass(frozen=True, slots=True)
class Standing:
    refusal: Conflict | None = None
    exempts: bool = False
    """The write must add an exemption first."""
    notes: tuple[str, ...] = ()


class PolicyCheck:
    """It goes by the exemptions as they were when it was made."""

    def __init__(self, workspace: Workspace, leave: Leave | None) -> None:
        self._policy = workspace.config.policy
        self._exemptions = workspace.exemptions.active(now_ms())
        self._memory = workspace.memory
        self._leave = leave

    def standing(self, topic: str, after: Values, *, inherited: bool = False, moved: bool = True) -> Standing:
        """Unless the change has `moved` the retention, being out of bounds is not its doing."""
        rule, value = self._policy.rule_for(topic), after.get("retention.ms")
        if rule is None or not has_policy(after, "delete"):
            return Standing()
        if not isinstance(value, str):
            return Standing(notes=(f"If the broker's default is outside {rule.bounds}, it is corrected.",))
        retention = Retention.from_kafka(value)
        reset_to = self._policy.reset_target(self._memory.get(topic).last_good)
        decision = decide(Setting(retention, inherited), rule.bounds, young=True, reset_to=reset_to)
        if decision.reason is Reason.NEW_TOPIC and moved:
            note = f"If it has never expired a record, a sweep takes it for new and sets {decision.target}."
            return Standing(notes=(note,))
        if retention in rule.bounds:
            return Standing()
        exemption, leave = covering(self._exemptions, topic), self._leave
        # The minute keeps a command that is run twice from renewing its own exemption.
        if exemption and (leave is None or exemption.expires_at_ms > now_ms() + leave.for_ms - MINUTE):
            return Standing(notes=(notes.exempt(exemption),))
        if leave:
            note = f"Exempt for {format_duration(leave.for_ms)}; after that it is corrected as drift."
            return Standing(exempts=True, notes=(note,))
        outside = (
            f"a retention of {retention}{' (inherited)' * inherited} is outside the bounds of rule "
            f"{rule.name} ({rule.bounds}), so the daemon would set {decision.target}"
        )
        if not moved:
            return Standing(notes=(f"As it stands, {outside}.",))
        return Standing(Conflict(f"{topic}: {outside}. To keep it for a while, add --exempt-for 48h"))


async def grant(
    workspace: Workspace, topics: Sequence[str], leave: Leave | None, principal: str | None
) -> Exempted:
    """Call it before the write, so that no sweep finds the topics out of bounds and not yet exempt."""
    if topics and leave:
        return await add_exemptions(workspace, topics, leave.for_ms, leave.reason, principal=principal)
    return Exempted()
