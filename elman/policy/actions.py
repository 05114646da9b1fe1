"""What an audit line can be about. docs/audit.md says when each is written."""

from enum import StrEnum


class Action(StrEnum):
    CORRECT = "correct"
    HOLD = "hold"
    OBSERVED = "observed"
    REVERT = "revert"
    EXEMPT_ADD = "exempt_add"
    EXEMPT_REMOVE = "exempt_remove"
    EXEMPT_EXPIRE = "exempt_expire"
    RELOAD = "reload"
    CONFIG_SET = "config_set"
    CONFIG_RESET = "config_reset"
    TOPIC_CREATE = "topic_create"
    PARTITIONS_CREATE = "partitions_create"
    RECORDS_DELETE = "records_delete"
    RISK = "risk"
    RISK_END = "risk_end"
    LOST = "lost"
    ADJUST = "adjust"
    START = "start"
    APPEARED = "appeared"
    DELETED = "deleted"
    SUMMARY = "summary"


CONFIG_ACTIONS = frozenset(
    {Action.CORRECT, Action.ADJUST, Action.REVERT, Action.CONFIG_SET, Action.CONFIG_RESET}
)
"""elman's writes whose `before` and `after` are topic configs, which can be read back and reverted."""
EXEMPTION_ACTIONS = frozenset({Action.EXEMPT_ADD, Action.EXEMPT_REMOVE, Action.EXEMPT_EXPIRE})
"""The `topic` of such a line is a pattern."""
OTHERS_ACTIONS = frozenset({Action.OBSERVED, Action.APPEARED, Action.DELETED})
"""What elman saw and did not do. Kafka does not tell who did it."""
