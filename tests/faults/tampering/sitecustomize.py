"""Python loads this into an elman that has this folder on its PYTHONPATH. It touches that process alone.

KILL_AT_STEP=N   SIGKILL the process at its Nth step on disk: just before or after an fsync or a rename.
CLOCK_FILE=PATH  Shift the process's wall clock by the seconds in that file, whenever they change.
"""

import datetime
import itertools
import os
import signal
import sys
import threading
import time
from pathlib import Path


def kill_at_step(last):
    steps = itertools.count(1)

    def step():
        if next(steps) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    def between_steps(call):
        def stepping(*arguments):
            step()
            call(*arguments)
            step()

        return stepping

    os.fsync, os.replace = between_steps(os.fsync), between_steps(os.replace)


def follow_clock(file):
    real_time, real_datetime, shift = time.time, datetime.datetime, 0

    class LikeDatetime(type):
        def __instancecheck__(cls, value):
            return isinstance(value, real_datetime)

    class Shifted(real_datetime, metaclass=LikeDatetime):
        @classmethod
        def now(cls, tz=None):
            return real_datetime.fromtimestamp(time.time(), tz)

    time.time = lambda: real_time() + shift
    while True:
        if (wanted := int(file.read_text())) != shift:
            for name, module in list(sys.modules.items()):
                ours = name.startswith(("elman", "apscheduler", "asab"))
                if ours and vars(module).get("datetime") is real_datetime:
                    module.datetime = Shifted
            shift = wanted
        time.sleep(0.02)


if "KILL_AT_STEP" in os.environ:
    kill_at_step(int(os.environ["KILL_AT_STEP"]))
if "CLOCK_FILE" in os.environ:
    threading.Thread(target=follow_clock, args=[Path(os.environ["CLOCK_FILE"])], daemon=True).start()
