"""Requests made up from the served document. They would wreck a shared broker, so they get none."""

import pytest
import schemathesis
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.specs.openapi.checks import positive_data_acceptance

from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.demo.lanes import create_samples
from elman.web.http.limits import Rate, RequestLimits
from elman.web.routes import ROUTES
from tests.web.rigs import bearer, node_on, serving

EXAMPLES = 15
UNLIMITED = Rate(10**6, 10**6)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    async def node():
        await create_samples(admin := InMemoryAdmin())
        return node_on(admin, tmp_path_factory.mktemp("openapi"))

    with serving(node, RequestLimits(writes=UNLIMITED, failed_logins=UNLIMITED)) as served:
        yield served


@pytest.fixture(scope="module")
def document(served):
    document = schemathesis.openapi.from_url(f"{served.url}/admin/openapi.json")
    document.validate()
    return document


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.handler.__name__)
def test_every_answer_is_one_that_the_document_describes(document, route):
    operation = document[route.path][route.method]
    modes = list(GenerationMode) if route.arguments else [GenerationMode.POSITIVE]

    @seed(7)
    @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes]), st.booleans())
    def check(case, is_known):
        if is_known and "name" in case.path_parameters and case.meta.generation.mode.is_positive:
            case.path_parameters["name"] = "events.acme.firewall"
        # No schema can say which cursors and config keys are good, so some valid requests are refused.
        case.call_and_validate(headers=bearer("ops"), excluded_checks=[positive_data_acceptance])

    check()
