"""Who may write: what the members of a group claim, what they are granted, and how long a grant is good."""

import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from functools import partial

from elman import timings

FORMAT_VERSION = 1

# The plain monotonic clock stands still while the machine is suspended, and the coordinator's does not.
steady_clock: Callable[[], float] = (
    partial(time.clock_gettime, time.CLOCK_BOOTTIME) if hasattr(time, "CLOCK_BOOTTIME") else time.monotonic
)


class Role(StrEnum):
    LEADER = "leader"
    STANDBY = "standby"
    CANDIDATE = "candidate"
    """It does not know who leads, so it writes nothing."""
    LENGTHENER = "lengthener"
    """Kafka answers and no coordinator does. Every node lengthens, and none shortens."""
    ALONE = "alone"
    """It may not use the group, so it sweeps without a lease."""
    DRY_RUN = "dry_run"


@dataclass(frozen=True, slots=True)
class Claim:
    """What a member says when it joins."""

    node: str
    epoch: int = 0
    """The highest that it has seen."""
    holds: bool = False
    """It was granted that epoch, and has been a member ever since."""
    fit: bool = True
    """It can write its audit log, without which it corrects nothing."""

    def encode(self) -> bytes:
        return json.dumps({"v": FORMAT_VERSION, **asdict(self)}).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Claim":
        """A member that cannot be understood claims nothing."""
        try:
            fields = json.loads(data)
            return cls(str(fields["node"]), int(fields["epoch"]), bool(fields["holds"]), bool(fields["fit"]))
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            return cls("unknown", fit=False)


@dataclass(frozen=True, slots=True)
class Grant:
    """What every member is told."""

    member: str
    """The holder's id in the group. Two nodes may have one name, but not one of these."""
    holder: str
    epoch: int
    """It rises whenever the lease moves."""
    generation: int
    nodes: tuple[str, ...]

    def encode(self) -> bytes:
        return json.dumps({"v": FORMAT_VERSION, **asdict(self)}).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Grant | None":
        try:
            return cls.from_json(json.loads(data))
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            return None

    @classmethod
    def from_json(cls, fields: Mapping[str, object]) -> "Grant":
        """Raises ValueError, KeyError or TypeError."""
        epoch, generation, nodes = fields["epoch"], fields["generation"], fields["nodes"]
        if not (isinstance(epoch, int) and isinstance(generation, int) and isinstance(nodes, list | tuple)):
            raise TypeError("not a grant")
        return cls(str(fields["member"]), str(fields["holder"]), epoch, generation, tuple(map(str, nodes)))


def assign(claims: Mapping[str, Claim], generation: int, assigner: str) -> Grant:
    """The lease stays where it is. Without a holder it goes to a fit member, the assigner for choice."""

    def rank(member: str) -> tuple[bool, int, bool, bool]:
        claim = claims[member]
        return claim.holds, claim.epoch * claim.holds, claim.fit, member == assigner

    member = max(claims, key=rank)
    seen = max(claim.epoch for claim in claims.values())
    stays = claims[member].holds and claims[member].epoch == seen
    # The generation carries the count over a restart of all nodes, for as long as Kafka keeps the group.
    epoch = seen if stays else max(seen + 1, generation)
    nodes = tuple(sorted(claim.node for claim in claims.values()))
    return Grant(member, claims[member].node, epoch, generation, nodes)


class Lease:
    """One node's view. It runs out by the clock alone, so a node that was frozen knows at once."""

    def __init__(self, clock: Callable[[], float] = steady_clock) -> None:
        self.clock = clock
        self.session_s = timings.SESSION_S
        self.alone = False
        self._grant: Grant | None = None
        self._holds = False
        self._epoch = 0
        self._until = -math.inf
        self._first_miss = self._last_miss = -math.inf

    @property
    def role(self) -> Role:
        if self.alone:
            return Role.ALONE
        if self.grant:
            return Role.LEADER if self._holds else Role.STANDBY
        is_long = self._is_missing() and self.clock() - self._first_miss >= timings.NO_COORDINATOR_S
        return Role.LENGTHENER if is_long else Role.CANDIDATE

    @property
    def grant(self) -> Grant | None:
        """None once it has run out."""
        return self._grant if self.left_s > 0 else None

    @property
    def left_s(self) -> float:
        return max(0.0, self._until - self.clock())

    def claim(self, node: str, *, fit: bool) -> Claim:
        """An unfit holder lets go here, before the others can hear of it."""
        if self._holds and not fit:
            self.lose()
        return Claim(node, self._epoch, self._holds, fit)

    def take(self, grant: Grant, member: str, sent_at: float) -> None:
        self._grant, self._holds, self._epoch = grant, grant.member == member, grant.epoch
        self.alone = False
        self.renew(sent_at)

    def renew(self, sent_at: float) -> None:
        """The coordinator has confirmed a request. Its session began no sooner than that was sent."""
        self._until = sent_at + self.session_s - timings.LEASE_MARGIN_S
        self.forget_coordinator_failures()

    def lose(self) -> None:
        self._grant, self._holds, self._until = None, False, -math.inf

    def note_coordinator_failure(self) -> None:
        """Kafka answers, but a request to the coordinator has failed."""
        if not self._is_missing():
            self._first_miss = self.clock()
        self._last_miss = self.clock()

    def forget_coordinator_failures(self) -> None:
        self._first_miss = self._last_miss = -math.inf

    def _is_missing(self) -> bool:
        """No try takes two sessions. After a longer gap it was this node that was away."""
        return self.clock() - self._last_miss < 2 * self.session_s
