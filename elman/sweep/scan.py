"""The read stage of a sweep: which topics are managed, and what their settings are."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from functools import partial

from elman.clock import now_ms
from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import Cluster, Listing
from elman.policy.decide import Setting
from elman.policy.recorded import KEPT_KEYS, Kept
from elman.policy.rules import Policy, Rule, Selection
from elman.policy.unknown import Unknown
from elman.tasks import batched, concurrently
from elman.workspace.defaults import BrokerDefaults, ConfigsByTopic
from elman.workspace.describe import (
    KEYS_WITH_LIMITS,
    SEGMENT_KEY,
    SWEEP_KEYS,
    StorageLimits,
    convert,
    limits_of,
    read_ids,
)
from elman.workspace.kept import kept_of

_ALL_KEYS = tuple(dict.fromkeys((*KEYS_WITH_LIMITS, *KEPT_KEYS)))
_SCAN_FRESH_S = 0.5
"""A scan that has waited for longer, as for the state folder's lock, is made again."""
_TOPICS_PER_TURN = 2000
"""The names that are matched against the rules before other tasks get a turn on the event loop."""


class Scanner:
    """Holds what was last read of the topics, so that a sweep can tell which of them have changed.

    Each sweep takes it through two steps:

    1. `select` fills `rules`. It does no work while the listing, the policy and the patterns stay the same.
    2. `describe` fills `settings` and `limits`, which last until the next sweep, and `ids` and `kept`, which
       do not.

    `Sweeper` also writes to `settings` and `ids`, when a later stage finds a topic changed or deleted.
    """

    def __init__(self, admin: Admin, defaults: BrokerDefaults) -> None:
        self.rules: Mapping[str, Rule] = {}
        """The managed topics, in the order of their names."""
        self.settings: dict[str, Setting | KafkaError] = {}
        self.limits: dict[str, StorageLimits] = {}
        self.ids: dict[str, str | Unknown] = {}
        """The ids that this sweep has read. An older id could be that of a topic since recreated."""
        self.kept: dict[str, Kept] = {}
        """What a sweep that writes has read of its topics, at `read_at_ms`."""
        self.read_at_ms = 0
        self.unlisted_before: set[str] = set()
        """The managed topics that an earlier listing lacked, until their appearance has been recorded."""
        self._admin = admin
        self._defaults = defaults
        self._keys: tuple[str, ...] = KEYS_WITH_LIMITS
        self._names: list[str] = []
        """The keys of `rules`."""
        self._ahead: asyncio.Task[tuple[ConfigsByTopic, float]] | None = None
        self._listed: tuple[str, ...] | None = None
        self._scope: tuple[Policy, tuple[str, ...], tuple[str, ...]] | None = None
        self._rule_cache: dict[str, Rule | None] = {}
        """The rule of each topic in `_listed`, under the policy and the patterns in `_scope`."""

    async def select(
        self, listing: Listing, policy: Policy, patterns: tuple[str, ...], tenants: tuple[str, ...]
    ) -> bool:
        """Work out which topics are managed. Return whether more has changed than that some are new."""
        listed_before = self._listed
        if self._scope != (policy, patterns, tenants):
            self._scope, self._listed, self._rule_cache = (policy, patterns, tenants), None, {}
            self._keys = (*KEYS_WITH_LIMITS, SEGMENT_KEY) if policy.caps_segments else KEYS_WITH_LIMITS
        if listing.topics is self._listed or listing.topics == self._listed:
            return False
        known, matches, selection = self._rule_cache, {}, Selection(patterns, tenants)
        for batch in batched(listing.topics, _TOPICS_PER_TURN):
            for topic in batch:
                if topic in known:
                    matches[topic] = known[topic]
                else:
                    matches[topic] = policy.rule_for(topic) if topic in selection else None
            await asyncio.sleep(0)
        self._listed, self._rule_cache = listing.topics, matches
        self.rules = {topic: rule for topic, rule in matches.items() if rule}
        self._names = list(self.rules)
        if listed_before is not None:
            self.unlisted_before |= self.rules.keys() - listed_before
        return not (known and known.keys() <= matches.keys() <= known.keys() | self.rules.keys())

    @asynccontextmanager
    async def scanning_ahead(self) -> AsyncIterator[None]:
        """Begin to scan the topics of the last listing, so that the brokers work on that during the next.

        It only tells `describe` which topics have changed. Those are read again, after the shared state.
        """

        async def scan(topics: list[str]) -> tuple[ConfigsByTopic, float]:
            return await self._admin.scan_configs(topics, SWEEP_KEYS), time.monotonic()

        ahead = self._ahead = asyncio.create_task(scan(self._names))
        try:
            yield
        finally:
            self._ahead = None
            ahead.cancel()
            await asyncio.gather(ahead, return_exceptions=True)

    async def describe(
        self, cluster: Cluster, pending: Collection[str], *, is_round: bool, writes: bool
    ) -> list[str]:
        """Read every managed topic's setting, and return the topics that must be evaluated.

        In a round that is all of them, and otherwise the `pending` ones and those whose setting has changed.
        The limits and the ids cost the broker more, so they are read only for these.
        """
        before, self.settings, self.ids, self.kept = self.settings, {}, {}, {}
        if is_round:
            self.limits, due = {}, self._names
            await self._read_in_full(cluster, due, writes)
        else:
            new = [topic for topic in self._names if topic not in before]
            scanned: dict[str, Setting | KafkaError] = {}

            async def scan() -> None:
                scanned.update(await self._defaults.settings(cluster, await self._scan()))

            await concurrently(scan, partial(self._read_in_full, cluster, new, writes))
            changed = [
                topic
                for topic, was in before.items()
                if ((now := scanned.get(topic)) is not was and was != now) or topic in pending
                if topic in self.rules
            ]
            self.settings = scanned | self.settings
            readable = [topic for topic in changed if not isinstance(scanned.get(topic), KafkaError)]
            await self._read_in_full(cluster, readable, writes)
            due = new + changed
        # A millisecond earlier, so that what was found is listed before what this sweep does about it.
        self.read_at_ms = now_ms() - 1
        if due or len(self.limits) != len(self.settings):
            # A topic that was deleted since the listing is left out, and not reported as a failure.
            self.settings = {
                topic: setting
                for topic, setting in self.settings.items()
                if not isinstance(setting, UnknownTopic)
            }
            self.limits = {topic: self.limits.get(topic) or StorageLimits() for topic in self.settings}
        return [topic for topic in due if topic in self.settings]

    async def identify(self, topics: Collection[str]) -> None:
        self.ids |= await read_ids(self._admin, [topic for topic in topics if topic not in self.ids])

    async def _read_in_full(self, cluster: Cluster, topics: list[str], writes: bool) -> None:
        if not topics:
            return
        if writes:
            # The ids are read first. A topic that is recreated in between then has its new setting with its
            # old id, and the check of the id before a write notices that.
            await self.identify(topics)
        configs = await self._admin.describe_configs(topics, _ALL_KEYS if writes else self._keys)
        self.settings |= await self._defaults.settings(cluster, configs)
        self.limits |= convert(configs, limits_of)
        if writes:
            self.kept |= kept_of(configs, self.settings, self._defaults)

    async def _scan(self) -> ConfigsByTopic:
        """The managed topics' configs. If they were scanned ahead, those that are new since are missing."""
        if self._ahead:
            configs, ended_at = await self._ahead
            if time.monotonic() - ended_at < _SCAN_FRESH_S:
                is_current = configs.keys() <= self.rules.keys()
                return (
                    configs if is_current else {name: configs[name] for name in configs if name in self.rules}
                )
        return await self._admin.scan_configs(self._names, SWEEP_KEYS)
