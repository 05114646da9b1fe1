"""Reads Java's key and trust stores. Their content tells their format, whatever their name or type says."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from elman.logins.login import LoginError

MAX_STORE_BYTES = 4 * 2**20
_JAVA_FORMATS = {b"\xfe\xed\xfe\xed": "JKS", b"\xce\xce\xce\xce": "JCEKS"}


@dataclass(frozen=True, slots=True)
class Store:
    """A store's content in PEM format. A key's own certificate comes first."""

    certificates: bytes
    key: bytes | None = field(repr=False)


def read_key_store(path: Path, password: str | None) -> Store:
    """Raises LoginError."""
    store = _read(path, password, "ssl_keystore_password")
    if not (store.key and store.certificates):
        raise LoginError(f"{path} holds no private key with its certificate; is it the trust store?")
    return store


def read_trust_store(path: Path, password: str | None) -> bytes:
    """The certificates. Raises LoginError."""
    if not (certificates := _read(path, password, "ssl_truststore_password").certificates):
        raise LoginError(f"{path} holds no certificate")
    return certificates


def _read(path: Path, password: str | None, password_key: str) -> Store:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_STORE_BYTES + 1)
    except OSError as error:
        raise LoginError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_STORE_BYTES:
        raise LoginError(f"{path} is larger than the limit of {MAX_STORE_BYTES // 2**20} MiB")
    if java_format := _JAVA_FORMATS.get(data[:4]):
        command = _conversion(Path(path), java_format)
        raise LoginError(f"{path} is a {java_format} store, which only Java reads. Convert it: {command}")
    if b"-----BEGIN " in data:
        return Store(
            data if b"CERTIFICATE-----" in data else b"", data if b"PRIVATE KEY-----" in data else None
        )
    if not data.startswith(b"\x30"):  # Every PKCS12 file is an ASN.1 sequence.
        raise LoginError(f"{path} is neither a PKCS12 store nor a PEM file")
    try:
        return _from_pkcs12(data, password)
    except ValueError:
        problem = f"{password_key} is wrong" if password else f"it needs {password_key}"
        raise LoginError(f"cannot open {path}: {problem}, or the file is no whole PKCS12 store") from None


def _from_pkcs12(data: bytes, password: str | None) -> Store:
    from cryptography.hazmat.primitives import serialization  # It is slow to import.
    from cryptography.hazmat.primitives.serialization import pkcs12

    key, own, others = pkcs12.load_key_and_certificates(data, password.encode() if password else None)
    pem = serialization.Encoding.PEM
    return Store(
        b"".join(certificate.public_bytes(pem) for certificate in (own, *others) if certificate),
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        if key
        else None,
    )


def _conversion(path: Path, java_format: str) -> str:
    converted = path.with_suffix(".p12") if path.suffix != ".p12" else path.with_suffix(".new.p12")
    source = "-srckeystore", str(path), "-srcstoretype", java_format
    return shlex.join(
        ["keytool", "-importkeystore", *source, "-destkeystore", str(converted), "-deststoretype", "PKCS12"]
    )
