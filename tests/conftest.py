"""Fixtures for every test. The files named here, with each method's details, are under tests/rigs/.

`make test` runs several workers, each with brokers of its own. They start on first use and are shared by the
worker's tests, so name topics and groups after `tenant`. No test may rely on another having run before it.
ELMAN_TEST_KAFKA picks their version: 4.4.0 (the default), 3.9.1, or 3.5.2 in ZooKeeper mode.

    kafka, kafka3, secured      One broker; three (ids 1 to 3); one with TLS, SASL and ACLs. After each
                                test they are healed, and lose its proxy faults, consumers, defaults and ACLs.
                                Only `kafka` can serve a module's or a package's fixture.
    federated                   Like `secured`, with a .kdc (kdc.py) and an OAuth .issuer (issuer.py).
    clean_kafka, clean_kafka3,  The same, with every topic and group deleted first: for tests that sweep
    clean_secured               the whole cluster or use `_elman.*`.
    private_kafka               private_kafka({"num.partitions": 3}, version="3.5.2", brokers=1) starts a
                                cluster for this test alone. It costs seconds.
    jars                        The folder with Kafka's jars. A fixture that starts a broker by itself asks
                                for it, so that `make quick` leaves its tests out.
    tenant                      A name that no other test uses.
    elman                       The command line and the daemon, as processes.
    hooks                       hooks() starts a web server on loopback that takes notifications (hook.py).
    java                        Kafka's own Java consumers (java.py). Their groups outlive them, so give
                                them a `private_kafka`.

A cluster (kafka.py) has .bootstrap, .witness, .proxy, .ids, .release such as (4, 4, 0), .address(id),
and .kill(id), .restart(id), .freeze(id), .thaw(id), .heal(). Three brokers can do without one, not two;
call .wait_without(id) before the witness changes anything on the other two.
Brokers create topics on demand, and look for expired segments every second (3.5: from 30 s after start).

The witness (witness.py, with SECOND to DAY in milliseconds, and topic_witness.py) is confluent-kafka:

    witness = kafka.witness
    topic = witness.create_topic(f"events.{tenant}.fw", {"segment.ms": HOUR}, retention=-1, partitions=2)
    witness.produce(topic, ages=[9 * DAY, 5 * DAY, 0])    # or values, keys=, headers=, codec=, transaction=
    witness.commit("siem", topic, {0: 1})                 # or .live_consumer("siem", topic)
    witness.set_retention(topic, DAY)                     # beside a daemon that may undo it: wait=False
    wait_until(lambda: witness.watermarks(topic) == (2, 3))
    witness.retention(topic), .overrides(topic), .consume(topic), .layout(topic), .topics(), .groups()

The proxy (proxy.py) sees all traffic of a client that was given `kafka.proxy.bootstrap`:

    fault = kafka.proxy.drop_reply(Api.INCREMENTAL_ALTER_CONFIGS)    # close=False stays silent instead
    kafka.proxy.drop_request(api), .delay(api, seconds_or_event), .before(api, hook), .replay_stale()
    # Each strikes once, unless given times=N or None; also skip=N and containing="topic". See fault.hits.
    kafka.proxy.cut(), .restore(), .requests[Api.DESCRIBE_CONFIGS]

`secured` (secured.py) has the users elman, alice, bob and carol, without ACLs, and the super user admin:

    secured.grant("elman", "topic", "events.*", "describe", "alter_configs")    # and .revoke(...)
    secured.connection("SCRAM-SHA-256", "elman")    # or TLS, MTLS, PLAIN, SCRAM-SHA-512, OAUTHBEARER
    secured.ini("PLAIN", sasl_password="wrong")     # the same, as a [kafka] section
    secured.token("elman", lifetime=-60), .authority.issue("alice"), .stranger.file

`elman` (command.py, daemon.py) has its own state folder, and fails a test on any traceback:

    path = elman.config("[kafka]\\nretention.ms_max=14d")
    result = elman("plan", "--json", "-b", kafka.bootstrap, "-c", path, expect=0)
    result.code, .stdout, .stderr, .json
    daemon = elman.start("-b", kafka.bootstrap).wait_ready()    # elman.another().start(...) is a second node
    daemon.wait_sweeps(2), .metric("elman_topics", state="held"), .get("/ready"), .log, .stop(), .kill()
    elman.audit(topic=topic, outcome="applied")

A call that names no broker gets `elman.bootstrap`, a dead port unless the test sets it. A config file
with a `bootstrap_servers` line is trusted to name one. `Terminal(elman, *arguments)` (terminal.py) runs
a command that asks questions. `elman.ports.take()` gives a port that nothing else will take.

Commands and daemons are real processes, forked from one that has already imported elman (forks.py).
They poll more often than in production, and `elman.timings |= SHORT_SESSION` (timings.py) also halves
their sessions. After `elman.fresh = True`, or with a variable that Python reads as it starts, they are
`python -m elman` with the real timings.

`SmallDisks` (small_disks.py) is a broker whose log directories are small and really fill. The other brokers
use this machine's disk, so `run`, `doctor` and `risks` get `disk_at=100%` unless `elman.env` sets another.

order.py keeps the tests of a costly rig on one worker. A test marked `slow` starts early, and `make quick`
leaves it out.

Import `wait_until` and its async twin `eventually` from tests.rigs.waiting, and `require("promtool")`,
which skips without the program or fails when CI=true, from tests.rigs.programs.
"""

import contextlib
import gc
import signal
import uuid

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.rigs")

from tests.rigs import order, programs  # noqa: E402
from tests.rigs.brokers.federated import FederatedKafka  # noqa: E402
from tests.rigs.brokers.java import JavaClients  # noqa: E402
from tests.rigs.brokers.kafka import Kafka  # noqa: E402
from tests.rigs.brokers.secured import SecuredKafka  # noqa: E402
from tests.rigs.hook import Hook  # noqa: E402
from tests.rigs.processes.command import Elman  # noqa: E402
from tests.rigs.processes.forks import Forks  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

_shared_clusters = {}


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="run only the tests that need no broker and are not slow"
    )


def pytest_configure(config):
    programs.brokers_allowed = not config.getoption("quick")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What collection imports stays for good, so the garbage collector need not walk it, then or later."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if not order.is_quick(item)])
        items[:] = filter(order.is_quick, list(items))
    order.arrange(items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(nextitem):
    """Even an idle broker takes a share of a core, so the rarer clusters end with their last test."""
    try:
        return (yield)
    finally:
        for name in _shared_clusters.keys() - {"kafka", *getattr(nextitem, "fixturenames", ())}:
            _shared_clusters.pop(name).stop()


def _shared(name, cluster):
    """The running cluster of this name, or else this one, started."""
    if name not in _shared_clusters:
        _shared_clusters[name] = cluster.start()
        cluster.witness.start_coordinator()
    return _shared_clusters[name]


@pytest.fixture(scope="session")
def jars():
    """Every fixture that starts a broker asks for this one, by which `--quick` knows what to leave out."""
    return programs.require_kafka()


@pytest.fixture(scope="session")
def kafka(jars):
    yield _shared("kafka", Kafka(heap="512m"))
    _shared_clusters.pop("kafka").stop()


@pytest.fixture
def kafka3(jars):
    return _shared("kafka3", Kafka(3))


@pytest.fixture
def secured(jars):
    return _shared("secured", SecuredKafka())


@pytest.fixture
def federated(jars):
    return _shared("federated", FederatedKafka())


@pytest.fixture(scope="session", autouse=True)
def forks():
    with contextlib.closing(Forks()) as Elman.forks:
        yield Elman.forks


@pytest.fixture(autouse=True)
def _tidy_shared_clusters(request):
    """Set up before the test's other fixtures, so it runs after its daemons are gone."""
    yield
    for name, cluster in _shared_clusters.items():
        if name in request.fixturenames:
            cluster.tidy()
            if f"clean_{name}" in request.fixturenames:
                # Such a test may leave an exemption, say of `*.a`, that would cover the next tests' topics.
                own = [topic for topic in cluster.witness.topics() if topic.startswith("_elman.")]
                cluster.witness.delete_topics(*own)


@pytest.fixture
def clean_kafka(kafka):
    kafka.witness.wipe()
    return kafka


@pytest.fixture
def clean_kafka3(kafka3):
    kafka3.witness.wipe()
    return kafka3


@pytest.fixture
def clean_secured(secured):
    secured.witness.wipe()
    return secured


@pytest.fixture
def private_kafka(jars):
    with contextlib.ExitStack() as stack:

        def start(properties=None, *, secured=False, **options):
            return stack.enter_context((SecuredKafka if secured else Kafka)(properties=properties, **options))

        yield start


@pytest.fixture
def tenant():
    return f"t{uuid.uuid4().hex[:10]}"


@pytest.fixture
def elman(tmp_path):
    installation = Elman(tmp_path / "elman")
    yield installation
    installation.close()


@pytest.fixture
def java(tmp_path):
    clients = JavaClients(tmp_path)
    yield clients
    clients.close()


@pytest.fixture
def hooks():
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(contextlib.closing(Hook()))
