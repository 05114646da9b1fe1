"""What elman could not learn."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Unknown:
    """It stands where a value would, so that no code can take it for an empty set or a zero."""

    cause: str | Exception

    def __str__(self) -> str:
        return str(self.cause)


NOT_ASKED = Unknown("elman did not ask Kafka for it")
