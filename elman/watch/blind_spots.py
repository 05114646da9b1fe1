"""Says what a look at the cluster could not see. Whatever lies there is unknown, and never shown as fine."""

from collections.abc import Iterator

from elman.cluster.errors import Denied, KafkaError
from elman.config.sizes import format_size
from elman.state.warnings import WarningText
from elman.text import some_of
from elman.watch.disks import DiskTally, Unseen
from elman.watch.observe import Observation

UNRATED_SHARE = 0.01
"""Replicas whose growth is unknown are mentioned once they take this share of a disk."""
DISKS_DENIED = "The disks cannot be seen"


def blind_spots(seen: Observation) -> list[str]:
    return [*_unwatched(seen), *topic_blind_spots(seen), *group_blind_spots(seen), *disk_blind_spots(seen)]


def has_failed(seen: Observation) -> bool:
    """Whether a read failed. What ACLs or an old broker withhold for good is a blind spot, but no failure."""
    unseen = seen.tally.unseen if seen.tally else ()
    causes = (disk.cause for disk in unseen if disk.cause and not isinstance(disk.cause, Denied))
    return bool(seen.errors or seen.groups_error or any(causes))


def _unwatched(seen: Observation) -> Iterator[WarningText]:
    if seen.hidden_topics:
        detail = f"{some_of(seen.hidden_topics)}. Grant elman Describe and AlterConfigs on them."
        yield WarningText("ACLs hide topics that the policy would manage, so they are not watched", detail)
    elif seen.tally and not seen.watched:
        detail = "no topic is managed. Check lanes, exclude, the rules and the ACLs."
        yield WarningText("Only the disks are watched", detail, logged=True)  # The sweep logs the same cause.


def topic_blind_spots(seen: Observation) -> Iterator[WarningText]:
    by_name: dict[str, list[str]] = {}
    for topic, error in seen.errors.items():
        by_name.setdefault(error.name, []).append(topic)
    for name, topics in by_name.items():
        yield WarningText(
            f"Some topics could not be measured ({name})", _with_cause(topics, seen.errors[topics[0]])
        )
    if seen.undated:
        detail = (
            f"{some_of(sorted(seen.undated))}. They have no timestamps, or a deleted record in a segment "
            "that is still there stops Kafka's search by time."
        )
        yield WarningText("Kafka gives no age for the records of some topics", detail)
    if seen.unsized:
        detail = (
            f"{some_of(sorted(seen.unsized))}. The brokers gave no size, which needs Describe on the cluster."
        )
        yield WarningText("retention.bytes may expire records unseen in some topics", detail)


def group_blind_spots(seen: Observation) -> Iterator[WarningText]:
    if seen.groups_error:
        yield WarningText(
            "Some consumer groups could not be read", f"their lag is unknown. {seen.groups_error}"
        )
    yield from seen.group_warnings


def disk_blind_spots(seen: Observation) -> Iterator[WarningText]:
    if seen.tally is None:
        return
    yield from _unseen_disks(seen.tally)
    for disk in seen.disks:
        directory = disk.directory
        if directory.unrated_bytes >= disk.total_bytes * UNRATED_SHARE:
            detail = (
                f"it leaves out the growth of {format_size(directory.unrated_bytes)} of topics that ACLs "
                "hide, that could not be measured, or whose records Kafka cannot date. "
                "`elman usage --by topic` shows them without a rate."
            )
            yield WarningText(
                f"The forecast for {directory.path} on broker {directory.broker} is partial", detail
            )


def _unseen_disks(tally: DiskTally) -> Iterator[WarningText]:
    if any(isinstance(disk.cause, Denied) for disk in tally.unseen):
        yield WarningText(DISKS_DENIED, "elman cannot warn of a full one. Grant it Describe on the cluster.")
    for disk in tally.unseen:
        if not isinstance(disk.cause, Denied):
            yield WarningText(f"{disk.name} cannot be seen", f"{why_unseen(disk)}.")


def why_unseen(disk: Unseen) -> str:
    if isinstance(disk.cause, Denied):
        return "elman lacks Describe on the cluster"
    if disk.cause is None:
        return "the broker gives no size for it, as those before Kafka 3.3 do"
    return str(disk.cause).removesuffix(".")


def _with_cause(topics: list[str], error: KafkaError) -> str:
    return f"{some_of(topics)}. {error}"
