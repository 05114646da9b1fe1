"""The filters that the list of topics and the plan have in common."""

import asyncio
from collections.abc import Sequence

from elman.policy.decide import State
from elman.policy.rules import is_internal, parse_lane_topic
from elman.sweep.report import Report
from elman.tasks import batched
from elman.web.http.models import Paging, ShortText

MATCH_BATCH = 2000


class TopicQuery(Paging):
    prefix: ShortText = ""
    tenant: ShortText | None = None
    state: State | None = None


async def matching(names: Sequence[str], query: TopicQuery, plan: Report | None) -> list[str]:
    """Kafka's own topics and elman's are there only if the prefix asks for them."""
    prefix, results = query.prefix, plan.results if plan else {}
    found: list[str] = []
    for batch in batched(names, MATCH_BATCH):
        found += [
            name
            for name in batch
            if name.startswith(prefix)
            and (prefix.startswith("_") or not is_internal(name))
            and (query.state is None or ((one := results.get(name)) and one.state is query.state))
            and (query.tenant is None or ((lane := parse_lane_topic(name)) and lane.tenant == query.tenant))
        ]
        await asyncio.sleep(0)
    return found
