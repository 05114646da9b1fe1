"""Asks the admin to confirm something, on the terminal."""

import signal
import sys

import click

GO_AHEAD = "Lost records cannot be brought back. Go ahead?"
CHANGED_MEANWHILE = "This is no longer what was shown, so it has not been done:"


def has_terminal() -> bool:
    return sys.stdin.isatty()


def confirm(question: str, *, abort: bool = True) -> bool:
    """The default is no. With `abort`, a no ends the command, so use that only before any change is made."""
    # With asyncio's own handler, Ctrl-C would not interrupt the wait for an answer.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return click.confirm(question, abort=True, err=True)
    except click.Abort:
        if abort:
            raise
        return False
    finally:
        signal.signal(signal.SIGINT, handler)
