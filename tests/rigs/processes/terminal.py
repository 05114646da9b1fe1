"""A command on a terminal of its own, with someone at the keyboard."""

import contextlib
import os
import pty
import select
import subprocess

from tests.rigs.waiting import wait_until

QUESTION = "[y/N]"


class Terminal:
    def __init__(self, elman, *arguments):
        self._ours, theirs = pty.openpty()
        environment = elman.environment(arguments, {"NO_COLOR": 1})
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self._child = subprocess.Popen(
            elman.command(*arguments), env=environment, cwd=elman.folder, **streams
        )
        os.close(theirs)
        self._unread = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._child.kill()
        self._child.wait()
        os.close(self._ours)

    def question(self):
        """What was printed since the last answer, once the command asks."""
        wait_until(lambda: QUESTION in self._read() or self._child.poll() is not None, 60)
        assert QUESTION in self._read(), f"it ended without asking:\n{self._unread}"
        return self._unread

    def answer(self, word):
        self.question()
        self._unread = ""
        os.write(self._ours, f"{word}\n".encode())

    def end(self, expect):
        """What was printed since the last answer, once the command has ended with this exit code."""
        wait_until(lambda: QUESTION in self._read() or self._child.poll() is not None, 60)
        assert "Traceback" not in self._read(), self._unread
        assert self._child.poll() == expect, self._unread
        return self._unread

    def _read(self):
        with contextlib.suppress(OSError):  # Linux's word for a terminal whose other end is closed
            while select.select([self._ours], [], [], 0)[0] and (data := os.read(self._ours, 65536)):
                self._unread += data.decode(errors="replace")
        return self._unread
