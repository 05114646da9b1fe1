"""The read stage. It keeps what it learns, so that a sweep can skip what is unchanged."""

import asyncio
from collections.abc import Collection, Mapping, Sequence

from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import Cluster, Listing
from elman.policy.decide import Setting
from elman.policy.rules import Policy, Rule, first_match, is_pattern
from elman.policy.unknown import Unknown
from elman.tasks import batched
from elman.workspace.defaults import BrokerDefaults
from elman.workspace.describe import (
    KEYS_WITH_LIMITS,
    MEASURE_BATCH,
    SWEEP_KEYS,
    StorageLimits,
    convert,
    limits_of,
    read_ids,
)


class Selection:
    """The topics that a sweep is asked about: all, or those that names and patterns stand for."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._names, self._globs = set(patterns), list(filter(is_pattern, patterns))

    def __contains__(self, topic: str) -> bool:
        return not self._names or topic in self._names or first_match(self._globs, topic) is not None


class Scanner:
    def __init__(self, admin: Admin, defaults: BrokerDefaults) -> None:
        self.rules: Mapping[str, Rule] = {}
        """The managed topics, in the order of their names."""
        self.settings: dict[str, Setting | KafkaError] = {}
        self.limits: dict[str, StorageLimits] = {}
        self.ids: dict[str, str | Unknown] = {}
        """Of the topics that this sweep has identified."""
        self._admin = admin
        self._defaults = defaults
        self._names: list[str] = []
        self._topics: tuple[str, ...] | None = None
        self._scope: tuple[Policy, tuple[str, ...]] | None = None
        self._verdicts: dict[str, Rule | None] = {}

    async def select(self, listing: Listing, policy: Policy, patterns: tuple[str, ...]) -> bool:
        """Work out which topics are managed. Returns whether that may have changed."""
        if self._scope != (policy, patterns):
            self._scope, self._topics, self._verdicts = (policy, patterns), None, {}
        if listing.topics is self._topics or listing.topics == self._topics:
            return False
        known, verdicts, selection = self._verdicts, {}, Selection(patterns)
        for batch in batched(listing.topics, 4 * MEASURE_BATCH):
            for topic in batch:
                if topic in known:
                    verdicts[topic] = known[topic]
                else:
                    verdicts[topic] = policy.rule_for(topic) if topic in selection else None
            await asyncio.sleep(0)
        self._topics, self._verdicts = listing.topics, verdicts
        self.rules = {topic: rule for topic, rule in verdicts.items() if rule}
        self._names = list(self.rules)
        return True

    async def describe(
        self, cluster: Cluster, unsettled: Collection[str], *, thorough: bool, identify: bool
    ) -> list[str]:
        """Read every managed topic's setting, and return those that need a look.

        That is all of them when `thorough`, and otherwise the `unsettled` and those whose setting changed.
        The limits and the ids cost the broker more, so they are read only for these.
        """
        before, self.ids = self.settings, {}
        if thorough:
            self.settings, self.limits = {}, {}
            work = self._names
        else:
            configs = await self._admin.describe_configs(self._names, SWEEP_KEYS) if self._names else {}
            self.settings = await self._defaults.settings(cluster, configs)
            work = [
                topic
                for topic, setting in self.settings.items()
                if ((was := before.get(topic)) is not setting and was != setting) or topic in unsettled
            ]
        readable = [topic for topic in work if not isinstance(self.settings.get(topic), KafkaError)]
        if identify:
            # Ids come first. A topic that is replaced in between then has its old id, and is not trusted.
            await self.identify(readable)
        if readable:
            configs = await self._admin.describe_configs(readable, KEYS_WITH_LIMITS)
            self.settings |= await self._defaults.settings(cluster, configs)
            self.limits |= convert(configs, limits_of)
        if work or len(self.limits) != len(self.settings):
            # A topic that was deleted since the listing is not a failure: it is gone.
            self.settings = {t: one for t, one in self.settings.items() if not isinstance(one, UnknownTopic)}
            self.limits = {topic: self.limits.get(topic) or StorageLimits() for topic in self.settings}
        return [topic for topic in work if topic in self.settings]

    async def identify(self, topics: Collection[str]) -> None:
        self.ids |= await read_ids(self._admin, [topic for topic in topics if topic not in self.ids])
