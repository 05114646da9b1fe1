"""A sweep: list, describe, measure, decide, guard, write, verify. A plan is one that may not write.

Most sweeps look only at topics whose setting changed, or whose last result was passing. Every so often a
thorough one assesses all of them again, which is the pace of held topics and of refused corrections.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing
from functools import partial
from itertools import pairwise

from elman.audit.clock import now_ms
from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import Cluster
from elman.cluster.pacing import batched, pipelined
from elman.policy.decide import Reason, Setting, State
from elman.sweep import write
from elman.sweep.assess import Assessor, Case
from elman.sweep.correct import Corrector
from elman.sweep.describe import BATCH
from elman.sweep.lookahead import Lookahead
from elman.sweep.remember import end_exemptions, forget_the_gone, forget_the_unmanaged, remember
from elman.sweep.report import Report, TopicResult
from elman.sweep.request import Permit, Request
from elman.sweep.scan import Scanner
from elman.sweep.workspace import Workspace

_TRIES = 3
"""How often one sweep assesses a topic that keeps changing under it."""


def sweeps_per_round(topics: int) -> int:
    """One sweep in this many is thorough: every minute on a small cluster, and every ten on a large one."""
    return max(6, min(60, topics // 100))


class Sweeper:
    """Runs one sweep at a time."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._scanner = Scanner(workspace.admin)
        self._results: dict[str, TopicResult] = {}
        self._unsettled: set[str] = set()
        self._basis: object = None
        self._sweeps_left = 0
        """Until the next thorough one. A sweep that left work to the next does not count."""
        self._unfinished = False
        self._blind_spots: tuple[str, ...] = ()

    async def sweep(self, request: Request) -> Report:
        """Raises KafkaError if the cluster cannot be asked, and StateError if changes cannot be audited."""
        try:
            return await self._sweep(request)
        except BaseException:
            self._basis = None  # whatever was half done is looked at again
            raise

    async def _sweep(self, request: Request) -> Report:
        workspace, permit = self._workspace, request.permit()
        deadline = time.monotonic() + (math.inf if request.budget_s is None else request.budget_s)
        listing = await workspace.admin.list_topics()
        workspace.recognise(listing.cluster)
        relisted = await self._scanner.select(listing, workspace.config.policy, request.topics)
        request.progress("Reading topics", 0, len(self._scanner.rules))
        thorough = await self._read(listing.cluster, permit)
        work = self._scanner.settings.keys() if thorough else self._unsettled & self._scanner.settings.keys()
        self._unsettled = set(work)

        assessor = Assessor(workspace, request)
        corrector = Corrector(workspace, listing.cluster, request, assessor)
        done, queues = await self._triage(sorted(self._unsettled), assessor)
        total, unfinished = len(self._unsettled), False
        async with aclosing(Lookahead(assessor)) as lookahead:
            for number, (batch, following) in enumerate(_in_turn(queues)):
                if unfinished := number > 0 and (time.monotonic() > deadline or request.permit() < permit):
                    break
                request.progress("Correcting" if permit else "Measuring", len(done), total)
                assessed = await lookahead.assess(batch, following)
                done += await self._correct(assessed, assessor, corrector) if permit else assessed
        self._settle(done, permit)
        self._unfinished = unfinished
        self._sweeps_left -= not unfinished
        if request.permit() is Permit.EVERYTHING:
            await remember(workspace, done)
            if (thorough or relisted) and not request.topics:
                forget_the_unmanaged(workspace, listing, self._scanner.rules)
                await asyncio.sleep(0)
                await forget_the_gone(workspace, listing, await assessor.survey() if thorough else None)
                await asyncio.sleep(0)
        if assessor.readership and not assessor.readership.error:
            self._blind_spots = assessor.readership.blind_spots if workspace.config.guard.enabled else ()

        results, settings = self._results, self._scanner.settings
        self._results = {topic: results[topic] for topic in self._scanner.rules if topic in settings}
        failures = tuple(corrector.failures)
        return Report(listing, dict(self._results), now_ms(), self._warnings(), failures, unfinished)

    async def _read(self, cluster: Cluster, permit: Permit) -> bool:
        """The shared state and the topics. Returns whether this sweep is thorough."""
        if permit is Permit.NOTHING and self._basis is None:
            # A first plan is thorough whatever the state says, so that is decoded while the broker describes.
            await _together(partial(self._catch_up, cluster, permit), partial(self._describe, thorough=True))
            return self._starts_round(permit)
        await self._catch_up(cluster, permit)
        thorough = self._starts_round(permit)
        if permit and self._unfinished:
            await _together(partial(self._describe, thorough=thorough), self._workspace.share)
        else:
            await self._describe(thorough=thorough)
        return thorough

    async def _describe(self, *, thorough: bool) -> None:
        self._unsettled.update(await self._scanner.describe(thorough=thorough))

    async def _catch_up(self, cluster: Cluster, permit: Permit) -> None:
        if permit is Permit.NOTHING:
            await self._workspace.store.refresh(cluster.id)
            return
        async with self._workspace.writing():
            if permit is Permit.EVERYTHING:
                await end_exemptions(self._workspace)

    def _starts_round(self, permit: Permit) -> bool:
        """Whether it is time for a thorough sweep, or something changed on which every result rests."""
        workspace, now = self._workspace, now_ms()
        config = workspace.config
        confirmed = now < (config.guard.accept_loss_until_ms or 0)
        shared = workspace.exemptions.active(now), workspace.store.restarts, workspace.store.error is None
        basis = config.policy, config.guard, confirmed, permit, shared
        if basis == self._basis and self._sweeps_left > 0:
            return False
        self._basis, self._sweeps_left = basis, sweeps_per_round(len(self._scanner.rules))
        return True

    async def _triage(
        self, topics: Sequence[str], assessor: Assessor
    ) -> tuple[list[TopicResult], list[list[Case]]]:
        """The results that need no measuring, and the other topics in queues, the most urgent first."""
        done: list[TopicResult] = []
        queues: list[list[Case]] = [[], [], [], [], []]
        exemptions = self._workspace.exemptions.active(now_ms())
        for batch in batched(topics, BATCH):
            for topic in batch:
                case = self._case(topic)
                result = case if isinstance(case, TopicResult) else assessor.glance(case, exemptions)
                if isinstance(case, Case) and (aim := assessor.aim(result)):
                    last = self._results.get(topic)
                    repeat = (
                        last and last.setting == case.setting and last.state in (State.HELD, State.FAILED)
                    )
                    if result.reason is Reason.BELOW_MIN:
                        # A known topic's is an accident, and eats records now.
                        urgency = 0 if self._workspace.memory.get(topic).before_the_cut else 1
                    else:
                        urgency = 2 if aim >= case.setting.retention else 4 if repeat else 3
                    queues[urgency].append(case)
                    self._results[topic] = last if last and repeat else result
                else:
                    done.append(result)
            await asyncio.sleep(0)
        return done, queues

    def _case(self, topic: str) -> Case | TopicResult:
        rule, setting = self._scanner.rules[topic], self._scanner.settings[topic]
        if isinstance(setting, Setting):
            return Case(topic, rule, setting, self._scanner.limits[topic])
        return TopicResult(topic, rule, None, State.FAILED, error=setting, passing=True)

    async def _correct(
        self, assessed: Sequence[TopicResult], assessor: Assessor, corrector: Corrector
    ) -> list[TopicResult]:
        results: dict[str, TopicResult] = {}
        for tries_left in reversed(range(_TRIES)):
            results |= {result.topic: result for result in assessed}
            due = [result for result in assessed if result.state is State.DRIFT]
            moved: dict[str, Setting | KafkaError] = {}
            for batch in batched(due, write.BATCH):
                if not corrector.stalled:
                    written, changed = await corrector.correct(batch)
                    results |= {result.topic: result for result in written}
                    moved |= changed
            self._scanner.settings |= moved
            again = [self._case(topic) for topic in moved]
            results |= {one.topic: one for one in again if isinstance(one, TopicResult)}
            if not (tries_left and (cases := [one for one in again if isinstance(one, Case)])):
                break
            assessed = await assessor.assess(cases)
        return list(results.values())

    def _settle(self, done: Sequence[TopicResult], permit: Permit) -> None:
        """Keep the results, and note which need no look until their topic changes or the next round."""
        few = sum(result.passing for result in done) <= BATCH
        for result in done:
            self._results[result.topic] = result
            if isinstance(result.error, UnknownTopic) and not result.error.temporary:
                self._scanner.settings.pop(result.topic, None)
            in_motion = permit and result.state in (State.DRIFT, State.CORRECTED)
            if not (in_motion or (result.passing and (few or result.reason is Reason.BELOW_MIN))):
                self._unsettled.discard(result.topic)

    def _warnings(self) -> tuple[str, ...]:
        error = self._workspace.store.error
        unread = (f"The shared state could not be read, so its local copy is used: {error}",) if error else ()
        return (*unread, *self._blind_spots)


async def _together(*steps: Callable[[], Awaitable[None]]) -> None:
    await pipelined(steps, lambda step: step())


def _in_turn(queues: Sequence[Sequence[Case]]) -> Iterator[tuple[Sequence[Case], Sequence[Case]]]:
    """Each batch with the next of its own queue. Measuring a less urgent one could hold it up."""
    for queue in queues:
        yield from pairwise([*batched(queue, BATCH), []])
