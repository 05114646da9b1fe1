"""Runs a sweep through its stages: read, measure, evaluate, write, verify, record.

A plan is a sweep that has no permit to write. Most sweeps read every topic's setting, but go on only with
the topics that have changed or have work left. A round is a sweep that goes on with all topics, so held
topics and refused corrections are tried again at the pace of rounds.
"""

import asyncio
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import aclosing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from elman.clock import now_ms
from elman.cluster.errors import UnknownTopic
from elman.cluster.model import Cluster, Listing
from elman.policy.adjust.outlook import Outlook
from elman.policy.decide import Reason, Setting, State
from elman.policy.rules import Selection
from elman.policy.unknown import NOT_ASKED, Unknown
from elman.sweep import record
from elman.sweep.adjust.requests import look_ahead
from elman.sweep.adjust.warnings import adjusting_troubles
from elman.sweep.changes import ChangeRecorder
from elman.sweep.correct import Corrector, Reading
from elman.sweep.evaluator import Evaluator, ScannedTopic
from elman.sweep.measurer import Measurements, Measurer
from elman.sweep.priority import Priority, is_repeat, priority_of
from elman.sweep.report import Report, TopicResult
from elman.sweep.request import Permit, SweepRequest
from elman.sweep.scan import Scanner
from elman.tasks import batched, concurrently
from elman.workspace.describe import MEASURE_BATCH, read_settings
from elman.workspace.workspace import Workspace
from elman.workspace.write import WRITE_BATCH, writing

MIN_ROUND = 6
"""The fewest sweeps from one round to the next. It is also how often new consumer groups are looked for."""
_MAX_ROUND = 60
_TOPICS_PER_SWEEP = 100
_MAX_EVALUATIONS = 3
"""How often one sweep evaluates a topic that keeps changing before it can be written."""
_RETENTION_KEY, _BOTH_KEYS = frozenset({"retention.ms"}), frozenset({"retention.ms", "segment.ms"})

Batch = Sequence[ScannedTopic]


def sweeps_per_round(topics: int) -> int:
    """By default, that is a round every minute on a small cluster, and every ten minutes on a large one."""
    return max(MIN_ROUND, min(_MAX_ROUND, topics // _TOPICS_PER_SWEEP))


@dataclass(frozen=True, slots=True)
class _CurrentSweep:
    """What the read stage hands to the later stages of the same sweep."""

    request: SweepRequest
    listing: Listing
    is_round: bool
    relisted: bool
    """A topic may have been deleted, or have come to lie outside the policy."""
    measurer: Measurer
    corrector: Corrector


class Sweeper:
    """Runs one sweep at a time. Between sweeps it holds each managed topic's last result.

    Each topic is in one of two states:

    - Pending: the next sweep evaluates it. A topic becomes pending when its setting changes, and in a round.
      It stays so while its correction is due or has just been written, and while its result is transient.
    - Done: reports repeat its last result.

    The first sweep is a round. So is one after a sweep that raised, one that finds that the inputs of all
    results have changed, and one for which `_sweeps_until_round` has run out.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.has_finished_round = False
        """Whether the last sweep was a round, or did the last of the work that one had left."""
        self.was_quiet = False
        """Whether the last sweep was no round, and found just a few topics that it could leave alone."""
        self._round_under_way = False
        self._workspace = workspace
        self._scanner = Scanner(workspace.admin, workspace.defaults)
        self._results: dict[str, TopicResult] = {}
        self._pending: set[str] = set()
        self._round_inputs: object = None
        """The policy, the permit and the exemptions, as of the last round. None forces a round."""
        self._sweeps_until_round = 0
        self._unfinished = False
        """The last sweep stopped with batches left. Such a sweep does not count towards the next round."""
        self._blind_spots: tuple[str, ...] = ()
        """The warnings of the last complete survey of the groups, which not every sweep makes."""
        self._outlook: Outlook | Unknown | None = None
        """That of the last sweep. A new one makes the topics that it is about pending."""

    @property
    def read_at_ms(self) -> int:
        """When the last sweep had read the topics' settings."""
        return self._scanner.read_at_ms

    async def sweep(self, request: SweepRequest) -> Report:
        """Raises KafkaError if the cluster cannot be asked, and StateError if changes cannot be audited."""
        try:
            return await self._run_stages(request)
        except BaseException:
            self._round_inputs = None  # The next sweep is a round, and picks up whatever was half done.
            raise

    async def _run_stages(self, request: SweepRequest) -> Report:
        request = await self._with_outlook(request)
        permit = request.permit()
        deadline = time.monotonic() + (math.inf if request.budget_s is None else request.budget_s)
        is_round_due = self._round_inputs is None or self._sweeps_until_round <= 0
        async with nullcontext() if is_round_due else self._scanner.scanning_ahead():
            sweep = await self._read(request, permit)
        done, queues = await self._triage(request)
        total, self._unfinished = len(self._pending), False
        async with aclosing(sweep.measurer) as measurer:
            for number, (batch, next_batch) in enumerate(_batches(queues)):
                if number > 0 and (time.monotonic() > deadline or request.permit() < permit):
                    self._unfinished = True
                    break
                request.progress("Correcting" if permit else "Measuring", len(done), total)
                measured = await measurer.measure_and_prefetch(batch, next_batch)
                results = await self._evaluate(request, batch, measured)
                if permit:
                    results |= await self._write_and_verify(sweep, batch, measured, results)
                done += map(self._keep, results.values())
        is_in_round = self._round_under_way or sweep.is_round
        self.was_quiet = not is_in_round and len(done) <= WRITE_BATCH and all(map(_is_left_alone, done))
        await self._record(sweep, done, permit)
        self._round_under_way = is_in_round and self._unfinished
        self.has_finished_round = is_in_round and not self._unfinished
        troubles, stopped = adjusting_troubles(self._workspace, request.outlook, self._results)
        warnings = (*self._workspace.state_warnings(), *self._blind_spots, *troubles)
        failures = tuple(sweep.corrector.failures)
        return Report(
            sweep.listing, dict(self._results), now_ms(), warnings, failures, self._unfinished, stopped
        )

    # Read

    async def _with_outlook(self, request: SweepRequest) -> SweepRequest:
        if request.outlook is None and self._workspace.config.adjusts:
            request.progress("Looking at consumers and disks", 0, 0)
            request = replace(request, outlook=await look_ahead(self._workspace))
        if request.outlook is not self._outlook:
            for outlook in (self._outlook, request.outlook):
                self._pending.update(outlook.topics if isinstance(outlook, Outlook) else ())
            self._pending.update(self._workspace.topic_states.adjusted())
            self._outlook = request.outlook
        return request

    async def _read(self, request: SweepRequest, permit: Permit) -> _CurrentSweep:
        """Read the list of topics, the shared state, and the topics' settings."""
        workspace = self._workspace
        listing = await workspace.list_topics()
        relisted = await self._scanner.select(
            listing, workspace.config.policy, request.topics, request.tenants
        )
        request.progress("Reading topics", 0, len(self._scanner.rules))
        read_state = partial(self._read_state, listing.cluster, permit)
        describe = partial(self._describe, listing.cluster, permit)
        if permit is Permit.NOTHING and self._round_inputs is None:
            # A first plan is a round whatever the state says, so both can be read at the same time.
            await concurrently(read_state, partial(describe, is_round=True))
            is_round = self._start_round_if_due(permit)
        else:
            await read_state()
            is_round = self._start_round_if_due(permit)
            # An unfinished sweep has left its changes for this one to publish.
            publish = [workspace.publish_changes] if permit and self._unfinished else []
            await concurrently(partial(describe, is_round=is_round), *publish)
        if permit:
            await record.forget_recreated(workspace, self._scanner.ids)
        measurer, corrector = Measurer(workspace, request, listing), Corrector(workspace, request, listing)
        return _CurrentSweep(request, listing, is_round, relisted, measurer, corrector)

    async def _read_state(self, cluster: Cluster, permit: Permit) -> None:
        if permit is Permit.NOTHING:
            await self._workspace.store.refresh(cluster.id)
            return
        async with writing(self._workspace) as session:  # Entering it reads the state.
            if permit is Permit.EVERYTHING:
                await record.end_exemptions(session)

    def _start_round_if_due(self, permit: Permit) -> bool:
        workspace, now = self._workspace, now_ms()
        config, exemptions = workspace.config, workspace.exemptions.known(now)
        inputs = {
            "policy": config.policy,
            "guard": config.guard,
            "watch": config.watch,
            "adjusting": (config.extend, config.shrink),
            "accepts_loss": now < (config.guard.accept_loss_until_ms or 0),
            "permit": permit,
            "exemptions": (exemptions.active, exemptions.unreadable),
            "exemptions_read": exemptions.read_error is None,
            "rereads": workspace.store.rereads,
        }
        if inputs == self._round_inputs and self._sweeps_until_round > 0:
            return False
        self._round_inputs = inputs
        self._sweeps_until_round = sweeps_per_round(len(self._scanner.rules))
        return True

    async def _describe(self, cluster: Cluster, permit: Permit, *, is_round: bool) -> None:
        """A sweep that writes needs the id of every pending topic, since it may store the state of any."""
        topics = await self._scanner.describe(cluster, self._pending, is_round=is_round, writes=bool(permit))
        self._pending = set(topics)

    async def _triage(self, request: SweepRequest) -> tuple[list[TopicResult], list[Batch]]:
        """Split the pending topics into finished results, and queues of work with the most urgent first."""
        done: list[TopicResult] = []
        queues: dict[Priority, list[ScannedTopic]] = {priority: [] for priority in Priority}
        evaluator = Evaluator(self._workspace, request)
        for batch in batched(sorted(self._pending), MEASURE_BATCH):
            for topic in batch:
                scanned = self._scanned(topic)
                if isinstance(scanned, TopicResult):
                    done.append(self._keep(scanned))
                    continue
                result, needs = evaluator.evaluate_unmeasured(scanned)
                target = needs.retention if needs else None
                if result.state is State.DRIFT:
                    target = result.target or target
                if target is None and result.state is not State.DRIFT:
                    done.append(self._keep(result))
                    continue
                last, state = self._results.get(topic), self._workspace.topic_states.get(topic)
                queues[priority_of(result, target, state, last)].append(scanned)
                # The report shows this result if the sweep stops before it reaches the topic.
                self._results[topic] = last if last and is_repeat(result, last) else result
            await asyncio.sleep(0)
        return done, await self._with_ids(list(queues.values()))

    async def _with_ids(self, queues: list[Batch]) -> list[Batch]:
        """A plan has read no topic ids so far. It needs only those of the topics that it measures."""
        missing = [scanned.topic for queue in queues for scanned in queue if scanned.topic_id is NOT_ASKED]
        if not missing:
            return queues
        await self._scanner.identify(missing)
        ids = self._scanner.ids
        return [[replace(scanned, topic_id=ids[scanned.topic]) for scanned in queue] for queue in queues]

    def _scanned(self, topic: str) -> ScannedTopic | TopicResult:
        """What was read of the topic, or its failed result if its setting could not be read."""
        scanner = self._scanner
        rule, setting = scanner.rules[topic], scanner.settings[topic]
        if not isinstance(setting, Setting):
            return TopicResult(topic, rule, None, State.FAILED, error=setting, transient=True)
        return ScannedTopic(topic, scanner.ids.get(topic, NOT_ASKED), rule, setting, scanner.limits[topic])

    # Evaluate what `Measurer` has measured

    async def _evaluate(
        self, request: SweepRequest, batch: Batch, measured: Measurements
    ) -> dict[str, TopicResult]:
        # A partition's leader also calls a topic unknown that it has yet to hear of, so ask a second time.
        maybe_deleted = [
            topic
            for topic, measurement in measured.items()
            if isinstance(measurement, Unknown) and isinstance(measurement.cause, UnknownTopic)
        ]
        settings = await read_settings(self._workspace.admin, maybe_deleted)
        evaluator, results = Evaluator(self._workspace, request), {}
        for scanned in batch:
            topic = scanned.topic
            if isinstance(error := settings.get(topic), UnknownTopic):
                results[topic] = TopicResult(topic, scanned.rule, scanned.setting, State.FAILED, error=error)
            else:
                results[topic] = evaluator.evaluate(scanned, measured.get(topic, NOT_ASKED))
        return results

    # Write and verify

    async def _write_and_verify(
        self, sweep: _CurrentSweep, batch: Batch, measured: Measurements, planned: Mapping[str, TopicResult]
    ) -> dict[str, TopicResult]:
        """Correct the drifted topics. One that has changed meanwhile is measured and evaluated again."""
        results: dict[str, TopicResult] = {}
        corrector = sweep.corrector
        for tries_left in reversed(range(_MAX_EVALUATIONS)):
            drifted = [scanned for scanned in batch if planned[scanned.topic].state is State.DRIFT]
            changed: dict[str, Reading] = {}
            while drifted and not corrector.stalled:
                due, drifted = drifted[: corrector.batch_size], drifted[corrector.batch_size :]
                written, readings = await corrector.correct(due, planned, measured)
                results |= {result.topic: result for result in written}
                changed |= readings
            for topic, reading in changed.items():
                self._scanner.ids[topic], self._scanner.settings[topic] = reading
            rescanned = [self._scanned(topic) for topic in changed]
            results |= {failed.topic: failed for failed in rescanned if isinstance(failed, TopicResult)}
            batch = [scanned for scanned in rescanned if isinstance(scanned, ScannedTopic)]
            if not (batch and tries_left):
                break
            measured = await sweep.measurer.measure(batch)
            planned = await self._evaluate(sweep.request, batch, measured)
            results |= planned
        return results

    # Record

    def _keep(self, result: TopicResult) -> TopicResult:
        """Make this its topic's result. If the old one is equal it stays, so that reports share memory."""
        last = self._results.get(result.topic)
        if last and last == result and last.plan == result.plan:
            if not result.measured_at_ms:
                return last
            result = replace(last, measured_at_ms=result.measured_at_ms)
        self._results[result.topic] = result
        return result

    async def _record(self, sweep: _CurrentSweep, done: Sequence[TopicResult], permit: Permit) -> None:
        """Update what this sweeper holds, and with a full permit also the shared state and the audit log."""
        workspace, scanner, request = self._workspace, self._scanner, sweep.request
        self._update_pending(done, permit)
        if not self._unfinished:
            self._sweeps_until_round -= 1
        if request.permit() is Permit.EVERYTHING:
            flush = (
                workspace.store.save if self.was_quiet and request.may_share_later else workspace.store.flush
            )
            recorder = ChangeRecorder(
                workspace, scanner, sweep.listing.cluster, flush, is_whole=request.is_whole
            )
            await recorder.write_lines(_written_keys(done))
            await record.record_results(workspace, done, scanner.ids, recorder)
            await recorder.finish()
            if not workspace.store.error:
                scanner.unlisted_before -= scanner.kept.keys()
            group_offsets = await sweep.measurer.survey() if await self._is_survey_due(sweep) else None
            if sweep.is_round or sweep.relisted:
                selection = Selection(request.topics, request.tenants)
                record.note_unmanaged(workspace, sweep.listing, selection, scanner.rules)
                await asyncio.sleep(0)
                if request.is_whole:
                    await record.forget_deleted(workspace, sweep.listing, group_offsets)
                    await asyncio.sleep(0)
            await flush()
        if (group_offsets := sweep.measurer.group_offsets) and not group_offsets.error:
            self._blind_spots = group_offsets.blind_spots if workspace.config.guard.enabled else ()
        scanner.ids, scanner.kept = {}, {}
        self._results = {topic: self._results[topic] for topic in scanner.rules if topic in scanner.settings}

    def _update_pending(self, done: Sequence[TopicResult], permit: Permit) -> None:
        """If more than a batch of results are transient, only those below their minimum stay pending.

        The others wait for the next round, so that an outage does not make every sweep measure every topic.
        """
        few_transient = sum(1 for result in done if result.transient) <= MEASURE_BATCH
        for result in done:
            if isinstance(result.error, UnknownTopic) and not result.error.temporary:
                self._scanner.settings.pop(result.topic, None)  # It was deleted, and leaves the report.
            is_being_corrected = permit and result.state in (State.DRIFT, State.CORRECTED)
            is_retried = result.transient and (few_transient or result.reason is Reason.BELOW_MIN)
            if not (is_being_corrected or is_retried):
                self._pending.discard(result.topic)

    async def _is_survey_due(self, sweep: _CurrentSweep) -> bool:
        """The groups are surveyed in each round, and in between if a group has gained its first members.

        Kafka evicts a blocked consumer after five minutes by default, and rounds can be further apart.
        """
        if sweep.is_round:
            return True
        sweeps_left = self._sweeps_until_round
        if self._unfinished or sweeps_left == 0 or sweeps_left % MIN_ROUND != 0:
            return False
        ignored = self._workspace.config.guard.ignore_groups
        return await self._workspace.offset_tracker.has_new_live_groups(ignored)


def _is_left_alone(result: TopicResult) -> bool:
    return result.state in (State.OK, State.SKIPPED) and result.adjustment is None


def _written_keys(done: Sequence[TopicResult]) -> dict[str, frozenset[str]]:
    return {
        result.topic: _BOTH_KEYS if result.segment else _RETENTION_KEY
        for result in done
        if result.state is State.CORRECTED
    }


def _batches(queues: Sequence[Batch]) -> Iterator[tuple[Batch, Batch]]:
    """Yield each batch with the next of its own queue, which is measured while this one is written.

    A queue's last batch has no next, because measuring less urgent topics could delay its write.
    """
    for queue in queues:
        yield from pairwise([*batched(queue, MEASURE_BATCH), []])
