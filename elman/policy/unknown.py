"""The value for something that elman could not find out."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Unknown:
    """Takes the place of a value, so that no code can mistake a failed read for an empty set or a zero."""

    cause: str | Exception

    def __str__(self) -> str:
        return str(self.cause)


NOT_ASKED = Unknown("elman did not ask Kafka for it")
