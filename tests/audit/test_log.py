import asyncio
import json
import os
import subprocess
import sys

import pytest

from elman.audit.file import AuditFile
from elman.audit.log import AuditLog
from elman.audit.reading.filter import AuditFilter
from elman.audit.reading.history import History
from elman.audit.record import AuditRecord
from elman.storage.folder import StateError, StateFolder


def open_log(path, max_bytes=10**9, keep=100):
    return AuditLog(AuditFile(StateFolder(path), max_bytes, keep))


def lines(*ids):
    return [AuditRecord(id=one, at_ms=1, action="correct", topic="t", outcome="applied") for one in ids]


async def read(log):
    history = History(log.file, None, AuditFilter(), None)
    history.records = await history.all()
    return history


def ids_in_files(path):
    return [
        json.loads(line)["id"] for file in path.glob("audit.jsonl*") for line in file.read_text().splitlines()
    ]


async def test_a_line_closes_its_intent_and_no_other(tmp_path):
    log = open_log(tmp_path)
    async with log.locked():
        await log.intend(lines("a", "b"))
        await log.write(lines("a"))
    assert [intent.id for intent in open_log(tmp_path).open_intents()] == ["b"]
    assert ids_in_files(tmp_path) == ["a"]


async def test_a_crash_at_any_byte_of_an_append_leaves_each_intent_open_or_written_never_both(tmp_path):
    batch = b"".join(record.to_line() for record in lines("a", "b", "c"))
    size = len(batch) // 3
    for cut in sorted({0, 1, size - 2, size - 1, size, size + 9, 3 * size - 2, 3 * size - 1, 3 * size}):
        log = open_log(tmp_path / str(cut))
        await log.write(lines("earlier"))
        async with log.locked():
            await log.intend(lines("a", "b", "c"))
        with (log.folder.path / "audit.jsonl").open("ab") as file:
            file.write(batch[:cut])

        successor = open_log(log.folder.path)
        async with successor.locked():
            await successor.write(successor.open_intents())
        assert ids_in_files(log.folder.path) == ["earlier", "a", "b", "c"], cut


async def test_a_holder_whose_journal_could_not_be_rewritten_recovers_before_it_writes_again(tmp_path):
    log, obstacle = open_log(tmp_path), tmp_path / "journal.jsonl.new"
    async with log.locked():
        await log.intend(lines("a"))
        obstacle.mkdir()
        with pytest.raises(StateError):
            await log.write(lines("a"))
        obstacle.rmdir()
        await log.write(lines("b", "c", "d"))
        assert log.open_intents() == []
    assert ids_in_files(tmp_path) == ["a", "b", "c", "d"]


async def test_a_process_recovers_from_the_crash_of_another_that_was_closing_its_intent(tmp_path):
    log = open_log(tmp_path)
    async with log.locked():
        await log.intend(lines("a"))
    open_log(tmp_path).file.append(lines("a"))
    async with log.locked():
        assert log.open_intents() == []


async def test_rotation_keeps_the_order_and_drops_only_the_oldest_files(tmp_path):
    log = open_log(tmp_path, max_bytes=1, keep=3)
    for number in range(6):
        await log.write(lines(str(number)))
    assert sorted(path.name for path in tmp_path.glob("audit*")) == [
        "audit.jsonl",
        *(f"audit.jsonl.{age}" for age in (1, 2, 3)),
    ]
    assert [record.id for record in (await read(log)).records] == ["2", "3", "4", "5"]


WRITER = """
import asyncio, pathlib, sys
from tests.audit.test_log import lines, open_log

async def main():
    log = open_log(pathlib.Path(sys.argv[1]), max_bytes=3000)
    for number in range(40):
        async with log.locked():
            await log.intend(lines(f"{sys.argv[2]}{number}"))
            await log.write(lines(f"{sys.argv[2]}{number}"))

asyncio.run(main())
"""


def test_processes_that_share_the_folder_lose_no_line_across_rotations(tmp_path, pytestconfig):
    command = [sys.executable, "-c", WRITER, tmp_path]
    writers = [subprocess.Popen([*command, name], cwd=pytestconfig.rootpath) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert sorted(ids_in_files(tmp_path)) == sorted(
        f"{name}{number}" for name in "abc" for number in range(40)
    )
    assert len(list(tmp_path.glob("audit.jsonl.*"))) > 5


async def test_tasks_of_one_process_take_turns_too(tmp_path):
    log = open_log(tmp_path)

    async def change(name):
        async with log.locked():
            await log.intend(lines(name))
            assert [intent.id for intent in log.open_intents()] == [name]
            await log.write(lines(name))

    await asyncio.gather(*map(change, "abcd"))
    assert sorted(ids_in_files(tmp_path)) == list("abcd")


async def test_reading_skips_what_is_no_audit_line_and_creates_nothing(tmp_path):
    assert (await read(open_log(tmp_path / "absent"))).records == []
    assert not (tmp_path / "absent").exists()
    rubbish = [
        b"[1]\n",
        b"\xff\xfe\n",
        b'{"id": "x", "atMs": "soon", "action": "a"}\n',
        b'{"v": 1, "id": "to',
    ]
    (tmp_path / "audit.jsonl").write_bytes(b"".join([lines("a")[0].to_line(), *rubbish]))
    history = await read(open_log(tmp_path))
    assert ([record.id for record in history.records], history.unreadable) == (["a"], 4)


async def test_a_link_in_place_of_the_file_is_refused_with_the_way_out(tmp_path):
    (tmp_path / "elsewhere").write_text("precious")
    (tmp_path / "audit.jsonl").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(StateError, match=r"audit\.jsonl.*state_dir"):
        await open_log(tmp_path).write(lines("a"))
    assert (tmp_path / "elsewhere").read_text() == "precious"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a file for another user")
async def test_files_made_by_root_belong_to_the_owner_of_the_folder(tmp_path):
    os.chown(tmp_path, 4321, 4322)
    log = open_log(tmp_path, max_bytes=1)
    async with log.locked():
        await log.intend(lines("a"))
    await log.write(lines("b"))
    await log.write(lines("c"))
    assert {(path.stat().st_uid, path.stat().st_gid) for path in tmp_path.iterdir()} == {(4321, 4322)}
