"""A program that imports elman once, and then forks a process for each command or daemon.

forks.py starts it and talks to it. It imports nothing of the tests, so that its children hold
only what elman's own process would.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import signal
import socket
import sys
import time
from pathlib import Path

import elman
from elman import timings
from elman.__main__ import main

_NOT_FOR_COMMANDS = ("daemon", "demo", "web")
"""Only a daemon imports these packages. With them comes asab, which replaces the process's logger class."""


def import_elman(kind):
    root = Path(elman.__file__).parent
    modules = [path.relative_to(root).with_suffix("").parts for path in sorted(root.glob("*/**/*.py"))]
    for parts in sorted(modules, key=lambda parts: parts[0] in _NOT_FOR_COMMANDS):
        if kind == "daemon" or parts[0] not in _NOT_FOR_COMMANDS:
            importlib.import_module(".".join(["elman", *parts]).removesuffix(".__init__"))


def serve(requests):
    """Returns only in a new process, with that process's orders. The server exits when its client does."""
    while True:
        message, descriptors, _, _ = socket.recv_fds(requests, 1, 4)
        if not message:
            os._exit(0)
        if os.fork() == 0:
            requests.close()
            return fork_and_watch(socket.socket(fileno=descriptors[0]), descriptors[1:])
        for descriptor in descriptors:
            os.close(descriptor)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def fork_and_watch(link, streams):
    """Returns in the child. The parent reports the child's id and then its exit code."""
    with link, link.makefile() as reader:
        orders = json.loads(reader.readline())
        if (pid := os.fork()) == 0:
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
                os.close(stream)
            return orders
        try:
            for stream in streams:
                os.close(stream)
            link.sendall(f"{pid}\n".encode())
            end = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
            link.sendall(f"{end.si_status if end.si_code == os.CLD_EXITED else -end.si_status}\n".encode())
            # The child is reaped only after the client has hung up, so that it never signals a reused id.
            reader.read()
            os.waitpid(pid, 0)
        finally:
            os._exit(0)


def obey(orders):
    os.chdir(orders["cwd"])
    os.environ.clear()
    os.environ.update(orders["env"])
    time.tzset()
    vars(timings).update(orders["timings"])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.enable()
    match orders["command"][1:]:
        case ["-m", "elman", *arguments]:
            sys.argv = [sys.modules[main.__module__].__file__, *arguments]
            main()
        case ["-c", script, *arguments]:
            sys.argv = ["-c", *arguments]
            exec(script, {"__name__": "__main__"})
        case other:
            sys.exit(f"the fork server cannot run {other}")


def skip_teardown(codes):
    """End a process that has called `sys.exit`, before Python frees its modules.

    Freeing them copies every inherited page, which is most of the cost of a short command.
    """
    if codes:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(codes[0])


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Exit handlers run once the threads have ended, and the first to be registered runs last.
    atexit.register(skip_teardown, exit_codes := [])
    gc.disable()
    import_elman(sys.argv[1])
    gc.freeze()  # Otherwise a child's collector would write to every inherited object, and so copy it.
    orders = serve(socket.socket(fileno=int(sys.argv[2])))
    try:
        obey(orders)
    except SystemExit as end:
        if isinstance(end.code, int):
            exit_codes.append(end.code)
        raise
