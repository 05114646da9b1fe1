"""Why an operation was not even tried."""


class Invalid(ValueError):
    """What was asked makes no sense, whatever the cluster looks like."""


class NotFound(LookupError):
    """What was named, an exemption or an audit line, does not exist."""


class Conflict(Exception):
    """What was asked conflicts with the topic's state or with the policy."""


class NotAsShown(Conflict):
    """Consent was given, but to another loss than would now follow. Show the new one, and ask again."""
