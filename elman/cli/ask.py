"""Questions on the terminal."""

import signal
import sys

import click

GO_AHEAD = "Lost records cannot be brought back. Go ahead?"
CHANGED_MEANWHILE = "This is no longer what was shown, so it has not been done:"


def has_terminal() -> bool:
    return sys.stdin.isatty()


def confirm(question: str, *, abort: bool = True) -> bool:
    """No is the default. With `abort` it ends the command; use that only while nothing has been changed."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's would not end the wait
    try:
        return click.confirm(question, abort=True, err=True)
    except click.Abort:
        if abort:
            raise
        return False
    finally:
        signal.signal(signal.SIGINT, handler)
