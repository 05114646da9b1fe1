"""One daemon serves most of these tests. It sweeps when it starts and then only when a test asks."""

import pytest

from tests.rigs.processes.command import Elman
from tests.rigs.waiting import wait_until
from tests.web.rigs import Client, with_tokens


@pytest.fixture(scope="package")
def home(kafka, tmp_path_factory):
    installation = Elman(tmp_path_factory.mktemp("web"), kafka.bootstrap)
    yield installation
    installation.close()


@pytest.fixture(scope="package")
def daemon(kafka, home):
    kafka.witness.wipe()
    config = with_tokens(home, "[elman]\nnode_id=main\n[admin]\nallowed_hosts=elman.example")
    daemon = home.start("-c", config, interval="1h").wait_ready()
    wait_until(lambda: daemon.roles == ["leader"])
    return daemon


@pytest.fixture
def api(daemon):
    return Client(daemon)


@pytest.fixture
def witness(kafka):
    return kafka.witness
