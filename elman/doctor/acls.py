"""The doctor's check of permissions. Kafka often hides what an ACL denies, so each permission is tried."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace

from elman.cluster.errors import Denied, KafkaError, UnknownTopic
from elman.cluster.kafka import KafkaAdmin
from elman.cluster.probes import may_join_group, may_read_topic, may_write_topic
from elman.config.model import Config
from elman.doctor.findings import UNKNOWN_PRINCIPAL, Finding, Level, grant_command, principal_of
from elman.policy.rules import OWN_PREFIX, Rule, first_match, lane_topics
from elman.state.group_offsets import blind_spots
from elman.storage.internal_topic import InternalTopic
from elman.text import count, some_of

CHECK = "permissions"
_RETENTION = "retention.ms"


class Permissions:
    """Tries each permission that elman needs, with requests that change nothing."""

    def __init__(self, admin: KafkaAdmin, config: Config, known_groups: Sequence[str]) -> None:
        self._admin = admin
        self._known_groups = known_groups
        self._config = config

    async def check(
        self, managed: Mapping[str, Rule], own_topics: Sequence[InternalTopic]
    ) -> AsyncIterator[Finding]:
        checks = [
            self._check_visibility(bool(managed)),
            self._check_managed(managed),
            self._check_groups(),
            self._check_own_topics(own_topics),
        ]
        all_granted = True
        for check in checks:
            async for finding in check:
                all_granted = False
                yield finding
        if all_granted:
            rights = [f"correct {count(len(managed), 'topic')}"]
            if self._config.guard.enabled:
                rights.append("describe every consumer group that Kafka lists to it")
            rights.append(f"join group {self._config.elman.group} and keep its own topics")
            yield Finding(CHECK, Level.OK, f"elman may {', '.join(rights)}")

    async def _check_visibility(self, any_managed: bool) -> AsyncIterator[Finding]:
        """A listing omits denied topics silently. Asking by name is refused, even for a made-up name."""
        policy = self._config.policy
        patterns = [f"{lane}.*" for lane in policy.lanes]
        for rule in policy.rules:
            by_tenant = (
                [] if policy.lanes else [one for name in rule.tenants for one in lane_topics(name, "*")]
            )
            patterns += rule.patterns or by_tenant
        samples = {scope: scope.replace("*", "0.no-such-topic") for scope in map(_scope, patterns)}
        answers = await self._admin.describe_topics(list(samples.values()))
        level = Level.WARNING if any_managed else Level.ERROR
        for scope, sample in samples.items():
            if isinstance(answers[sample], Denied):
                message = f"ACLs may hide topics of {scope}, and what elman cannot see it does not manage"
                yield self._missing_acl(level, message, scope, ["Describe", "AlterConfigs"])

    async def _check_managed(self, managed: Mapping[str, Rule]) -> AsyncIterator[Finding]:
        """Read each topic's retention, and ask Kafka to validate setting it to the same value."""
        errors: dict[str, KafkaError | None] = {}
        unchanged: dict[str, dict[str, str | None]] = {}
        for topic, found in (await self._admin.describe_configs(list(managed), [_RETENTION])).items():
            if isinstance(found, KafkaError):
                errors[topic] = found
            else:
                entry = found.get(_RETENTION)
                unchanged[topic] = {_RETENTION: entry.value if entry and not entry.inherited else None}
        errors |= await self._admin.alter_configs(unchanged, validate_only=True)

        denied: dict[tuple[str, bool], list[str]] = {}
        refused: dict[str, list[str]] = {}
        for topic, error in sorted(errors.items()):
            if isinstance(error, Denied):
                pattern = first_match(managed[topic].patterns, topic) or f"{topic.partition('.')[0]}.*"
                denied.setdefault((_scope(pattern), topic in unchanged), []).append(topic)
            elif error and not isinstance(error, UnknownTopic):
                refused.setdefault(error.name, []).append(topic)
        for (scope, readable), topics in denied.items():
            level = Level.WARNING if readable and self._config.elman.dry_run else Level.ERROR
            message = f"elman may not {'change' if readable else 'read'} the retention of {some_of(topics)}"
            yield self._missing_acl(level, message, scope, ["AlterConfigs"])
        for topics in refused.values():
            message = f"The retention of {some_of(topics)} cannot be read or set: {errors[topics[0]]}"
            yield Finding(CHECK, Level.ERROR, message)

    async def _check_groups(self) -> AsyncIterator[Finding]:
        if self._config.guard.enabled:
            survey = await self._admin.survey_groups(self._known_groups)
            if survey.some_hidden:
                message = "ACLs may hide consumer groups, and a hidden group that is behind holds no cut"
                yield self._missing_acl(Level.WARNING, message, "*", ["Describe"], kind="group")
            ignored = self._config.guard.ignore_groups
            for warning in blind_spots(replace(survey, some_hidden=False), ignored):
                yield Finding(CHECK, Level.WARNING, warning.removesuffix("."))
            failures = (
                result
                for name, result in survey.groups.items()
                if isinstance(result, KafkaError)
                and not isinstance(result, Denied)
                and not first_match(ignored, name)
            )
            if error := survey.error or next(failures, None):
                message = f"Some consumer groups cannot be read, so every cut is held: {error}"
                yield Finding(CHECK, Level.WARNING, message)
        group = self._config.elman.group
        if not await may_join_group(self._admin, group):
            message = f"elman may not join group {group}, so no sweeper is elected and each node runs alone"
            yield self._missing_acl(Level.WARNING, message, group, ["Read"], kind="group")

    async def _check_own_topics(self, topics: Sequence[InternalTopic]) -> AsyncIterator[Finding]:
        admin, names = self._admin, [topic.name for topic in topics]
        layouts = await admin.describe_topics(names)
        configs = await admin.describe_configs(names, ["cleanup.policy"])
        absent = [topic for topic in topics if isinstance(layouts[topic.name], UnknownTopic | Denied)]
        creations = {topic.name: await topic.create(validate_only=True) for topic in absent}
        denied = {
            "Create": [name for name, error in creations.items() if isinstance(error, Denied)],
            "Read": [name for name in names if not await may_read_topic(admin, name)],
            "Write": [name for name in names if not await may_write_topic(admin, name)],
            "DescribeConfigs": [name for name in names if isinstance(configs[name], Denied)],
        }
        if operations := [operation for operation, names_denied in denied.items() if names_denied]:
            affected = sorted({name for names_denied in denied.values() for name in names_denied})
            message = (
                f"elman lacks {', '.join(operations)} on {', '.join(affected)}, "
                "so what nodes would share there may stay in each node's state folder"
            )
            yield self._missing_acl(Level.WARNING, message, f"{OWN_PREFIX}*", operations)
        for name, error in creations.items():
            if error and not isinstance(error, Denied):
                remedy = "Create it yourself, with one partition and the config of docs/secured-clusters.md"
                yield Finding(CHECK, Level.WARNING, f"Kafka would refuse to create {name}: {error}", remedy)

    def _missing_acl(
        self, level: Level, message: str, name: str, operations: Sequence[str], *, kind: str = "topic"
    ) -> Finding:
        connection = self._config.connection
        remedy = "Grant the ACL, and remove any that denies it"
        command = grant_command(connection, kind, name, operations)
        if command is None:
            remedy = (
                f"Allow what Kafka calls {' and '.join(operations)} on {kind} {name} in the service's policy"
            )
        elif principal_of(connection) == UNKNOWN_PRINCIPAL:
            remedy += f". {UNKNOWN_PRINCIPAL} is the name that Kafka takes from elman's certificate or token"
        return Finding(CHECK, level, message, remedy, command)


def _scope(pattern: str) -> str:
    """The narrowest ACL that covers a glob: a name, or a prefix followed by `*`."""
    return re.sub(r"[*?\[].*", "*", pattern, flags=re.DOTALL)
