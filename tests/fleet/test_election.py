"""What a node makes of each answer from its coordinator. tests/daemon has the same on real brokers."""

import pytest

from elman.cluster.errors import Denied, KafkaError, Unreachable
from elman.cluster.membership import JoinResult
from elman.fleet.election import Election
from elman.fleet.lease import Lease, Role


class OnlyMember:
    """A group of one, whose next requests fail with `errors`."""

    group, id, connected = "elman", "", False
    sessions = range(6, 1800)

    def __init__(self):
        self.now, self.errors, self.cut_off = 0.0, [], False
        self.election = Election(
            self, "a", check_cluster_id=self._check_cluster_id, lease=Lease(lambda: self.now)
        )

    async def after(self, seconds, error=None):
        """The role after one step in each second."""
        for _ in range(seconds):
            self.errors = [error] if error else []
            await self.election.step()
            self.now += 1
        return self.election.lease.role

    async def _check_cluster_id(self):
        if self.cut_off:
            raise Unreachable("UNREACHABLE", "no broker answers")

    async def join(self, says, session_s):
        if session_s not in self.sessions:
            raise error("INVALID_SESSION_TIMEOUT")
        await self.heartbeat(0)
        self.id = "member"
        return JoinResult(1, {self.id: says})

    async def sync(self, generation, assignments, session_s):
        return assignments[self.id]

    async def heartbeat(self, generation):
        if self.errors:
            raise self.errors.pop()

    def disconnect(self):
        pass


def error(name):
    return KafkaError(name, name)


@pytest.fixture
async def member():
    member = OnlyMember()
    assert await member.after(20) is Role.LEADER
    return member


@pytest.mark.parametrize("name", ["UNKNOWN_MEMBER_ID", "ILLEGAL_GENERATION"])
async def test_a_leader_that_was_dropped_stops_at_once_and_comes_back_in_a_new_epoch(member, name):
    assert await member.after(1, error(name)) is Role.CANDIDATE
    assert await member.after(1) is Role.LEADER
    assert member.election.lease.grant.epoch == 2


@pytest.mark.parametrize("name", ["REBALANCE_IN_PROGRESS", "NOT_COORDINATOR"])
async def test_a_passing_error_neither_ends_the_lease_nor_renews_it(member, name):
    assert await member.after(5, error(name)) is Role.LEADER
    assert await member.after(1, error(name)) is Role.CANDIDATE
    assert await member.after(1) is Role.LEADER
    assert member.election.lease.grant.epoch == 1


async def test_a_node_that_reaches_no_broker_does_not_blame_the_coordinator(member):
    member.cut_off = True
    assert await member.after(60) is Role.CANDIDATE
    member.cut_off = False
    assert await member.after(29, error("COORDINATOR_NOT_AVAILABLE")) is Role.CANDIDATE
    assert await member.after(1, error("COORDINATOR_NOT_AVAILABLE")) is Role.LENGTHENER
    assert await member.after(1) is Role.LEADER


async def test_a_node_that_is_denied_its_group_runs_alone_until_it_is_let_in(member, caplog):
    assert await member.after(3, Denied("GROUP_AUTHORIZATION_FAILED", "no ACL")) is Role.ALONE
    assert caplog.text.count("runs alone") == 1
    assert await member.after(1) is Role.LEADER


@pytest.mark.parametrize(("shortest", "longest"), [(12, 18), (11, 11), (21, 39), (60, 60), (180, 1800)])
async def test_a_broker_that_wants_a_longer_session_gets_the_shortest_that_fits(member, shortest, longest):
    member.sessions = range(shortest, longest + 1)
    await member.after(1, error("REBALANCE_IN_PROGRESS"))
    assert await member.after(60) is Role.LEADER
    assert member.election.lease.session_s == shortest


async def test_a_node_whose_every_session_is_refused_runs_alone_and_starts_over(member):
    member.sessions, roles = (), set()
    await member.after(1, error("REBALANCE_IN_PROGRESS"))
    while Role.ALONE not in roles:
        roles.add(await member.after(1))
    member.sessions = (10,)
    assert await member.after(1) is Role.LEADER
