"""The wall clock, for what is stored or shown. Waits use `time.monotonic`, which never steps."""

import time
from datetime import UTC, datetime


def now_ms() -> int:
    return int(time.time() * 1000)


def format_time(at_ms: int) -> str:
    """The time in UTC, so that it reads the same on every node."""
    try:
        return datetime.fromtimestamp(at_ms // 1000, UTC).strftime("%Y-%m-%d %H:%M:%SZ")
    except (OverflowError, OSError, ValueError):
        return f"{at_ms} ms after 1970"
