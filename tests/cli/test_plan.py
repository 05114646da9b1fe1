import os
import pty
import socket
import subprocess

import pytest

from tests.rigs.witness import DAY, HOUR


def test_the_table_puts_what_needs_attention_first_in_days_and_hours(kafka, elman, tenant):
    witness = kafka.witness
    witness.create_topic(f"events.{tenant}.a", retention=2 * DAY)
    witness.create_topic(f"events.{tenant}.b", retention=90 * 60_000)
    witness.produce(witness.create_topic(f"events.{tenant}.c", retention=-1), ages=[9 * DAY])

    lines = elman("plan", f"events.{tenant}.*", "-b", kafka.bootstrap, expect=0).stdout.splitlines()

    assert [line.split()[:6] for line in lines[:4]] == [
        ["STATE", "TOPIC", "RETENTION", "TARGET", "REASON", "HOLD"],
        ["held", f"events.{tenant}.c", "unlimited", "3d", "above_max", "unconfirmed"],
        ["drift", f"events.{tenant}.b", "1h30m", "3d", "below_min"],
        ["ok", f"events.{tenant}.a", "2d"],
    ]
    assert lines[-1] == "3 topics: 1 held, 1 drift, 1 ok"


def test_an_argument_that_gives_no_row_is_accounted_for(kafka, elman, tenant):
    topic = kafka.witness.create_topic(f"events.{tenant}.firewall", retention=DAY)
    unmanaged = kafka.witness.create_topic(f"orders-{tenant}")

    result = elman("plan", f"{topic}l", unmanaged, "[bold]x*", "-b", kafka.bootstrap, expect=1)

    assert f"did you mean {topic}?" in result.stderr
    assert f"{unmanaged} is not managed" in result.stderr
    assert "no managed topic matches [bold]x*" in result.stderr
    assert f"{topic}l" not in kafka.witness.topics()


def test_apply_refuses_while_the_config_says_dry_run(kafka, elman, tenant):
    topic = kafka.witness.create_topic(f"events.{tenant}.fw", retention=HOUR)

    result = elman(
        "apply", topic, "-b", kafka.bootstrap, "-c", elman.config("[elman]\ndry_run=yes"), expect=2
    )

    assert "elman.conf:2" in result.stderr
    assert kafka.witness.retention(topic) == HOUR


@pytest.mark.parametrize("listens", [False, True], ids=["refused", "silent"])
def test_an_unreachable_broker_gives_one_line_and_exit_1(elman, listens):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        address = f"127.0.0.1:{port.getsockname()[1]}"
        result = elman("apply", "-b", address, expect=1)
    [line] = result.stderr.splitlines()
    assert address in line
    assert result.stdout == ""


def test_progress_shows_on_a_terminal_and_stays_out_of_the_result(clean_kafka, elman):
    topic = clean_kafka.witness.create_topic("events.acme.fw", retention=-1)
    arguments = ("plan", topic, "--json", "-b", clean_kafka.bootstrap)
    screen, terminal = pty.openpty()
    environment = elman.environment(arguments, {"TERM": "xterm"})
    done = subprocess.run(
        elman.command(*arguments), env=environment, stdout=subprocess.PIPE, stderr=terminal, check=True
    )
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)

    assert b"Connecting" in shown
    piped = elman(*arguments)
    assert (done.stdout.decode(), "") == (piped.stdout, piped.stderr)
