"""Whether the daemon would undo a retention, and the exemption that keeps it from doing so."""

from collections.abc import Sequence
from dataclasses import dataclass

from elman.clock import now_ms
from elman.policy.decide import Reason, Setting, decide
from elman.policy.durations import MINUTE, format_duration
from elman.policy.exemptions import covering
from elman.policy.retention import Retention
from elman.sweep import notes
from elman.topics.change.before_after import Values, has_policy
from elman.topics.change.exempt import MAX_EXEMPTION_MS, MAX_REASON_LENGTH, Exempted, add_exemptions
from elman.topics.errors import Conflict, Invalid
from elman.workspace.workspace import Workspace

DEFAULT_REASON = "set outside the bounds on purpose"


@dataclass(frozen=True, slots=True)
class ExemptionRequest:
    """An admin's wish to exempt the topics that a change takes out of bounds."""

    for_ms: int
    reason: str = DEFAULT_REASON

    def __post_init__(self) -> None:
        if not 0 < self.for_ms <= MAX_EXEMPTION_MS:
            raise Invalid("an exemption lasts up to 366d; for good, add a rule or use exclude")
        if not self.reason.strip() or len(self.reason) > MAX_REASON_LENGTH:
            raise Invalid(f"an exemption needs a reason, of at most {MAX_REASON_LENGTH} characters")


@dataclass(frozen=True, slots=True)
class PolicyCheck:
    refusal: Conflict | None = None
    exempts: bool = False
    """The write must add an exemption first."""
    notes: tuple[str, ...] = ()


class PolicyChecker:
    """It goes by the exemptions as they were when it was made."""

    def __init__(self, workspace: Workspace, exemption_request: ExemptionRequest | None) -> None:
        self._policy = workspace.config.policy
        self._exemptions = workspace.exemptions.active(now_ms())
        self._topic_states = workspace.topic_states
        self._exemption_request = exemption_request

    def standing(
        self, topic: str, after: Values, *, inherited: bool = False, moved: bool = True
    ) -> PolicyCheck:
        """Unless the change has `moved` the retention, being out of bounds is not its doing."""
        rule, value = self._policy.rule_for(topic), after.get("retention.ms")
        if rule is None or not has_policy(after, "delete"):
            return PolicyCheck()
        if not isinstance(value, str):
            return PolicyCheck(notes=(f"If the broker's default is outside {rule.bounds}, it is corrected.",))
        retention = Retention.from_kafka(value)
        reset_to = self._policy.reset_target(self._topic_states.get(topic).last_good)
        decision = decide(Setting(retention, inherited), rule.bounds, young=True, reset_to=reset_to)
        if decision.reason is Reason.NEW_TOPIC and moved:
            note = f"If it has never expired a record, a sweep takes it for new and sets {decision.target}."
            return PolicyCheck(notes=(note,))
        if retention in rule.bounds:
            return PolicyCheck()
        exemption, exemption_request = covering(self._exemptions, topic), self._exemption_request
        # The minute keeps a command that is run twice from renewing its own exemption.
        if exemption and (
            exemption_request is None
            or exemption.expires_at_ms > now_ms() + exemption_request.for_ms - MINUTE
        ):
            return PolicyCheck(notes=(notes.exempt(exemption),))
        if exemption_request:
            length = format_duration(exemption_request.for_ms)
            note = f"Exempt for {length}; after that it is corrected as drift."
            return PolicyCheck(exempts=True, notes=(note,))
        outside = (
            f"a retention of {retention}{' (inherited)' * inherited} is outside the bounds of rule "
            f"{rule.name} ({rule.bounds}), so the daemon would set {decision.target}"
        )
        if not moved:
            return PolicyCheck(notes=(f"As it stands, {outside}.",))
        return PolicyCheck(Conflict(f"{topic}: {outside}. To keep it for a while, add --exempt-for 48h"))


async def grant(
    workspace: Workspace,
    topics: Sequence[str],
    exemption_request: ExemptionRequest | None,
    principal: str | None,
) -> Exempted:
    """Call it before the write, so that no sweep finds the topics out of bounds and not yet exempt."""
    if topics and exemption_request:
        return await add_exemptions(
            workspace, topics, exemption_request.for_ms, exemption_request.reason, principal=principal
        )
    return Exempted()
