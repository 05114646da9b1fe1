"""The filters that the list of topics and the plan have in common."""

import asyncio
from collections.abc import Sequence

from pydantic import Field

from elman.policy.decide import State
from elman.policy.rules import has_words
from elman.sweep.report import Report
from elman.tasks import batched
from elman.topics.read.catalog import filter_names
from elman.web.http.models import Paging, ShortText

MATCH_BATCH = 2000


class TopicQuery(Paging):
    prefix: ShortText = ""
    search: ShortText = Field(
        "", description="Words that the name has, or patterns. It finds internal topics."
    )
    tenant: ShortText | None = None
    state: State | None = None


async def matching(names: Sequence[str], query: TopicQuery, plan: Report | None) -> list[str]:
    """The names that pass the query. Kafka's and elman's own topics pass only by a search or their prefix."""
    results = plan.results if plan else {}
    tenants = () if query.tenant is None else (query.tenant,)
    words = query.search.split()
    found: list[str] = []
    for batch in batched(names, MATCH_BATCH):
        found += [
            name
            for name in filter_names(batch, prefix=query.prefix, tenants=tenants, internal=bool(words))
            if (query.state is None or (name in results and results[name].state is query.state))
            and (not words or has_words(name, words))
        ]
        await asyncio.sleep(0)
    return found
