"""Waiting for a condition, never for a fixed time."""

import asyncio
import inspect
import time


def wait_until(condition, timeout=45, what=None):
    """Return the first true value of `condition()`. A failed `assert` in it counts as not yet."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            if last := condition():
                return last
        except AssertionError as failure:
            last = failure
        if time.monotonic() > deadline:
            raise _timed_out(condition, timeout, what, last)
        time.sleep(_pause(deadline, timeout))


async def eventually(condition, timeout=45, what=None):
    """`wait_until` that keeps the event loop running. `condition` may be async."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            last = condition()
            if inspect.isawaitable(last):
                last = await last
            if last:
                return last
        except AssertionError as failure:
            last = failure
        if time.monotonic() > deadline:
            raise _timed_out(condition, timeout, what, last)
        await asyncio.sleep(_pause(deadline, timeout))


def _pause(deadline, timeout):
    """Most conditions come true at once. The others are asked less often, since asking takes CPU time."""
    waited = time.monotonic() - (deadline - timeout)
    return min(max(0.01, waited / 8), 0.2)


def _timed_out(condition, timeout, what, last):
    if what is None:
        try:
            what = inspect.getsource(condition).strip()
        except (OSError, TypeError):
            what = repr(condition)
    return AssertionError(f"waited {timeout} s in vain for: {what}\nlast result: {last!r}")
