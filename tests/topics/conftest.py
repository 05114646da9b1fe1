import pytest

from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.kafka import KafkaAdmin
from tests.topics.rigs import workspace_on


@pytest.fixture
async def live(kafka, tmp_path):
    """A workspace on the shared broker, through its proxy."""
    async with KafkaAdmin(kafka.proxy.bootstrap) as admin:
        yield workspace_on(admin, tmp_path)


@pytest.fixture
def fake(tmp_path):
    return workspace_on(InMemoryAdmin(), tmp_path)
