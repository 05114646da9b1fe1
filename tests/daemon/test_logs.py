"""Each case runs in a process of its own, since importing asab changes a process's logging."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

START = """\
import asyncio, logging, os, sys
import asab
from elman.config.load import load_config
from elman.config.problems import ConfigError
from elman.daemon.logs import asab_logging_sections, configure_logging
config = load_config([sys.argv[1]], environ={})
asyncio.set_event_loop(asyncio.new_event_loop())
asab.Config.read_dict(asab_logging_sections(config))
asab.Application(args=[])
try:
    configure_logging(config)
except ConfigError as error:
    sys.exit(str(error))
log = logging.getLogger("elman.sweep")
"""


@pytest.fixture
def start(tmp_path):
    """`start(settings, script, launch, **streams)` gives the process."""
    processes = []

    def start(settings, script, launch, **streams):
        (tmp_path / "elman.conf").write_text(settings)
        command = [sys.executable, "-c", START + script, "elman.conf"]
        environ = {"TZ": "XXX-9", "PYTHONPATH": str(Path(__file__).parents[2]), "HOME": str(tmp_path)}
        processes.append(launch(command, cwd=tmp_path, env=environ, **streams))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def run(start, forks):
    """`run(settings, script)` gives the lines of stderr."""

    def run(settings, script):
        reading, writing = os.pipe()
        with os.fdopen(reading) as said:
            with Path(os.devnull).open("r+b") as nothing, os.fdopen(writing, "w") as stderr:
                process = start(settings, script, forks.start, stdin=nothing, stdout=nothing, stderr=stderr)
            process.wait(60)
            return said.read().splitlines()

    return run


def test_by_default_stderr_gets_one_plain_line_for_each_of_elmans_records(run):
    script = r"""
log.debug("hidden")
log.info("topic %s", "a\n\x1b[2Jb", extra={"fields": {"id": "left out"}})
log.error("failed", exc_info=ValueError("why"))
for name in ("aiokafka.conn", "apscheduler.scheduler", "aiohttp.access"):
    logging.getLogger(name).warning("chatter")
logging.getLogger("asab.application").log(25, "is ready")
"""
    lines = [line.split(" ", 2)[2] for line in run("", script)]
    assert lines == [r"INFO elman.sweep topic a\n\x1b[2Jb", r"ERROR elman.sweep failed\nValueError: why"]


def test_json_lines_carry_the_fields(run):
    (line,) = run("[logging]\nformat=json", r'log.info("a\nb", extra={"fields": {"topic": "t"}})')
    record = json.loads(line)
    assert abs(datetime.fromisoformat(record.pop("time")) - datetime.now(UTC)).total_seconds() < 3600
    assert record == {"level": "INFO", "logger": "elman.sweep", "message": "a\nb", "fields": {"topic": "t"}}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("level=NOTICE", ["info"]),
        ("level=warn", []),
        ("verbose=yes", ["debug", "info"]),
        ("level=ERROR\nlevels=\n  aiokafka DEBUG", ["library"]),
    ],
)
def test_levels_choose_what_is_logged_but_never_a_login(run, settings, expected):
    script = """
from aiokafka.protocol.admin import SaslAuthenticateRequest_v1 as Login
log.debug("debug"); log.info("info")
logging.getLogger("aiokafka.conn").debug("library")
logging.getLogger("aiokafka.conn").debug("Request: %s", Login(b"hunter2"))
"""
    assert [line.split()[-1] for line in run(f"[logging]\n{settings}", script)] == expected


@pytest.mark.parametrize(
    ("descriptor", "expected"),
    [(2, ["<7>a", "<6>a", "<5>a", "<4>a", "<3>a", "<2>a"]), (0, ["a"] * 6)],
    ids=["stderr is the journal", "the variable was only inherited"],
)
def test_lines_for_the_journal_carry_their_priority(run, descriptor, expected):
    script = f"""
file = os.fstat({descriptor})
os.environ["JOURNAL_STREAM"] = "%d:%d" % (file.st_dev, file.st_ino)
configure_logging(config)
for level in (10, 20, 25, 30, 40, 50):
    log.log(level, "a")
"""
    assert run("[logging]\nlevel=DEBUG\n[logging:console]\nformat=%(message)s", script) == expected


def test_the_file_rotates_by_size_and_keeps_its_backups(run, tmp_path):
    settings = "[logging:file]\npath=logs/a.log\nformat=%(message)s\nbackup_max_bytes=10\nbackup_count=2\n"
    assert run(settings + "[logging:console]\nenabled=no", "for n in range(4): log.info('line %d', n)") == []
    files = {path.name: path.read_text() for path in (tmp_path / "logs").iterdir()}
    assert files == {"a.log": "line 3\n", "a.log.1": "line 2\n", "a.log.2": "line 1\n"}


def test_the_file_rotates_by_time_and_follows_logrotate(run, tmp_path):
    script = """
import time
log.info("one"); os.rename("a.log", "moved"); log.info("two")
later = time.monotonic() + 3600
time.monotonic = lambda: later
log.info("three")
"""
    assert len(run("[logging:file]\npath=a.log\nformat=%(message)s\nrotate_every=1H", script)) == 3
    assert [(tmp_path / name).read_text() for name in ("moved", "a.log.1", "a.log")] == [
        "one\n",
        "two\n",
        "three\n",
    ]


def test_a_file_that_cannot_be_opened_is_a_config_error(run, tmp_path):
    (tmp_path / "taken").mkdir()
    expected = f"elman.conf:2: path: cannot open {tmp_path}/taken for the log: Is a directory"
    assert run("[logging:file]\npath=taken", "") == [expected]


def test_a_file_that_cannot_grow_is_reported_once(run):
    script = (
        "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))\nfor n in range(3): log.info('x')"
    )
    (line,) = run("[logging:file]\npath=a.log\n[logging:console]\nenabled=no", script)
    assert "cannot write the log" in line


def test_configuring_again_replaces_outputs_and_levels(run):
    script = "configure_logging(load_config([os.devnull], environ={})); log.info('once')"
    (line,) = run("[logging]\nformat=json\nlevels=elman.sweep ERROR", script)
    assert line.endswith("INFO elman.sweep once")


def test_syslog_gets_rfc_3164_on_a_unix_socket(run):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(f"{folder}/log")
        server.settimeout(30)
        run(f"[logging:syslog]\nenabled=true\naddress={folder}/log", r"log.warning('a\nb')")
        line = server.recv(9999).decode()
    assert re.fullmatch(r"<132>\w{3} [ \d]\d [\d:]{8} \S+ elman\[\d+\]:WARNING elman.sweep a\\nb", line)


def test_syslog_gets_rfc_5424_in_utc_over_udp(run):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(30)
        address = f"udp://127.0.0.1:{server.getsockname()[1]}"
        run(f"[logging:syslog]\nenabled=yes\nformat=5\naddress={address}", "log.info('hello')")
        line = server.recv(9999).decode()
    stamp = re.fullmatch(r'<134>1 (\S+) \S+ elman \d+ elman.sweep \[log l="INFO"\] hello', line)[1]
    assert abs(datetime.fromisoformat(stamp) - datetime.now(UTC)).total_seconds() < 3600


def test_syslog_over_tcp_waits_for_the_server_and_reconnects(start):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(30)
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        settings = (
            f"[logging:console]\nenabled=no\n[logging:syslog]\nenabled=yes\nformat=json\naddress={address}"
        )
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = start(settings, "log.info('one'); input(); log.info('two')", subprocess.Popen, **pipes)
        assert f"cannot reach syslog at {address}" in process.stderr.readline()
        server.listen()

        def receive():
            connection, _ = server.accept()
            with connection, connection.makefile() as lines:
                return json.loads(lines.readline())["message"]

        assert receive() == "one"
        process.communicate("\n", timeout=30)
        assert receive() == "two"
