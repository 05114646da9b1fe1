"""What the commands that change topics share: consent, a deadline, and how results end."""

import asyncio
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Protocol, TypeVar

import click

from elman.cli import output
from elman.cli.ask import CHANGED_MEANWHILE, GO_AHEAD, confirm, has_terminal
from elman.cli.completion import complete_topic
from elman.cli.connect import exit_if_unshared, run_reading, run_writing
from elman.cli.options import duration
from elman.cli.output import Exit
from elman.cluster.errors import KafkaError
from elman.config.sizes import format_size
from elman.policy.durations import format_duration, is_bare
from elman.policy.loss import Loss, largest
from elman.text import count, some_of
from elman.topics.change.configs.model import ConfigChange
from elman.topics.change.loss import loss_message
from elman.topics.change.policy_check import ExemptionRequest
from elman.topics.errors import Invalid
from elman.workspace.workspace import Workspace

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., object])

_GRACE_S = 0.5
"""After the deadline, for shipping the audit lines."""

topic_argument = click.argument("topic", shell_complete=complete_topic)
topics_argument = click.argument(
    "topics", metavar="TOPIC...", nargs=-1, required=True, shell_complete=complete_topic
)
yes_option = click.option("-y", "--yes", is_flag=True, help="Accept the loss of records without asking.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
deadline_option = click.option(
    "--deadline",
    type=duration,
    metavar="DURATION",
    help="Give up after this, connecting and retries included.",
)


def _exempt_length(text: str) -> int:
    """A click type. A bare number is milliseconds, which a script may mean and a person does not."""
    ms = duration(text)
    if is_bare(text):
        words = f"{text} is milliseconds, so {format_duration(ms)}; add a unit, as in 48h or 7d"
        if has_terminal():
            raise ValueError(words)
        output.warn(f"--exempt-for {words}")
    return ms


def exempt_options(command: F) -> F:
    command = click.option("--reason", help="Why, for the exemption.")(command)
    words = "Allow a retention outside the bounds, for this long."
    return click.option("--exempt-for", type=_exempt_length, metavar="DURATION", help=words)(command)


def exemption_request_of(exempt_for: int | None, reason: str | None) -> ExemptionRequest | None:
    if exempt_for is None and reason is not None:
        raise click.UsageError("--reason is the reason for an exemption; add --exempt-for 48h")
    if exempt_for is None:
        return None
    return ExemptionRequest(exempt_for) if reason is None else ExemptionRequest(exempt_for, reason)


class Operation:
    """One command's work. Its deadline does not run while the admin is being asked."""

    def __init__(self, deadline_ms: int | None = None, *, writes: bool = True) -> None:
        self._deadline_ms = deadline_ms
        self._writes = writes
        self._timers: list[asyncio.TimerHandle] = []

    def run(self, work: Callable[[Workspace], Awaitable[T]]) -> T:
        results: list[T] = []

        async def timed(workspace: Workspace) -> None:
            if self._deadline_ms:
                self._start(self._deadline_ms / 1000)
            results.append(await work(workspace))

        try:
            (run_writing if self._writes else run_reading)(timed)
        except asyncio.CancelledError:
            if not results:  # with a result, only the shipping of audit lines was cut short
                doubt = ". A change may have been made, or may still; see `elman audit list`" * self._writes
                words = f"gave up after --deadline {format_duration(self._deadline_ms or 0)}{doubt}"
                raise KafkaError("DEADLINE_EXCEEDED", f"DEADLINE_EXCEEDED: {words}") from None
        return results[0]

    def consent(self, losses: Sequence[tuple[str, Sequence[Loss]]], *, yes: bool) -> None:
        """Show each topic's losses. Returns only if there are none, or they are accepted."""
        if not _show(losses) or yes or not self._writes:
            return
        if not has_terminal():
            raise Invalid(
                "lost records cannot be brought back, and there is no terminal to ask on; add --yes"
            )
        self._confirm(abort=True)

    def consent_again(self, changes: Sequence[ConfigChange]) -> bool:
        """For changes whose loss is no longer the one that was shown. Others may have been made by now."""
        output.say(CHANGED_MEANWHILE)
        for change in changes:
            output.say(f"{change.topic}: {', '.join(map(str, change.edits))}")
        _show([(change.topic, change.losses) for change in changes])
        return self._confirm(abort=False)

    def _confirm(self, *, abort: bool) -> bool:
        left = self._timers[0].when() - asyncio.get_running_loop().time() if self._timers else None
        for timer in self._timers:
            timer.cancel()
        accepted = confirm(GO_AHEAD, abort=abort)
        if left is not None:
            self._start(left)
        return accepted

    def _start(self, seconds: float) -> None:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task
        self._timers = [loop.call_later(seconds + extra, task.cancel) for extra in (0, _GRACE_S)]


def _show(losses: Sequence[tuple[str, Sequence[Loss]]]) -> bool:
    """Returns whether there are any."""
    lossy = [(topic, some) for topic, some in losses if some]
    for topic, some in lossy:
        for loss in some:
            output.warn(f"{topic}: {loss_message(loss)}")
    if len(lossy) > 1:
        impacts = [impact for _, some in lossy if (impact := largest(some))]
        records, size = (
            sum(one.records_soon + one.undated for one in impacts),
            sum(one.bytes or 0 for one in impacts),
        )
        output.say(f"In all about {count(records, 'record')} ({format_size(size)}) of {len(lossy):,} topics.")
    return bool(lossy)


class TopicOutcome(Protocol):
    @property
    def topic(self) -> str: ...

    @property
    def notes(self) -> tuple[str, ...]: ...

    @property
    def error(self) -> Exception | None: ...


def conclude(items: Iterable[TopicOutcome], unmatched: Sequence[str] = ()) -> None:
    """Say each note once, with its topics, then each error. Exits 1 after any error."""
    notes: dict[str, list[str]] = defaultdict(list)
    errors = [f"no topic matches {pattern}" for pattern in unmatched]
    for item in items:
        if item.error:
            errors.append(str(item.error) if item.topic in str(item.error) else f"{item.topic}: {item.error}")
        for note in () if item.error else item.notes:
            notes[note].append(item.topic)
    for note, topics in notes.items():
        output.warn(f"{some_of(topics)}: {note}")
    fail_on(errors)
    exit_if_unshared()


def fail_on(errors: Sequence[object]) -> None:
    for error in errors:
        output.error(str(error))
    if errors:
        sys.exit(Exit.FAILED)
