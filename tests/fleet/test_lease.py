"""The lease, by a clock that the test turns."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from elman import timings
from elman.fleet.lease import Claim, Grant, Lease, Role, assign

GRANT = Grant("member-a", "a", epoch=4, generation=9, nodes=("a", "b"))


class Clock:
    now = 100.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


def test_a_lease_ends_before_the_session_counted_from_when_the_request_was_sent(clock):
    lease, sent_at = Lease(clock), clock.now
    assert lease.role is Role.CANDIDATE
    clock.now += 2  # a slow reply buys no time
    lease.take(GRANT, "member-a", sent_at)

    clock.now = sent_at + timings.SESSION_S - timings.LEASE_MARGIN_S - 0.01
    assert lease.role is Role.LEADER
    clock.now += 0.02
    assert (lease.role, lease.grant) == (Role.CANDIDATE, None)


def test_a_node_with_the_holders_name_stands_by(clock):
    lease = Lease(clock)
    lease.take(GRANT, "another-member-called-a", clock.now)
    assert lease.role is Role.STANDBY


def test_a_node_lengthens_only_after_30_s_of_coordinator_failures(clock):
    lease = Lease(clock)
    for _ in range(int(timings.NO_COORDINATOR_S)):
        lease.note_coordinator_failure()
        assert lease.role is Role.CANDIDATE
        clock.now += 1
    assert (timings.NO_COORDINATOR_S, lease.role) == (30, Role.LENGTHENER)
    lease.take(GRANT, "member-b", clock.now)
    clock.now += timings.SESSION_S
    assert lease.role is Role.CANDIDATE


def test_time_spent_frozen_is_not_time_without_a_coordinator(clock):
    lease = Lease(clock)
    lease.note_coordinator_failure()
    clock.now += 2 * timings.NO_COORDINATOR_S
    assert lease.role is Role.CANDIDATE
    lease.note_coordinator_failure()
    assert lease.role is Role.CANDIDATE


def test_an_ineligible_holder_stops_writing_before_it_says_so(clock):
    lease = Lease(clock)
    lease.take(GRANT, "member-a", clock.now)
    assert lease.claim("a", eligible=True) == Claim("a", 4, holds=True)
    assert lease.claim("a", eligible=False) == Claim("a", 4, holds=False, eligible=False)
    assert lease.role is Role.CANDIDATE


@pytest.mark.parametrize(
    ("a", "b", "holder", "epoch"),
    [
        (Claim("a"), Claim("b"), "a", 2),
        (Claim("a", 7), Claim("b", 7, holds=True), "b", 7),
        (Claim("a", 7), Claim("b", 7), "a", 8),
        (Claim("a", 7, eligible=False), Claim("b", 7), "b", 8),
        (Claim("a", 6, holds=True), Claim("b", 7, holds=True), "b", 7),
    ],
)
def test_the_lease_stays_with_its_holder_or_goes_to_an_eligible_member(a, b, holder, epoch):
    grant = assign({"a": a, "b": b}, generation=2, assigner="a")
    assert (grant.holder, grant.epoch, grant.nodes) == (holder, epoch, ("a", "b"))


claims = st.builds(Claim, st.sampled_from("abc"), st.integers(0, 5), st.booleans(), st.booleans())


@given(st.dictionaries(st.sampled_from("wxyz"), claims, min_size=1), st.integers(1, 9))
def test_the_epoch_never_falls_and_rises_whenever_the_lease_moves(members, generation):
    grant = assign(members, generation, assigner=min(members))
    seen = max(claim.epoch for claim in members.values())
    assert grant.epoch > seen or (grant.epoch == seen and members[grant.member].holds)
    assert Grant.decode(grant.encode()) == grant


@pytest.mark.parametrize(
    "data", [b"", b"\xff", b"[]", b"null", b'{"node": "a", "epoch": 1e999}', b"[" * 5000]
)
def test_bytes_that_no_elman_wrote_claim_and_grant_nothing(data):
    assert (Claim.decode(data).holds, Claim.decode(data).eligible, Grant.decode(data)) == (False, False, None)
