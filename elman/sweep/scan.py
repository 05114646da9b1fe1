"""The list and describe steps. They keep what they learn, so that a sweep can skip what is unchanged."""

import asyncio
from collections.abc import Mapping

from elman.cluster.admin import Admin
from elman.cluster.errors import KafkaError, UnknownTopic
from elman.cluster.model import Listing
from elman.cluster.pacing import batched
from elman.policy.decide import Setting
from elman.policy.rules import Policy, Rule, first_match, is_pattern
from elman.sweep.describe import (
    BATCH,
    KEYS_WITH_LIMITS,
    Limits,
    convert,
    limits_of,
    read_settings,
    setting_of,
)


class Scanner:
    def __init__(self, admin: Admin) -> None:
        self.rules: Mapping[str, Rule] = {}
        """The managed topics, in the order of their names."""
        self.settings: dict[str, Setting | KafkaError] = {}
        self.limits: dict[str, Limits] = {}
        self._admin = admin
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
        known, verdicts = self._verdicts, {}
        names, globs = set(patterns), list(filter(is_pattern, patterns))
        for batch in batched(listing.topics, 4 * BATCH):
            for topic in batch:
                if topic in known:
                    verdicts[topic] = known[topic]
                else:
                    wanted = not patterns or topic in names or first_match(globs, topic)
                    verdicts[topic] = policy.rule_for(topic) if wanted else None
            await asyncio.sleep(0)
        self._topics, self._verdicts = listing.topics, verdicts
        self.rules = {topic: rule for topic, rule in verdicts.items() if rule}
        self._names = list(self.rules)
        return True

    async def describe(self, *, thorough: bool) -> list[str]:
        """Read every managed topic's setting, and return the topics whose setting is new or changed.

        The limits cost the broker more and only feed notes, so they are read when `thorough`, or on a change.
        """
        before = self.settings
        if thorough:
            self.settings, self.limits = {}, {}
            await self._describe_with_limits(self._names)
        else:
            self.settings = await read_settings(self._admin, self._names)
        changed = [
            topic
            for topic, setting in self.settings.items()
            if (was := before.get(topic)) is not setting and was != setting
        ]
        if not thorough:
            await self._describe_with_limits(
                [one for one in changed if isinstance(self.settings[one], Setting)]
            )
        if changed or len(self.limits) != len(self.settings):
            # A topic that was deleted since the listing is not a failure: it is gone.
            self.settings = {t: one for t, one in self.settings.items() if not isinstance(one, UnknownTopic)}
            self.limits = {topic: self.limits.get(topic) or Limits() for topic in self.settings}
        return [topic for topic in changed if topic in self.settings]

    async def _describe_with_limits(self, topics: list[str]) -> None:
        if topics:
            configs = await self._admin.describe_configs(topics, KEYS_WITH_LIMITS)
            self.settings |= convert(configs, setting_of)
            self.limits |= convert(configs, limits_of)
