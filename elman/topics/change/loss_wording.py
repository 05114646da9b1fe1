"""A loss in words, and as JSON."""

from collections.abc import Iterable
from typing import Any

from elman.config.sizes import format_size
from elman.policy.loss import Cause, Loss
from elman.shapes import impact_json
from elman.sweep.notes import format_impact, format_lag
from elman.text import count, some_of

_SENTENCES = {
    Cause.TIME: "retention.ms would expire {}",
    Cause.SIZE: "retention.bytes would expire {}",
    Cause.COMPACTION: "compaction keeps only the last record of each key, and would remove {}",
    Cause.TIERING: "turning remote storage off would remove {}",
    Cause.DELETION: "this would delete {}",
}


def loss_message(loss: Loss) -> str:
    impact = loss.impact
    if impact is None:
        amount = "an unknown number of records"
    elif loss.at_most or loss.cause is Cause.DELETION:
        size = f" (about {format_size(impact.bytes)})" if impact.bytes else ""
        amount = "up to " * loss.at_most + count(impact.records_soon + impact.undated, "record") + size
    else:
        amount = format_impact(impact)
    words = _SENTENCES[loss.cause].format(amount)
    if loss.unread_groups:
        words += f"; not yet read by {some_of([format_lag(lag) for lag in loss.unread_groups], 5)}"
    return words + (f"; {loss.doubt}" if loss.doubt else "")


def losses_message(losses: Iterable[Loss]) -> str:
    return "; ".join(map(loss_message, losses))


def loss_json(loss: Loss) -> dict[str, Any]:
    return {
        "cause": loss.cause,
        "impact": impact_json(loss.impact),
        "atMost": loss.at_most,
        "message": loss_message(loss),
    }
