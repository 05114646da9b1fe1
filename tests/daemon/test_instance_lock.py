"""A daemon's id, and what it leaves in the state folder for its successor."""

import shutil
import socket
from contextlib import ExitStack

import pytest

from elman.config.model import ElmanSettings
from elman.node.instance_lock import InstanceLock, live_instances


@pytest.fixture
def acquire(tmp_path, monkeypatch, tenant):
    monkeypatch.setattr(socket, "gethostname", lambda: tenant)
    with ExitStack() as stack:

        def acquire(folder="state", **settings):
            lock = InstanceLock(ElmanSettings(state_dir=tmp_path / folder, **settings))
            stack.callback(lock.close)
            return lock

        yield acquire


def test_daemons_on_one_host_get_different_ids_and_keep_them_over_a_restart(acquire, tenant):
    locks = [acquire(), acquire(), acquire("other")]
    assert [lock.node_id for lock in locks] == [tenant, f"{tenant}-2", f"{tenant}-3"]
    assert live_instances(locks[0].folder) == ["daemon-1", "daemon-2"]
    for lock in locks:
        lock.close()
    assert live_instances(locks[0].folder) == []
    assert acquire("other").node_id == f"{tenant}-3"


def test_only_the_membership_of_a_daemon_known_to_be_dead_is_left_behind(acquire, tmp_path):
    first = acquire()
    first.save_member_id("member-1")
    shutil.copytree(tmp_path / "state", tmp_path / "copy")
    assert (acquire().previous_member_id(), acquire("copy").previous_member_id()) == (None, None)
    first.close()
    assert acquire().previous_member_id() == "member-1"


def test_a_wiped_folder_is_locked_again(acquire, tmp_path):
    lock = acquire()
    shutil.rmtree(tmp_path / "state")
    lock.ensure_held(dry_run=False)
    assert live_instances(lock.folder) == ["daemon-1"]


@pytest.mark.parametrize("content", [b"\xff", b"[1]", b'{"node": 7, "memberId": {}}'])
def test_a_damaged_lock_file_counts_as_empty(acquire, tmp_path, tenant, content):
    (tmp_path / "state").mkdir()
    (tmp_path / "state" / "daemon-1.json").write_bytes(content)
    lock = acquire()
    assert (lock.node_id, lock.previous_member_id()) == (tenant, None)
