import asyncio
import threading

import pytest

from elman import timings
from elman.cluster.errors import LoginFailed
from elman.config.connection import Connection
from elman.tasks import off_loop
from tests.cluster.test_login import refusal
from tests.rigs.brokers.kdc import REALM, Kdc
from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY, HOUR


def connection(kafka, **keys):
    options = {f"sasl_kerberos_{key}": str(value) for key, value in keys.items()}
    return Connection((kafka.kerberos_address,), "SASL_PLAINTEXT", "GSSAPI", sasl_options=options)


def properties(kafka, options):
    return (
        f"bootstrap.servers={kafka.kerberos_address}\nsecurity.protocol=SASL_PLAINTEXT\n"
        "sasl.kerberos.service.name=kafka\n"
        f"sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required \\\n  {options};\n"
    )


def test_a_daemon_logs_in_with_the_keytab_of_a_client_properties(kerberos, elman, tenant):
    topic = kerberos.witness.create_topic(f"events.{tenant}.fw", retention=HOUR)
    principal, keytab = f"elman/node-1@{REALM}", kerberos.kdc.keytab("elman/node-1")
    options = f'useKeyTab=true storeKey=true keyTab="{keytab}" principal="{principal}"'
    flag = "--command-config", elman.config(properties(kerberos, options), "client.properties")
    findings = elman("doctor", "--json", *flag, expect=1).json["items"]
    assert findings[0]["message"] == f"1 broker, over SASL_PLAINTEXT with GSSAPI as {principal}"
    assert any("--allow-principal User:elman " in (finding["command"] or "") for finding in findings)

    kerberos.grant("elman", "topic", topic, "describe", "alter_configs")
    daemon = elman.start(*flag)
    wait_until(lambda: kerberos.witness.retention(topic) == 3 * DAY)
    assert daemon.stop() == 0
    assert [line["kafkaUser"] for line in elman.audit(action="correct")] == [principal]


def test_the_tickets_of_kinit_do_without_a_keytab(kerberos, elman, tenant):
    topic = kerberos.witness.create_topic(tenant)
    kerberos.grant("alice", "topic", topic, "describe", "describe_configs")
    listing = (
        "topic",
        "list",
        "--command-config",
        elman.config(properties(kerberos, "useTicketCache=true"), "c"),
    )
    assert "run kinit, or set sasl_kerberos_keytab" in elman(*listing, expect=1).stderr
    assert topic in elman(*listing, env={"KRB5CCNAME": kerberos.kdc.cache("alice")}, expect=0).stdout


async def test_each_failure_has_its_own_message(kerberos, connect, tmp_path, monkeypatch):
    kdc = kerberos.kdc
    old, keytab = kdc.keytab("bob"), kdc.keytab("bob")

    async def said(**keys):
        return await refusal(connect(connection(kerberos, **keys)))

    assert (await connect(connection(kerberos, keytab=keytab)).describe_cluster()).brokers
    assert "export the keytab again" in await said(keytab=old, principal="bob")
    assert "has a key for sasl_kerberos_principal" in await said(keytab=keytab, principal="carol")
    assert "check sasl_kerberos_service_name" in await said(keytab=keytab, service_name="kafak")
    assert "the broker refused the Kerberos ticket" in await said(keytab=kdc.keytab("no/rule"))
    (tmp_path / "krb5.conf").write_text(Kdc.config_for(1))
    monkeypatch.setenv("KRB5_CONFIG", str(tmp_path / "krb5.conf"))
    assert "check that the KDC is up" in await said(keytab=keytab)


@pytest.mark.parametrize(("life", "is_renewed"), [("10 hours", False), ("20 seconds", True)])
async def test_a_ticket_is_reused_until_it_is_about_to_expire(kerberos, connect, tenant, life, is_renewed):
    first = connect(connection(kerberos, keytab=kerberos.kdc.keytab(tenant, f'-maxlife "{life}"')))

    async def log_in():
        async with first.with_own_connections(request_timeout=10) as admin:
            assert (await admin.describe_cluster()).brokers
        return kerberos.kdc.tickets_given(tenant)

    before, after = await log_in(), await log_in()
    assert before > 0
    assert (after > before) == is_renewed


async def test_a_frozen_kdc_holds_one_thread_and_none_that_writes_the_audit_log(
    kerberos, connect, monkeypatch
):
    admin = connect(connection(kerberos, keytab=kerberos.kdc.keytab("carol")))
    monkeypatch.setattr(timings, "CREDENTIALS_TIMEOUT_S", 0.02)
    kerberos.kdc.freeze()
    for _ in range(50):  # more than asyncio has threads
        with pytest.raises(LoginFailed, match="the KDC does not answer"):
            await admin.describe_cluster()
    assert [thread.name for thread in threading.enumerate()].count("login") == 1
    assert await asyncio.wait_for(off_loop(lambda: "written"), 10) == "written"

    monkeypatch.setattr(timings, "CREDENTIALS_TIMEOUT_S", 60)
    kerberos.kdc.thaw()
    assert (await admin.describe_cluster()).brokers
