"""Writing a previewed change of configs, in audited batches that the brokers can keep up with.

Each batch is previewed again under the state folder's lock, and written only where it is still as shown.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from elman.audit.record import AuditRecord, Outcome
from elman.cluster.errors import KafkaError
from elman.policy.actions import Action
from elman.policy.consent import covered_by
from elman.policy.loss import largest
from elman.shapes import impact_json
from elman.sweep.notes import NOT_VISIBLE_YET
from elman.tasks import batched
from elman.topics.change.configs.model import ConfigChange, ConfigChanges, ConfigPlan, Edit
from elman.topics.change.configs.preview import preview_changes
from elman.topics.change.exempt import exemption_stays, grant, take_back
from elman.topics.change.loss import losses_message
from elman.topics.errors import Conflict, NeedsConsent, NotAsShown, Remedy
from elman.topics.targets import writable
from elman.topics.values import without_secrets
from elman.workspace.workspace import Workspace
from elman.workspace.write import WRITE_BATCH, WriteResult, WriteSession, writing

Ask = Callable[[Sequence[ConfigChange]], bool]
"""A function that shows the losses of these changes to a person, and returns whether they are accepted."""


async def change_configs(
    workspace: Workspace,
    plan: ConfigPlan,
    *,
    accept_loss: bool = False,
    asked: bool = False,
    principal: str | None = None,
    progress: Callable[[str, int, int], None] = lambda step, done, total: None,
) -> ConfigChanges:
    """Make the planned changes.

    A topic is left as it is, with a Conflict as its error, if it is no longer as previewed or if its loss is
    not accepted. `accept_loss` covers only the losses of the preview. `asked` says that a person has read
    the record counts, so that a loss which has grown far beyond its count is not covered either.
    """
    await writable(workspace)
    results = {item.topic: item for item in plan.preview.items}
    due = [item for item in plan.preview.items if not item.error and (item.edits or item.exempted)]
    failure: KafkaError | None = None
    for number, batch in enumerate(batched(due, WRITE_BATCH)):
        progress("Changing", number * WRITE_BATCH, len(due))
        if not failure:
            try:
                async with writing(workspace) as session:
                    results |= await _change_batch(session, plan, batch, accept_loss, asked, principal)
                continue
            except KafkaError as error:
                # It is not raised, because the earlier batches were written and must be reported.
                failure = error
        results |= {item.topic: replace(item, error=failure, exempted=False) for item in batch}
    return ConfigChanges(tuple(results.values()), plan.preview.unmatched)


async def ask_again(workspace: Workspace, plan: ConfigPlan, done: ConfigChanges, ask: Ask) -> ConfigChanges:
    """Ask about the changes whose loss was no longer as shown, and make them if the new loss is accepted."""
    results = {item.topic: item for item in done.items}
    while True:
        left = [replace(item, error=None) for item in results.values() if isinstance(item.error, NotAsShown)]
        if not left or not ask(left):
            return replace(done, items=tuple(results.values()))
        new_plan = replace(plan, preview=ConfigChanges(tuple(left)))
        retried = await change_configs(workspace, new_plan, accept_loss=True, asked=True)
        results |= {item.topic: item for item in retried.items}


async def _change_batch(
    session: WriteSession,
    plan: ConfigPlan,
    shown: Sequence[ConfigChange],
    accept_loss: bool,
    asked: bool,
    principal: str | None,
) -> dict[str, ConfigChange]:
    workspace = session.workspace
    wanted = {item.topic: plan.wanted[item.topic] for item in shown}
    fresh = await preview_changes(workspace, wanted, plan.exemption_request)
    results = {item.topic: _confirmed(fresh[item.topic], item, accept_loss, asked) for item in shown}
    allowed = [item for item in results.values() if not item.error]
    to_exempt = [item.topic for item in allowed if item.exempted]
    granted = await grant(session, to_exempt, plan.exemption_request, principal)

    intents = {item.topic: _intent(workspace, item, principal) for item in allowed if item.edits}
    with_secrets = [item.topic for item in allowed if any(edit.sensitive for edit in item.edits)]
    written = await session.change_configs([intents[topic] for topic in intents if topic not in with_secrets])
    for topic in with_secrets:
        written[topic] = await _write_secrets(session, results[topic], intents[topic], wanted[topic])
    failed = {topic for topic, write in written.items() if write.error and not write.error.sent}
    await take_back(session, granted, failed, principal)

    for topic, write in written.items():
        item = results[topic]
        if write.record.outcome == Outcome.APPLIED and not write.read_back and topic not in with_secrets:
            item = replace(item, notes=(*item.notes, NOT_VISIBLE_YET))
        exempted = item.exempted and topic not in failed
        error = exemption_stays(write.error) if write.error and exempted else write.error
        results[topic] = replace(item, exempted=exempted, error=error, audit_id=write.record.id)
    return results


def _confirmed(fresh: ConfigChange, shown: ConfigChange, accept_loss: bool, asked: bool) -> ConfigChange:
    """The fresh preview, with a Conflict as its error unless the caller has agreed to all of it."""
    if fresh.error or not fresh.edits:
        return fresh
    topic, losses = fresh.topic, losses_message(fresh.losses)
    error: Conflict
    if not _are_as_shown(fresh.edits, shown.edits):
        edits = ", ".join(map(str, fresh.edits))
        kind = NotAsShown if fresh.losses and accept_loss else Conflict
        error = kind(f"{topic}: it was changed meanwhile, and this would now be {edits}. Try again")
    elif fresh.losses and not accept_loss:
        error = NeedsConsent(topic, losses, Remedy.ACCEPT_LOSS)
    elif not covered_by(fresh.losses, shown.losses, counted=asked):
        error = NotAsShown(f"{topic}: more would be lost than was shown: {losses}. Try again")
    else:
        return fresh
    return replace(fresh, exempted=False, error=error)


def _are_as_shown(fresh: Sequence[Edit], shown: Sequence[Edit]) -> bool:
    """A default that was shown as unknown is not compared. An earlier batch's reset may have revealed it."""
    unknown = {edit.key for edit in shown if edit.after is None}
    return [replace(edit, after=None) if edit.key in unknown else edit for edit in fresh] == list(shown)


def _intent(workspace: Workspace, item: ConfigChange, principal: str | None) -> AuditRecord:
    rule = workspace.config.policy.rule_for(item.topic)
    return workspace.record(
        Action.CONFIG_RESET if all(edit.reset for edit in item.edits) else Action.CONFIG_SET,
        principal=principal,
        topic=item.topic,
        rule=rule.name if rule else None,
        before={edit.key: edit.before for edit in item.edits},
        after={edit.key: None if edit.reset else edit.after for edit in item.edits},
        inherited_keys=tuple(edit.key for edit in item.edits if edit.was_inherited),
        impact=impact_json(largest(item.losses)),
        note=f"Accepted: {losses_message(item.losses)}" if item.losses else None,
    )


async def _write_secrets(
    session: WriteSession, item: ConfigChange, intent: AuditRecord, wanted: Mapping[str, str | None]
) -> WriteResult:
    """The journal must not hold a secret, so this change is neither sent from its intent nor read back."""
    values = {edit.key: wanted[edit.key] for edit in item.edits}
    secrets = [wanted[edit.key] for edit in item.edits if edit.sensitive]

    async def send() -> list[KafkaError | None]:
        errors = await session.workspace.admin.alter_configs({item.topic: values})
        return [without_secrets(errors[item.topic], secrets)]

    return (await session.perform([intent], send))[0]
