"""A sweep: read, measure, evaluate, write, verify, record. A plan is one that may not write.

Most sweeps look only at topics whose setting changed, or whose last result was passing. Every so often a
thorough one looks at all of them again, which is the pace of held topics and of refused corrections.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from elman.clock import now_ms
from elman.cluster.errors import UnknownTopic
from elman.cluster.model import Cluster, Listing
from elman.policy.decide import Reason, Setting, State
from elman.policy.unknown import NOT_ASKED, Unknown
from elman.sweep.correct import Corrector, Reading
from elman.sweep.evaluator import Evaluator, ScannedTopic
from elman.sweep.measurer import Measurements, Measurer
from elman.sweep.priority import Priority, is_repeat, priority_of
from elman.sweep.record import end_exemptions, forget_recreated, forget_the_gone, note_the_unmanaged, remember
from elman.sweep.report import Report, TopicResult
from elman.sweep.request import Permit, SweepRequest
from elman.sweep.scan import Scanner, Selection
from elman.tasks import batched, pipelined
from elman.workspace.describe import MEASURE_BATCH, read_settings
from elman.workspace.workspace import Workspace
from elman.workspace.write import WRITE_BATCH, writing

MIN_ROUND = 6
"""In sweeps. It is also how often a sweep asks for new consumer groups."""
_TRIES = 3
"""How often one sweep evaluates a topic that keeps changing under it."""


def sweeps_per_round(topics: int) -> int:
    """One sweep in this many is thorough: every minute on a small cluster, and every ten on a large one."""
    return max(MIN_ROUND, min(60, topics // 100))


@dataclass(frozen=True, slots=True)
class _Pass:
    """One sweep, once its read stage is over."""

    request: SweepRequest
    listing: Listing
    thorough: bool
    relisted: bool
    """The set of managed topics may have changed."""
    measurer: Measurer
    corrector: Corrector


class Sweeper:
    """Runs one sweep at a time. Between sweeps it holds each topic's last result."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._scanner = Scanner(workspace.admin, workspace.defaults)
        self._results: dict[str, TopicResult] = {}
        self._unsettled: set[str] = set()
        """The topics that the next sweep looks at, whether or not they change."""
        self._basis: object = None
        self._sweeps_left = 0
        """Until the next thorough one. A sweep that left work to the next does not count."""
        self._unfinished = False
        self._blind_spots: tuple[str, ...] = ()

    async def sweep(self, request: SweepRequest) -> Report:
        """Raises KafkaError if the cluster cannot be asked, and StateError if changes cannot be audited."""
        try:
            return await self._sweep(request)
        except BaseException:
            self._basis = None  # Whatever was half done is looked at again.
            raise

    async def _sweep(self, request: SweepRequest) -> Report:
        permit = request.permit()
        deadline = time.monotonic() + (math.inf if request.budget_s is None else request.budget_s)
        sweep = await self._read(request, permit)
        done, queues = await self._triage(request)
        total, self._unfinished = len(self._unsettled), False
        async with aclosing(sweep.measurer) as measurer:
            for number, (cases, following) in enumerate(_in_turn(queues)):
                if number > 0 and (time.monotonic() > deadline or request.permit() < permit):
                    self._unfinished = True
                    break
                request.progress("Correcting" if permit else "Measuring", len(done), total)
                measured = await measurer.measure_in_turn(cases, following)
                results = await self._evaluate(sweep, cases, measured)
                if permit:
                    results |= await self._write_and_verify(sweep, cases, measured, results)
                done += map(self._keep, results.values())
        await self._record(sweep, done, permit)
        failures = tuple(sweep.corrector.failures)
        return Report(
            sweep.listing, dict(self._results), now_ms(), self._warnings(), failures, self._unfinished
        )

    async def _read(self, request: SweepRequest, permit: Permit) -> _Pass:
        """The list of topics, the shared state, and the topics' settings."""
        workspace = self._workspace
        listing = await workspace.list_topics()
        cluster = listing.cluster
        relisted = await self._scanner.select(listing, workspace.config.policy, request.topics)
        request.progress("Reading topics", 0, len(self._scanner.rules))
        catch_up, describe = (
            partial(self._catch_up, cluster, permit),
            partial(self._describe, cluster, permit),
        )
        if permit is Permit.NOTHING and self._basis is None:
            # A first plan is thorough whatever the state says, so that is decoded while the broker describes.
            await _together(catch_up, partial(describe, thorough=True))
            thorough = self._starts_round(permit)
        else:
            await catch_up()
            thorough = self._starts_round(permit)
            sharing = [workspace.publish_changes] if permit and self._unfinished else []
            await _together(partial(describe, thorough=thorough), *sharing)
        if permit:
            await forget_recreated(workspace, self._scanner.ids)
        measurer, corrector = Measurer(workspace, request, listing), Corrector(workspace, request)
        return _Pass(request, listing, thorough, relisted, measurer, corrector)

    async def _describe(self, cluster: Cluster, permit: Permit, *, thorough: bool) -> None:
        """A sweep that writes identifies every topic that it looks at, since it may remember any."""
        work = await self._scanner.describe(
            cluster, self._unsettled, thorough=thorough, identify=bool(permit)
        )
        self._unsettled = set(work)

    async def _catch_up(self, cluster: Cluster, permit: Permit) -> None:
        if permit is Permit.NOTHING:
            await self._workspace.store.refresh(cluster.id)
            return
        async with writing(self._workspace) as session:
            if permit is Permit.EVERYTHING:
                await end_exemptions(session)

    def _starts_round(self, permit: Permit) -> bool:
        """Whether it is time for a thorough sweep, or something changed on which every result rests."""
        workspace, now = self._workspace, now_ms()
        config, exemptions = workspace.config, workspace.exemptions.known(now)
        confirmed = now < (config.guard.accept_loss_until_ms or 0)
        shared = exemptions.active, exemptions.unreadable, exemptions.rest is None, workspace.store.restarts
        basis = config.policy, config.guard, confirmed, permit, shared
        if basis == self._basis and self._sweeps_left > 0:
            return False
        self._basis, self._sweeps_left = basis, sweeps_per_round(len(self._scanner.rules))
        return True

    async def _triage(self, request: SweepRequest) -> tuple[list[TopicResult], list[list[ScannedTopic]]]:
        """The results that need no further work, and the other topics in queues, the most urgent first."""
        done: list[TopicResult] = []
        queues: dict[Priority, list[ScannedTopic]] = {priority: [] for priority in Priority}
        evaluator = Evaluator(self._workspace, request)
        for batch in batched(sorted(self._unsettled), MEASURE_BATCH):
            for topic in batch:
                case = self._case(topic)
                result, needs = evaluator.glance(case) if isinstance(case, ScannedTopic) else (case, None)
                aim = result.target if result.state is State.DRIFT else needs and needs.retention
                if isinstance(case, ScannedTopic) and aim:
                    last = self._results.get(topic)
                    queues[priority_of(result, aim, self._workspace.topic_states.get(topic), last)].append(
                        case
                    )
                    self._results[topic] = last if last and is_repeat(result, last) else result
                else:
                    done.append(self._keep(result))
            await asyncio.sleep(0)
        if unidentified := [
            case.topic for queue in queues.values() for case in queue if case.topic_id is NOT_ASKED
        ]:
            await self._scanner.identify(unidentified)
            ids = self._scanner.ids
            return done, [
                [replace(case, topic_id=ids[case.topic]) for case in queue] for queue in queues.values()
            ]
        return done, list(queues.values())

    def _case(self, topic: str) -> ScannedTopic | TopicResult:
        scanner = self._scanner
        rule, setting = scanner.rules[topic], scanner.settings[topic]
        if isinstance(setting, Setting):
            return ScannedTopic(
                topic, scanner.ids.get(topic, NOT_ASKED), rule, setting, scanner.limits[topic]
            )
        return TopicResult(topic, rule, None, State.FAILED, error=setting, transient=True)

    def _keep(self, result: TopicResult) -> TopicResult:
        """Make this its topic's result. An equal one stays, since the last report holds it anyway."""
        last = self._results.get(result.topic)
        if last and last == result and last.plan == result.plan:
            return last
        self._results[result.topic] = result
        return result

    async def _evaluate(
        self, sweep: _Pass, cases: Sequence[ScannedTopic], measured: Measurements
    ) -> dict[str, TopicResult]:
        # Ask twice whether a topic is gone: a leader also calls one unknown that it has yet to hear of.
        doubtful = [
            t
            for t, one in measured.items()
            if isinstance(one, Unknown) and isinstance(one.cause, UnknownTopic)
        ]
        settings = await read_settings(self._workspace.admin, doubtful)
        evaluator, results = Evaluator(self._workspace, sweep.request), {}
        for case in cases:
            if isinstance(error := settings.get(case.topic), UnknownTopic):
                results[case.topic] = TopicResult(
                    case.topic, case.rule, case.setting, State.FAILED, error=error
                )
            else:
                results[case.topic] = evaluator.evaluate(case, measured.get(case.topic, NOT_ASKED))
        return results

    async def _write_and_verify(
        self,
        sweep: _Pass,
        cases: Sequence[ScannedTopic],
        measured: Measurements,
        planned: Mapping[str, TopicResult],
    ) -> dict[str, TopicResult]:
        """A topic that has changed since it was read goes through the earlier stages again."""
        results: dict[str, TopicResult] = {}
        for tries_left in reversed(range(_TRIES)):
            due = [(case, planned[case.topic]) for case in cases if planned[case.topic].state is State.DRIFT]
            moved: dict[str, Reading] = {}
            for batch in batched(due, WRITE_BATCH):
                if not sweep.corrector.stalled:
                    written, changed = await sweep.corrector.correct(batch, measured)
                    results |= {result.topic: result for result in written}
                    moved |= changed
            for topic, reading in moved.items():
                self._scanner.ids[topic], self._scanner.settings[topic] = reading
            again = [self._case(topic) for topic in moved]
            results |= {one.topic: one for one in again if isinstance(one, TopicResult)}
            cases = [one for one in again if isinstance(one, ScannedTopic)]
            if not (cases and tries_left):
                break
            measured = await sweep.measurer.measure(cases)
            planned = await self._evaluate(sweep, cases, measured)
            results |= planned
        return results

    async def _record(self, sweep: _Pass, done: Sequence[TopicResult], permit: Permit) -> None:
        workspace, scanner, request = self._workspace, self._scanner, sweep.request
        self._settle(done, permit)
        if not self._unfinished:
            self._sweeps_left -= 1
        if request.permit() is Permit.EVERYTHING:
            await remember(workspace, done, scanner.ids)
            group_offsets = await sweep.measurer.survey() if await self._is_survey_due(sweep) else None
            if sweep.thorough or sweep.relisted:
                note_the_unmanaged(workspace, sweep.listing, Selection(request.topics), scanner.rules)
                await asyncio.sleep(0)
                if not request.topics:
                    await forget_the_gone(workspace, sweep.listing, group_offsets)
                    await asyncio.sleep(0)
            await workspace.store.flush()
        if (group_offsets := sweep.measurer.group_offsets) and not group_offsets.error:
            self._blind_spots = group_offsets.blind_spots if workspace.config.guard.enabled else ()
        scanner.ids = {}
        self._results = {topic: self._results[topic] for topic in scanner.rules if topic in scanner.settings}

    async def _is_survey_due(self, sweep: _Pass) -> bool:
        """A blocked consumer is evicted after five minutes by default, which is less than a long round."""
        if sweep.thorough:
            return True
        if self._unfinished or self._sweeps_left % MIN_ROUND or not self._sweeps_left:
            return False
        return await self._workspace.offset_tracker.has_newcomers(self._workspace.config.guard.ignore_groups)

    def _settle(self, done: Sequence[TopicResult], permit: Permit) -> None:
        """Note which results need no look until their topic changes or the next round."""
        few = sum(result.transient for result in done) <= MEASURE_BATCH
        for result in done:
            if isinstance(result.error, UnknownTopic) and not result.error.temporary:
                self._scanner.settings.pop(result.topic, None)
            in_motion = permit and result.state in (State.DRIFT, State.CORRECTED)
            if not (in_motion or (result.transient and (few or result.reason is Reason.BELOW_MIN))):
                self._unsettled.discard(result.topic)

    def _warnings(self) -> tuple[str, ...]:
        return (*self._workspace.state_warnings(), *self._blind_spots)


async def _together(*steps: Callable[[], Awaitable[None]]) -> None:
    await pipelined(steps, lambda step: step())


def _in_turn(
    queues: Sequence[Sequence[ScannedTopic]],
) -> Iterator[tuple[Sequence[ScannedTopic], Sequence[ScannedTopic]]]:
    """Each batch with the next of its own queue. Measuring a less urgent one could hold it up."""
    for queue in queues:
        yield from pairwise([*batched(queue, MEASURE_BATCH), []])
