"""What the demo runs on: a cluster, a config file and a state folder, all removed when it ends."""

import secrets
import shlex
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from elman.cluster.in_memory.admin import InMemoryAdmin
from elman.cluster.kafka import KafkaAdmin
from elman.config.load import load_config
from elman.config.model import Config
from elman.config.sizes import MIB
from elman.demo.broker import LocalBroker
from elman.demo.jars import DEFAULT_VERSION, is_cached, kafka_jars, missing_programs
from elman.demo.lanes import RULES


@dataclass(frozen=True, slots=True)
class DemoEnvironment:
    config: Config
    admin: Callable[[], KafkaAdmin | InMemoryAdmin]
    """Returns an admin. Call it again for each event loop."""
    kafka_configs: Path | None = None
    """A script that runs Kafka's own tool against the broker. None on the in-memory cluster."""


@contextmanager
def demo_environment(*, in_memory: bool, say: Callable[[str], None]) -> Iterator[DemoEnvironment]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="elman-demo-")))
        if not in_memory and (missing := missing_programs(tools=True)):
            say(f"A real Kafka needs {' and '.join(missing)} on the PATH. Using the in-memory cluster.")
            in_memory = True
        if in_memory:
            admin = InMemoryAdmin()
            admin.set_disk(32 * MIB)  # It is small enough for the samples to show on it.
            yield DemoEnvironment(_write_config(folder, "in-memory.invalid:9092"), lambda: admin)
            return
        if not (is_cached() and is_cached(tools=True)):
            say(f"Fetching Apache Kafka {DEFAULT_VERSION} with Maven. This happens once.")
        tools = kafka_jars(tools=True)
        say(f"Starting Apache Kafka {DEFAULT_VERSION}.")
        broker = stack.enter_context(LocalBroker())
        config = _write_config(folder, broker.bootstrap)
        script = _write_kafka_configs_script(folder, tools, broker.bootstrap)
        yield DemoEnvironment(config, lambda: KafkaAdmin(config.connection), script)


def _write_config(folder: Path, bootstrap: str) -> Config:
    path = folder / "elman.conf"
    (folder / "token").touch(0o600)
    (folder / "token").write_text(secrets.token_hex(16))
    path.write_text(
        f"[kafka]\nbootstrap_servers={bootstrap}\n\n"
        f"[elman]\ninterval=2s\nstate_dir={folder / 'state'}\n\n"
        f"[admin]\nadmin_address=127.0.0.1:0\n\n"
        f"[token:demo]\nrole=write\nfile={folder / 'token'}\n\n{RULES}"
    )
    return load_config([path], environ={})  # The user's ELMAN_* variables may name a real cluster.


def _write_kafka_configs_script(folder: Path, jars: Path, bootstrap: str) -> Path:
    path = folder / "kafka-configs"
    java = ["java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", f"{jars}/*"]
    command = shlex.join([*java, "org.apache.kafka.tools.ConfigCommand", "--bootstrap-server", bootstrap])
    path.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    path.chmod(0o700)
    return path
