"""The doctor's look for risks, and for what keeps elman from seeing them."""

from collections import Counter
from collections.abc import Iterator

from elman.cluster.errors import Denied
from elman.doctor.findings import Finding, Level, grant_command
from elman.text import count
from elman.watch import risks
from elman.watch.blind_spots import DISKS_DENIED, disk_blind_spots, group_blind_spots, topic_blind_spots
from elman.watch.observe import Observation, Observer
from elman.workspace.workspace import Workspace

CHECK = "risks"
MAX_OF_A_KIND = 3
_LEVELS = {risks.Level.WARNING: Level.WARNING, risks.Level.NOTICE: Level.NOTICE}


async def check_risks(workspace: Workspace) -> list[Finding]:
    seen = await Observer(workspace).observe()
    report = risks.find_risks(workspace, seen)
    findings = [*_listed(report), *_unseen(workspace, seen)]
    if not findings and seen.watched:
        scope = f"{count(seen.watched, 'topic')} and {count(len(seen.disks), 'disk')}"
        scope += ", for the consumer groups in sight" if report.warnings else ""
        findings.append(Finding(CHECK, Level.OK, f"No risk in {scope}"))
    if not workspace.config.watch.enabled:
        origin = workspace.config.origin("watch", "enabled")
        findings.append(Finding(CHECK, Level.NOTICE, f"The daemon does not look for risks ({origin})"))
    return findings


def _listed(report: risks.RiskReport) -> Iterator[Finding]:
    tally: Counter[tuple[str, Level]] = Counter()
    for risk in report.items:
        level = _LEVELS[risk.level]
        tally[risk.risk, level] += 1
        if tally[risk.risk, level] <= MAX_OF_A_KIND:
            yield Finding(CHECK, level, risk.headline, risk.advice, risk.command)
    for (kind, level), number in tally.items():
        if number > MAX_OF_A_KIND:
            yield Finding(
                CHECK, level, f"{number - MAX_OF_A_KIND:,} more of {kind}", "List them", "elman risks --all"
            )


def _unseen(workspace: Workspace, seen: Observation) -> Iterator[Finding]:
    """While the guard is on, the check of permissions speaks of the groups that cannot be seen."""
    config = workspace.config
    if seen.tally and any(isinstance(disk.cause, Denied) for disk in seen.tally.unseen):
        command = grant_command(config.connection, "cluster", "", ["Describe"])
        yield Finding(
            CHECK, Level.WARNING, f"{DISKS_DENIED}, so nothing warns of a full one", "Grant the ACL", command
        )
    spots = [*topic_blind_spots(seen), *disk_blind_spots(seen)]
    if not config.guard.enabled:
        spots += group_blind_spots(seen)
    for spot in spots:
        if spot.subject != DISKS_DENIED:
            yield Finding(CHECK, Level.WARNING, spot.removesuffix("."))
