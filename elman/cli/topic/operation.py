"""What the commands that change topics share: options, consent, the deadline, and reporting results."""

import asyncio
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Protocol, TypeVar

import click

from elman.cli import output
from elman.cli.completion import complete_topic
from elman.cli.connect import exit_if_unshared, run_reading, run_writing
from elman.cli.options import duration
from elman.cli.output import CHANGED_MEANWHILE, GO_AHEAD, Exit, confirm, has_terminal
from elman.cluster.errors import KafkaError
from elman.policy.durations import format_duration, is_bare
from elman.policy.loss import Loss, largest
from elman.sweep.notes import format_total
from elman.text import some_of
from elman.topics.change.configs.model import ConfigChange
from elman.topics.change.exempt import DEFAULT_REASON, ExemptionRequest
from elman.topics.change.loss import loss_message
from elman.topics.errors import Invalid
from elman.topics.values import checked_key
from elman.workspace.workspace import Workspace

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., object])

_GRACE_S = 0.5
"""How long a command may take to ship its audit lines after its deadline."""

topic_argument = click.argument("topic", shell_complete=complete_topic)
topics_argument = click.argument(
    "topics", metavar="TOPIC...", nargs=-1, required=True, shell_complete=complete_topic
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
deadline_option = click.option(
    "--deadline",
    type=duration,
    metavar="DURATION",
    help="Give up after this, connecting and retries included.",
)


def consent_options(command: F) -> F:
    """Add `--yes` and `--dry-run`."""
    yes = click.option("-y", "--yes", is_flag=True, help="Accept the loss of records without asking.")
    return yes(dry_run_option(command))


def exempt_options(command: F) -> F:
    """Add `--exempt-for` and `--reason`."""
    command = click.option("--reason", help="Why, for the exemption.")(command)
    help_text = "Allow a retention outside the bounds, for this long."
    return click.option("--exempt-for", type=_exempt_length, metavar="DURATION", help=help_text)(command)


def config_pairs(pairs: Sequence[str]) -> dict[str, str]:
    """The values of `--config KEY=VALUE`, by key."""
    values: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter("write KEY=VALUE, as in retention.ms=1d", param_hint="--config")
        if values.setdefault(checked_key(key.strip()), value) != value:
            raise click.BadParameter(f"{key.strip()} is given twice", param_hint="--config")
    return values


def exemption_request_of(exempt_for: int | None, reason: str | None) -> ExemptionRequest | None:
    if exempt_for is not None:
        return ExemptionRequest(exempt_for, DEFAULT_REASON if reason is None else reason)
    if reason is not None:
        raise click.UsageError("--reason is the reason for an exemption; add --exempt-for 48h")
    return None


class Operation:
    """Runs one command's work within its deadline, and asks for consent to losses.

    It holds two timers. The first cancels the work at the deadline, and the second cancels the shipping of
    audit lines a little later. They are started by `run`, and are paused while a question is open.
    """

    def __init__(self, deadline_ms: int | None = None, *, writes: bool = True) -> None:
        self._deadline_ms = deadline_ms
        self._writes = writes
        self._timers: list[asyncio.TimerHandle] = []

    def run(self, work: Callable[[Workspace], Awaitable[T]]) -> T:
        results: list[T] = []

        async def timed(workspace: Workspace) -> None:
            if self._deadline_ms:
                self._start_timers(self._deadline_ms / 1000)
            results.append(await work(workspace))

        try:
            (run_writing if self._writes else run_reading)(timed)
        except asyncio.CancelledError:
            # If there is a result, the work was done and only the shipping of audit lines was cut short.
            if not results:
                message = f"gave up after --deadline {format_duration(self._deadline_ms or 0)}"
                if self._writes:
                    message += ". A change may have been made, or may still; see `elman audit list`"
                raise KafkaError("DEADLINE_EXCEEDED", f"DEADLINE_EXCEEDED: {message}") from None
        return results[0]

    def consent(self, losses: Mapping[str, Sequence[Loss]], *, yes: bool) -> None:
        """Show each topic's losses. Returns only if there are none, they are accepted, or it is a dry run."""
        _show_losses(losses)
        if not any(losses.values()) or yes or not self._writes:
            return
        if not has_terminal():
            raise Invalid(
                "lost records cannot be brought back, and there is no terminal to ask on; add --yes"
            )
        self._confirm(abort=True)

    def consent_again(self, changes: Sequence[ConfigChange]) -> bool:
        """Ask about changes whose loss is no longer as shown.

        A refusal does not abort the command, because other changes may have been made and must be reported.
        """
        output.say(CHANGED_MEANWHILE)
        for change in changes:
            output.say(f"{change.topic}: {', '.join(map(str, change.edits))}")
        return self.consent_to_more({change.topic: change.losses for change in changes})

    def consent_to_more(self, losses: Mapping[str, Sequence[Loss]]) -> bool:
        """Show the losses and ask, without ending the command on a refusal."""
        _show_losses(losses)
        return self._confirm(abort=False)

    def _confirm(self, *, abort: bool) -> bool:
        left_s = self._timers[0].when() - asyncio.get_running_loop().time() if self._timers else None
        for timer in self._timers:
            timer.cancel()
        accepted = confirm(GO_AHEAD, abort=abort)
        if left_s is not None:
            self._start_timers(left_s)
        return accepted

    def _start_timers(self, seconds: float) -> None:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task
        self._timers = [loop.call_later(seconds + extra, task.cancel) for extra in (0, _GRACE_S)]


class TopicOutcome(Protocol):
    @property
    def topic(self) -> str: ...

    @property
    def notes(self) -> tuple[str, ...]: ...

    @property
    def error(self) -> Exception | None: ...


def warn_of_notes(items: Iterable[TopicOutcome]) -> None:
    """Print each distinct note with its topics, unless that has been done before the question."""
    notes: dict[str, list[str]] = defaultdict(list)
    for item in items:
        for note in () if item.error else item.notes:
            notes[note].append(item.topic)
    output.warn_once(f"{some_of(topics)}: {note}" for note, topics in notes.items())


def conclude(
    items: Sequence[TopicOutcome], unmatched: Sequence[str] = (), other_errors: Sequence[str] = ()
) -> None:
    """Print the notes, and then each error. Exits with 1 if there was an error."""
    warn_of_notes(items)
    errors = [f"no topic matches {pattern}" for pattern in unmatched]
    for item in items:
        if isinstance(item.error, KafkaError) and item.error.topic != item.topic:
            errors.append(f"{item.topic}: {item.error}")
        elif item.error:
            errors.append(str(item.error))
    fail_on([*errors, *other_errors])
    exit_if_unshared()


def fail_on(errors: Sequence[object]) -> None:
    for error in errors:
        output.error(str(error))
    if errors:
        sys.exit(Exit.FAILED)


def _exempt_length(text: str) -> int:
    """A click type. A bare number is milliseconds, which a script may intend but a person hardly does."""
    length_ms = duration(text)
    if is_bare(text):
        message = f"{text} is milliseconds, so {format_duration(length_ms)}; add a unit, as in 48h or 7d"
        if has_terminal():
            raise ValueError(message)
        output.warn(f"--exempt-for {message}")
    return length_ms


def _show_losses(by_topic: Mapping[str, Sequence[Loss]]) -> None:
    lossy = {topic: losses for topic, losses in by_topic.items() if losses}
    for topic, losses in lossy.items():
        for loss in losses:
            output.warn(f"{topic}: {loss_message(loss)}")
    if len(lossy) > 1:
        output.say(format_total([largest(losses) for losses in lossy.values()]))
