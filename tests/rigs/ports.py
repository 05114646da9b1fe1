"""Ports that no other worker or test run takes, even while nothing listens on them."""

import random
import socket

from elman.demo.server import HOST

# These lie below the ports of `elman demo`, and below those that the system gives to outgoing connections.
_RANGE = range(10_000, 20_000)
_dice = random.SystemRandom()


class Ports:
    """Reserves a TCP port by holding the UDP port of the same number, which only one socket can do."""

    def __init__(self):
        self._held = []

    def __del__(self):
        self.release()

    def take(self):
        for port in _dice.sample(_RANGE, 100):
            reservation = socket.socket(type=socket.SOCK_DGRAM)
            try:
                reservation.bind((HOST, port))
                with socket.socket() as probe:
                    probe.bind((HOST, port))
            except OSError:
                reservation.close()
            else:
                self._held.append(reservation)
                return port
        raise RuntimeError(f"no free port on {HOST} between {_RANGE.start} and {_RANGE.stop}")

    def release(self):
        while self._held:
            self._held.pop().close()
