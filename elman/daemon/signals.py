"""Blocks signals while the process starts or stops.

One that arrives during the imports would kill the daemon, and one during asab's start-up would be lost.
A blocked signal is delivered as soon as the daemon can act on it.
"""

import signal

_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


def hold() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)


def release() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
