"""Whether the daemon would undo a retention that someone is about to set."""

from dataclasses import dataclass, replace

from elman.clock import now_ms
from elman.policy.decide import Reason, Setting, decide
from elman.policy.durations import MINUTE, format_duration
from elman.policy.exemptions import Exemption, covering
from elman.policy.retention import Retention
from elman.policy.rules import Rule
from elman.sweep import notes
from elman.sweep.adjust.notes import on_ending_by_hand
from elman.topics.change.before_after import Values, may_delete
from elman.topics.change.exempt import ExemptionRequest
from elman.topics.errors import NeedsConsent, Remedy
from elman.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class PolicyCheck:
    refusal: NeedsConsent | None = None
    needs_exemption: bool = False
    """The requested exemption must be added before the change is written."""
    notes: tuple[str, ...] = ()


class PolicyChecker:
    """Checks one request's changes. It holds the policy and the exemptions as they were when it was built."""

    def __init__(self, workspace: Workspace, exemption_request: ExemptionRequest | None) -> None:
        self._policy = workspace.config.policy
        self._exemptions = workspace.exemptions.active(now_ms())
        self._topic_states = workspace.topic_states
        self._request = exemption_request

    def check(self, topic: str, after: Values, *, inherited: bool = False, moved: bool = True) -> PolicyCheck:
        """`after` is the topic's config after the change.

        `moved` says that the change alters the retention, or puts it in force. Only such a change is refused
        for a retention outside the bounds. Any other gets a note.
        """
        rule, value = self._policy.rule_for(topic), after.get("retention.ms")
        if rule is None or not may_delete(after):
            return PolicyCheck()
        retention = Retention.from_kafka(value) if isinstance(value, str) else None
        adjustment = self._topic_states.get(topic).adjustment
        if adjustment and retention and adjustment.is_shown_by(Setting(retention, inherited)):
            note = f"{retention} is an adjustment, and returns to {adjustment.baseline} by itself."
            return PolicyCheck(notes=(note,))
        check = self._against_bounds(topic, rule, retention, inherited=inherited, moved=moved)
        if adjustment and moved and not check.refusal:
            return replace(check, notes=(on_ending_by_hand(adjustment, retention), *check.notes))
        return check

    def _against_bounds(
        self, topic: str, rule: Rule, retention: Retention | None, *, inherited: bool, moved: bool
    ) -> PolicyCheck:
        """`retention` is None for a default that is not known."""
        if retention is None:
            return PolicyCheck(notes=(f"If the broker's default is outside {rule.bounds}, it is corrected.",))
        reset_to = self._policy.reset_target(self._topic_states.get(topic).last_good)
        decision = decide(Setting(retention, inherited), rule.bounds, young=True, reset_to=reset_to)
        if decision.reason is Reason.NEW_TOPIC and moved:
            note = f"If it has never expired a record, a sweep takes it for new and sets {decision.target}."
            return PolicyCheck(notes=(note,))
        if retention in rule.bounds:
            return PolicyCheck()
        exemption = covering(self._exemptions, topic)
        if exemption and self._lasts_long_enough(exemption):
            return PolicyCheck(notes=(notes.exempt(exemption),))
        if self._request:
            note = f"Exempt for {format_duration(self._request.for_ms)}; after that it is corrected as drift."
            return PolicyCheck(needs_exemption=True, notes=(note,))
        shown = f"{retention} (inherited)" if inherited else retention
        problem = (
            f"a retention of {shown} is outside the bounds of rule "
            f"{rule.name} ({rule.bounds}), so the daemon would set {decision.target}"
        )
        if not moved:
            return PolicyCheck(notes=(f"As it stands, {problem}.",))
        return PolicyCheck(NeedsConsent(topic, problem, Remedy.EXEMPT))

    def _lasts_long_enough(self, exemption: Exemption) -> bool:
        """A minute of slack keeps a command that is run twice from renewing its own exemption."""
        return self._request is None or exemption.expires_at_ms > now_ms() + self._request.for_ms - MINUTE
