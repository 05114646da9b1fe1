"""The stores are made by Java's own keytool, as a site's are."""

import shlex
import subprocess
import sys
from dataclasses import replace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from elman.cluster.connection.tls import tls_context
from elman.config.connection import Connection
from tests.cluster.test_login import refusal
from tests.rigs.brokers.certificates import Authority
from tests.rigs.programs import require
from tests.rigs.witness import DAY, HOUR

PASSWORD = "hunter2-store"


def keytool(*arguments, typed=""):
    command = [require("keytool"), "-J-XX:TieredStopAtLevel=1", *map(str, arguments)]
    done = subprocess.run(command, input=typed, capture_output=True, text=True, start_new_session=True)
    assert done.returncode == 0, done.stdout + done.stderr


def key_store(path, authority, user="elman", password=PASSWORD):
    certificate, key = (file.read_bytes() for file in authority.issue(user))
    lock = (
        serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    )
    parts = serialization.load_pem_private_key(key, None), x509.load_pem_x509_certificate(certificate)
    chain = x509.load_pem_x509_certificates(authority.file.read_bytes())
    path.write_bytes(pkcs12.serialize_key_and_certificates(user.encode(), *parts, chain, lock))
    return path


def trust_store(path, authority, kind="PKCS12", *options):
    store = "-keystore", path, "-storetype", kind, "-storepass", PASSWORD
    keytool(*options, "-importcert", "-noprompt", "-alias", "ca", "-file", authority.file, *store)
    return path


def test_a_jks_is_converted_by_the_command_in_its_error_and_then_logs_in(secured, elman, tenant):
    topic = secured.witness.create_topic(f"events.{tenant}.fw", retention=HOUR)
    secured.grant("elman", "topic", topic, "describe", "alter_configs")
    # Since Java 9, a store that is called .jks is usually PKCS12. Java 8 encrypted those with RC2.
    trust_store(elman.folder / "trust.jks", secured.authority, "PKCS12", "-J-Dkeystore.pkcs12.legacy")
    source = (
        "-srckeystore",
        key_store(elman.folder / "made.p12", secured.authority),
        "-srcstorepass",
        PASSWORD,
    )
    jks = "-destkeystore", elman.folder / "my keys.jks", "-deststoretype", "JKS", "-deststorepass", PASSWORD
    keytool("-importkeystore", *source, *jks)

    def apply(store, code):
        text = f"""
            bootstrap.servers={secured.address(1, "MTLS")}
            security.protocol=SSL
            ssl.enabled.protocols=TLSv1.2,TLSv1.1,TLSv1
            ssl.truststore.type=JKS
            ssl.truststore.location=trust.jks
            ssl.truststore.password={PASSWORD}
            ssl.keystore.location={store}
            ssl.keystore.password={PASSWORD}
            ssl.key.password={PASSWORD}
        """
        return elman("apply", "--command-config", elman.config(text, "client.properties"), expect=code).stderr

    error = apply("my keys.jks", 2)
    assert "client.properties:8: ssl.keystore.location:" in error
    assert PASSWORD not in error
    program, *arguments = shlex.split(error.partition("Convert it: ")[2])
    assert program == "keytool"
    keytool(*arguments, typed=f"{PASSWORD}\n" * 3)
    apply("my keys.p12", 0)
    assert secured.witness.retention(topic) == 3 * DAY


async def test_a_pem_store_logs_in_and_a_strangers_store_is_named(secured, connect, tmp_path):
    certificate, key = secured.authority.issue("elman", password="secret")
    (tmp_path / "both.pem").write_bytes(key.read_bytes() + certificate.read_bytes())
    stores = {"ssl_truststore": secured.authority.file, "ssl_keystore": tmp_path / "both.pem"}
    connection = Connection((secured.address(1, "MTLS"),), "SSL", ssl_key_password="secret", **stores)
    assert (await connect(connection).describe_cluster()).brokers
    assert (await connect(replace(connection, ssl_protocols=("TLSv1.3",))).describe_cluster()).brokers

    assert "needs ssl_key_password" in await refusal(connect(replace(connection, ssl_key_password=None)))
    message = await refusal(connect(replace(connection, ssl_truststore=secured.stranger.file)))
    assert f"is not trusted by {secured.stranger.file}" in message
    foreign = key_store(tmp_path / "foreign.p12", secured.stranger, password="secret")
    assert "ssl_keystore" in await refusal(connect(replace(connection, ssl_keystore=foreign)))


def test_loading_a_store_opens_no_file_for_writing(tmp_path):
    store = key_store(tmp_path / "keys", Authority(tmp_path, "ca"))
    script = (
        "import os, sys, ssl, cryptography.hazmat.primitives.serialization.pkcs12\n"
        "from elman.cluster.connection.tls import Connection, tls_context\n"
        "sys.addaudithook(lambda event, said: event == 'open' and isinstance(said[0], (str, os.PathLike))"
        " and print(said[0], said[2] & (os.O_WRONLY | os.O_RDWR)))\n"
        f"tls_context(Connection(ssl_keystore={str(store)!r}, ssl_keystore_password={PASSWORD!r}))"
    )
    opened = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True, check=True)
    assert f"{store} 0" in opened.stdout.splitlines()
    assert all(line.endswith(" 0") for line in opened.stdout.splitlines())


def test_a_store_without_a_password_is_read(tmp_path):
    store = key_store(tmp_path / "keys", Authority(tmp_path, "ca"), password=None)
    assert len(tls_context(Connection(ssl_keystore=store, ssl_truststore=store)).get_ca_certs()) == 1


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        ("ssl.keystore.location=gone.p12\nssl.key.password=x", "gone.p12 is missing"),
        ("ssl_keystore=keys", "it needs ssl_keystore_password"),
        ("ssl_keystore=keys\nssl_keystore_password=hunter2", "ssl_keystore_password is wrong"),
        (f"ssl_keystore=torn\nssl_keystore_password={PASSWORD}", "no whole PKCS12 store"),
        ("ssl_keystore=ca.pem", "holds no private key"),
        ("ssl_truststore=elman.conf", "neither a PKCS12 store nor a PEM file"),
        ("ssl_truststore=huge", "larger than the limit of 4 MiB"),
    ],
)
def test_config_check_finds_what_is_wrong_with_a_store(site, lines, problem):
    whole = key_store(site.folder / "keys", Authority(site.folder, "ca")).read_bytes()
    site.write("torn", whole[:-20])
    site.write("huge", bytes(4 * 2**20 + 1))
    found = site.problem(f"[kafka]\nsecurity_protocol=SSL\n{lines}")
    assert problem in found
    assert "hunter2" not in found
