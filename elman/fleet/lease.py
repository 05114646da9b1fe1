"""The lease, which says which node of a group may write, and for how long.

Each node sends a `Claim` in JoinGroup. The member that Kafka picks as the group's leader calls `assign`, and
SyncGroup hands the same `Grant` to all. Both are JSON that released nodes read, so their fields are fixed.
"""

import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum

from elman import timings

FORMAT_VERSION = 1
_DECODING_ERRORS = (ValueError, KeyError, TypeError, OverflowError, RecursionError)


def steady_clock() -> float:
    """Unlike `time.monotonic`, this runs on while the machine is suspended, as the coordinator's does."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) if hasattr(time, "CLOCK_BOOTTIME") else time.monotonic()


class Role(StrEnum):
    LEADER = "leader"
    STANDBY = "standby"
    CANDIDATE = "candidate"
    """The node does not know who leads, so it writes nothing."""
    LENGTHENER = "lengthener"
    """Kafka answers but the coordinator does not. Every node lengthens retentions, and none shortens."""
    ALONE = "alone"
    """Kafka does not let the node join the group, so it sweeps without a lease."""
    DRY_RUN = "dry_run"


@dataclass(frozen=True, slots=True)
class Claim:
    """What a member tells the group when it joins."""

    node: str
    epoch: int = 0
    """The epoch of the last grant that the member received."""
    holds: bool = False
    """The member got the lease in that epoch, and has stayed in the group ever since."""
    eligible: bool = True
    """The member can write its audit log, and its sweep is not stuck. JSON calls this `fit`."""

    def encode(self) -> bytes:
        fields = {"node": self.node, "epoch": self.epoch, "holds": self.holds, "fit": self.eligible}
        return json.dumps({"v": FORMAT_VERSION, **fields}).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Claim":
        """Bytes that cannot be understood give a claim to nothing."""
        try:
            fields = json.loads(data)
            return cls(str(fields["node"]), int(fields["epoch"]), bool(fields["holds"]), bool(fields["fit"]))
        except _DECODING_ERRORS:
            return cls("unknown", eligible=False)


@dataclass(frozen=True, slots=True)
class Grant:
    """The outcome of an election. Every member receives the same one."""

    member: str
    """The holder's member id. It is unique, whereas two nodes may share the node id in `holder`."""
    holder: str
    epoch: int
    """The epoch rises whenever the lease is granted anew."""
    generation: int
    nodes: tuple[str, ...]

    def encode(self) -> bytes:
        return json.dumps({"v": FORMAT_VERSION, **asdict(self)}).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Grant | None":
        try:
            return cls.from_json(json.loads(data))
        except _DECODING_ERRORS:
            return None

    @classmethod
    def from_json(cls, fields: Mapping[str, object]) -> "Grant":
        """Raises ValueError, KeyError or TypeError."""
        epoch, generation, nodes = fields["epoch"], fields["generation"], fields["nodes"]
        if not (isinstance(epoch, int) and isinstance(generation, int) and isinstance(nodes, list | tuple)):
            raise TypeError("not a grant")
        return cls(str(fields["member"]), str(fields["holder"]), epoch, generation, tuple(map(str, nodes)))


def assign(claims: Mapping[str, Claim], generation: int, assigner: str) -> Grant:
    """Leave the lease with its latest holder. With no holder, prefer an eligible member, then the assigner.

    `claims` is keyed by member id, and `assigner` is the member that makes this assignment.
    """

    def rank(member: str) -> tuple[int, ...]:
        claim = claims[member]
        held_epoch = claim.epoch if claim.holds else 0
        return claim.holds, held_epoch, claim.eligible, member == assigner

    member = max(claims, key=rank)
    max_epoch = max(claim.epoch for claim in claims.values())
    stays = claims[member].holds and claims[member].epoch == max_epoch
    # When all nodes restart, none remembers an epoch. The generation keeps it rising while the group exists.
    epoch = max_epoch if stays else max(max_epoch + 1, generation)
    nodes = tuple(sorted(claim.node for claim in claims.values()))
    return Grant(member, claims[member].node, epoch, generation, nodes)


class Lease:
    """One node's view of the lease: the last grant, when it expires, and the coordinator's recent failures.

    The `role` starts as CANDIDATE, and is LEADER or STANDBY while a grant is valid. A grant expires by the
    clock alone, so a node that was frozen is a CANDIDATE as soon as it wakes. A CANDIDATE becomes a
    LENGTHENER when the coordinator has failed for `NO_COORDINATOR_S`. `alone` overrides all of these.
    """

    def __init__(self, clock: Callable[[], float] = steady_clock) -> None:
        self.clock = clock
        self.session_s = timings.SESSION_S
        self.alone = False
        self._grant: Grant | None = None
        self._holds = False
        self._epoch = 0
        self._expires_at = -math.inf
        self._first_failure_at = self._last_failure_at = -math.inf

    @property
    def role(self) -> Role:
        if self.alone:
            return Role.ALONE
        if self.grant:
            return Role.LEADER if self._holds else Role.STANDBY
        if self._is_failing() and self.clock() - self._first_failure_at >= timings.NO_COORDINATOR_S:
            return Role.LENGTHENER
        return Role.CANDIDATE

    @property
    def grant(self) -> Grant | None:
        """The last grant, or None once it has expired."""
        return self._grant if self.left_s > 0 else None

    @property
    def left_s(self) -> float:
        return max(0.0, self._expires_at - self.clock())

    def claim(self, node: str, *, eligible: bool) -> Claim:
        """A holder that is not eligible drops the lease here, before the others can give it to another."""
        if self._holds and not eligible:
            self.lose()
        return Claim(node, self._epoch, self._holds, eligible)

    def take(self, grant: Grant, member: str, sent_at: float) -> None:
        self._grant, self._holds, self._epoch = grant, grant.member == member, grant.epoch
        self.alone = False
        self.renew(sent_at)

    def renew(self, sent_at: float) -> None:
        """Count from when the confirmed request was sent. The coordinator's timer restarted no sooner."""
        self._expires_at = sent_at + self.session_s - timings.LEASE_MARGIN_S
        self.forget_coordinator_failures()

    def lose(self) -> None:
        self._grant, self._holds, self._expires_at = None, False, -math.inf

    def note_coordinator_failure(self) -> None:
        """Call this when Kafka answers but a request to the coordinator has failed."""
        if not self._is_failing():
            self._first_failure_at = self.clock()
        self._last_failure_at = self.clock()

    def forget_coordinator_failures(self) -> None:
        self._first_failure_at = self._last_failure_at = -math.inf

    def _is_failing(self) -> bool:
        """No attempt takes two sessions, so a longer gap since a failure means that this node was frozen."""
        return self.clock() - self._last_failure_at < 2 * self.session_s
