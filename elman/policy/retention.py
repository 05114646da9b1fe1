"""How long a topic keeps records. Unlike Kafka's -1, an unlimited retention sorts above every number."""

import math
from dataclasses import dataclass

from elman.policy.durations import format_duration, parse_duration


@dataclass(frozen=True, order=True, slots=True)
class Retention:
    """A retention time. `ms` is a whole number, or infinity for unlimited."""

    ms: int | float

    @classmethod
    def from_kafka(cls, value: int | str) -> "Retention":
        """Read milliseconds as Kafka and elman's JSON give them, where a negative number is unlimited."""
        ms = int(value)
        return UNLIMITED if ms < 0 else cls(ms)

    @classmethod
    def parse(cls, text: str) -> "Retention":
        """Read a duration, `-1` or `unlimited`. Raises a ValueError that says what is wrong."""
        if text.strip().lower() in ("-1", "-1.0", "unlimited"):
            return UNLIMITED
        return cls(parse_duration(text))

    @property
    def unlimited(self) -> bool:
        return self.ms == math.inf

    def to_kafka(self) -> int:
        return -1 if self.unlimited else int(self.ms)

    def cutoff_ms(self, now_ms: int) -> int:
        """The timestamp before which records are expired.

        It is never negative, because ListOffsets takes negative timestamps for "latest" and "earliest".
        """
        return 0 if self.ms >= now_ms else now_ms - int(self.ms)

    def __str__(self) -> str:
        return "unlimited" if self.unlimited else format_duration(int(self.ms))


UNLIMITED = Retention(math.inf)
