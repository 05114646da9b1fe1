"""Shorter values for elman/timings.py, which the forked commands and daemons run with."""

from elman import timings


def scaled(factor, *names):
    return {name: getattr(timings, name) * factor for name in names}


QUICK_POLLS = scaled(
    0.25, "HEARTBEAT_S", "CHECK_ROLE_EVERY_S", "READ_NODES_EVERY_S", "NODES_FRESH_S", "RELOAD_POLL_S"
) | scaled(0.25, "FOLLOW_POLL_S", "NOTIFY_POLL_S", "NOTIFY_FIRST_RETRY_S")
"""Every test has these. They say how often elman looks, and no deadline, so a slow machine fails no test."""

SHORT_SESSION = scaled(0.5, "SESSION_S", "LEASE_MARGIN_S", "NO_COORDINATOR_S", "COORDINATOR_TIMEOUT_S")
"""For a test that waits for a lease to end. Its safety rests on their ratios, so they scale as one."""
