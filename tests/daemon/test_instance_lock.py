"""A daemon's id, and what it leaves in the state folder for its successor."""

import shutil
import socket
from contextlib import ExitStack

import pytest

from elman.config.model import ElmanSettings
from elman.node.instance_lock import InstanceLock, live_instances


@pytest.fixture
def sit(tmp_path, monkeypatch, tenant):
    monkeypatch.setattr(socket, "gethostname", lambda: tenant)
    with ExitStack() as stack:

        def sit(folder="state", **settings):
            seat = InstanceLock(ElmanSettings(state_dir=tmp_path / folder, **settings))
            stack.callback(seat.close)
            return seat

        yield sit


def test_daemons_on_one_host_get_different_ids_and_keep_them_over_a_restart(sit, tenant):
    seats = [sit(), sit(), sit("other")]
    assert [seat.node_id for seat in seats] == [tenant, f"{tenant}-2", f"{tenant}-3"]
    assert live_instances(seats[0].folder) == ["daemon-1", "daemon-2"]
    for seat in seats:
        seat.close()
    assert live_instances(seats[0].folder) == []
    assert sit("other").node_id == f"{tenant}-3"


def test_only_the_membership_of_a_daemon_known_to_be_dead_is_left_behind(sit, tmp_path):
    first = sit()
    first.note("member-1")
    shutil.copytree(tmp_path / "state", tmp_path / "copy")
    assert (sit().previous_member_id(), sit("copy").previous_member_id()) == (None, None)
    first.close()
    assert sit().previous_member_id() == "member-1"


def test_a_wiped_folder_gets_its_seat_back(sit, tmp_path):
    seat = sit()
    shutil.rmtree(tmp_path / "state")
    seat.keep(dry_run=False)
    assert live_instances(seat.folder) == ["daemon-1"]


@pytest.mark.parametrize("content", [b"\xff", b"[1]", b'{"node": 7, "memberId": {}}'])
def test_a_damaged_seat_is_an_empty_one(sit, tmp_path, tenant, content):
    (tmp_path / "state").mkdir()
    (tmp_path / "state" / "daemon-1.json").write_bytes(content)
    seat = sit()
    assert (seat.node_id, seat.previous_member_id()) == (tenant, None)
