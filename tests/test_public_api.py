import json
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import elman as package
from tests.rigs.processes.command import CHECKOUT
from tests.rigs.witness import DAY

PAGE = (CHECKOUT / "docs/python.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", PAGE, re.S)


def modules_after(code):
    program = f"import sys; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
    return subprocess.check_output([sys.executable, "-c", program], cwd=CHECKOUT, text=True).split()


def test_importing_elman_imports_nothing_else_and_using_it_never_imports_asab():
    assert modules_after("import elman") == ["elman"]
    assert not {"asab", "apscheduler", "click", "rich"} & set(modules_after("from elman import *"))


def test_the_public_names_are_documented_and_the_package_is_marked_as_typed():
    assert (
        sorted(re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\| [`\w, ]+ \|", PAGE)))) == package.__all__
    )
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__
    assert not hasattr(package, "Workspace")
    assert Path(package.__file__).with_name("py.typed").exists()


def test_the_examples_print_what_the_page_says(elman, clean_kafka, capsys):
    witness = clean_kafka.witness
    witness.create_topic("events.acme.firewall", retention=-1)
    assert len(EXAMPLES) == PAGE.count("```python")
    with mock.patch.dict(os.environ, elman.environment(), clear=True):
        for code, printed in EXAMPLES:
            exec(code.replace("kafka-1:9092", clean_kafka.bootstrap), {})
            assert capsys.readouterr().out == printed

    retentions = {"events.acme.firewall": 3 * DAY, "events.globex.vpn": 30 * DAY, "invoices": 30 * DAY}
    assert witness.retentions(retentions) == retentions
    assert len(witness.layout("invoices")) == 4
    assert {line["principal"] for line in elman.audit(topic="invoices")} == {"provisioning"}
    assert not elman.audit(topic="orders")  # the in-memory cluster's lines stay out of the real log
    assert len(witness.consume("_elman.audit")) == len(elman.audit())


async def test_a_loss_raises_until_it_is_accepted(tmp_path):
    admin = package.InMemoryAdmin()
    audited = package.AuditedAdmin(admin, state_dir=tmp_path)
    await audited.create_topic(package.NewTopic("orders"))
    await admin.append_records("orders", 0, [package.Record(None, b"old", 1)])
    with pytest.raises(package.Conflict, match="1 record"):
        await audited.set_config("orders", {"retention.ms": "1d"})
    with pytest.raises(package.Conflict, match="1 record"):
        await audited.delete_records("orders", {0: 1})
    with pytest.raises(ValueError, match="no topic name"):
        await audited.set_config("*", {"retention.ms": "1d"})
    assert await audited.set_config("orders", {"retention.ms": DAY}, accept_loss=True) == 1
    lines = (tmp_path / "audit.jsonl").read_text().splitlines()
    assert [json.loads(line)["action"] for line in lines] == ["topic_create", "config_set"]


async def test_the_kafka_user_in_the_audit_log_is_the_admins_own(elman, secured, tenant):
    with mock.patch.dict(os.environ, elman.environment(), clear=True):
        async with package.KafkaAdmin(secured.connection("PLAIN", "admin")) as admin:
            await package.AuditedAdmin(admin).create_topic(package.NewTopic(tenant))
    assert [line["kafkaUser"] for line in elman.audit()] == ["admin"]
