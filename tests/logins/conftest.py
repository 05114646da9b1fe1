import pytest

from tests.cluster.conftest import connect  # noqa: F401
from tests.config.conftest import site  # noqa: F401


@pytest.fixture
def kerberos(federated, monkeypatch):
    """The broker, with this process and those that it starts set up for its KDC."""
    for name, value in federated.kdc.env.items():
        monkeypatch.setenv(name, value)
    return federated
