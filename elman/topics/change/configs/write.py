"""Making a previewed change of configs, audited, in batches that the brokers keep up with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from elman.audit.record import Action, AuditRecord, Outcome
from elman.cluster.errors import KafkaError
from elman.policy.consent import covered_by
from elman.policy.loss import largest
from elman.shapes import impact_json
from elman.sweep.notes import NOT_VISIBLE_YET
from elman.tasks import batched
from elman.topics.change.configs.model import ConfigChange, ConfigChanges, ConfigPlan, Edit, scrubbed
from elman.topics.change.configs.preview import preview_changes
from elman.topics.change.exempt import exemption_stays, take_back
from elman.topics.change.loss import losses_message
from elman.topics.change.policy_check import grant
from elman.topics.errors import Conflict, NotAsShown
from elman.topics.targets import writable
from elman.workspace import write
from elman.workspace.workspace import Workspace
from elman.workspace.write import WRITE_BATCH, WriteSession, writing

Ask = Callable[[Sequence[ConfigChange]], bool]
"""Shows the losses of these changes, and says whether they are accepted."""


async def change_configs(
    workspace: Workspace,
    plan: ConfigPlan,
    *,
    accept_loss: bool = False,
    asked: bool = False,
    principal: str | None = None,
    progress: Callable[[str, int, int], None] = lambda step, done, total: None,
) -> ConfigChanges:
    """A topic is left, with a Conflict as its error, if it is no longer as previewed or its loss is not
    accepted. Consent covers the losses of the preview and no others; if a person was `asked`, also no leap
    in their size."""
    await writable(workspace)
    results = {item.topic: item for item in plan.preview.items}
    due = [item for item in plan.preview.items if not item.error and (item.edits or item.exempted)]
    stalled: KafkaError | None = None
    for number, batch in enumerate(batched(due, WRITE_BATCH)):
        progress("Changing", number * WRITE_BATCH, len(due))
        if not stalled:
            try:
                results |= await _change_batch(workspace, plan, batch, accept_loss, asked, principal)
                continue
            except KafkaError as error:  # the earlier batches were made, and must be reported
                stalled = error
        results |= {item.topic: replace(item, error=stalled, exempted=False) for item in batch}
    return ConfigChanges(tuple(results.values()), plan.preview.unmatched)


async def ask_again(workspace: Workspace, plan: ConfigPlan, done: ConfigChanges, ask: Ask) -> ConfigChanges:
    """Make the changes that were left because their loss had changed, as long as the new one is accepted."""
    results = {item.topic: item for item in done.items}
    while left := [
        replace(item, error=None) for item in results.values() if isinstance(item.error, NotAsShown)
    ]:
        if not ask(left):
            break
        again = replace(plan, preview=ConfigChanges(tuple(left)))
        results |= {
            item.topic: item
            for item in (await change_configs(workspace, again, accept_loss=True, asked=True)).items
        }
    return replace(done, items=tuple(results.values()))


async def _change_batch(
    workspace: Workspace,
    plan: ConfigPlan,
    shown: Sequence[ConfigChange],
    accept_loss: bool,
    asked: bool,
    principal: str | None,
) -> dict[str, ConfigChange]:
    async with writing(workspace) as session:
        fresh = await preview_changes(
            workspace, {i.topic: plan.wanted[i.topic] for i in shown}, plan.exemption_request
        )
        results = {item.topic: _confirmed(fresh[item.topic], item, accept_loss, asked) for item in shown}
        going = [item for item in results.values() if not item.error]
        granted = await grant(
            workspace, [item.topic for item in going if item.exempted], plan.exemption_request, principal
        )
        intents = {item.topic: _intent(workspace, item, principal) for item in going if item.edits}
        secret = [item for item in going if any(edit.sensitive for edit in item.edits)]
        hidden = [intents.pop(item.topic) for item in secret]
        written = await session.change_configs(list(intents.values()))
        for item, intent in zip(secret, hidden, strict=True):
            written[item.topic] = await _write_secretly(session, item, intent, plan.wanted[item.topic])
        failed = {topic for topic, one in written.items() if one.error and not one.error.sent}
        await take_back(session, granted, failed, principal)
    for topic, one in written.items():
        late = topic in intents and one.record.outcome == Outcome.APPLIED and not one.read_back
        notes = results[topic].notes + (NOT_VISIBLE_YET,) * late
        exempts = results[topic].exempted and topic not in failed
        error = exemption_stays(one.error) if one.error and exempts else one.error
        results[topic] = replace(
            results[topic], exempted=exempts, error=error, audit_id=one.record.id, notes=notes
        )
    return results


def _confirmed(now: ConfigChange, shown: ConfigChange, accept_loss: bool, asked: bool) -> ConfigChange:
    if now.error or not now.edits:
        return now
    losses = losses_message(now.losses)
    if not _are_as_shown(now.edits, shown.edits):
        why = f"it was changed meanwhile, and this would now be {', '.join(map(str, now.edits))}. Try again"
    elif now.losses and not accept_loss:
        why = f"{losses}. Accept the loss to go ahead"
    elif not covered_by(now.losses, shown.losses, counted=asked):
        why = f"more would be lost than was shown: {losses}. Try again"
    else:
        return now
    refusal = NotAsShown if now.losses and accept_loss else Conflict
    return replace(now, exempted=False, error=refusal(f"{now.topic}: {why}"))


def _are_as_shown(now: Sequence[Edit], shown: Sequence[Edit]) -> bool:
    """A default that was shown as unknown may be known by now, if an earlier batch has come to inherit it."""
    unknown = {edit.key for edit in shown if edit.after is None}
    return [replace(edit, after=None) if edit.key in unknown else edit for edit in now] == list(shown)


def _intent(workspace: Workspace, item: ConfigChange, principal: str | None) -> AuditRecord:
    rule = workspace.config.policy.rule_for(item.topic)
    return workspace.record(
        Action.CONFIG_RESET if all(edit.reset for edit in item.edits) else Action.CONFIG_SET,
        principal=principal,
        topic=item.topic,
        rule=rule and rule.name,
        before={edit.key: edit.before for edit in item.edits},
        after={edit.key: None if edit.reset else edit.after for edit in item.edits},
        inherited_keys=tuple(edit.key for edit in item.edits if edit.was_inherited),
        impact=impact_json(largest(item.losses)),
        note=f"Accepted: {losses_message(item.losses)}" if item.losses else None,
    )


async def _write_secretly(
    session: WriteSession, item: ConfigChange, intent: AuditRecord, wanted: Mapping[str, str | None]
) -> write.WriteResult:
    """The journal must not hold the value, so it cannot be sent from the intent, nor read back."""

    async def send() -> list[KafkaError | None]:
        errors = await session.workspace.admin.alter_configs(
            {item.topic: {e.key: wanted[e.key] for e in item.edits}}
        )
        return [scrubbed(errors[item.topic], [wanted[e.key] for e in item.edits if e.sensitive])]

    return (await session.perform([intent], send))[0]
