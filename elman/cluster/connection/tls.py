"""Makes the TLS context of a connection. Its files are read every time, so they can be replaced on disk."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from elman.config.connection import Connection
from elman.logins.login import LoginError
from elman.logins.stores import read_key_store, read_trust_store


def tls_context(connection: Connection) -> ssl.SSLContext:
    """Raises LoginError. It reads files, so call it in a thread."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = connection.ssl_check_hostname
    if "TLSv1.2" not in connection.ssl_protocols:
        context.minimum_version = ssl.TLSVersion.TLSv1_3
    if "TLSv1.3" not in connection.ssl_protocols:
        context.maximum_version = ssl.TLSVersion.TLSv1_2
    _load_authorities(context, connection)
    if connection.ssl_certfile:
        _load_certificate(context, connection, connection.ssl_certfile)
    elif connection.ssl_keyfile:
        raise LoginError("ssl_keyfile needs ssl_certfile")
    elif connection.ssl_keystore:
        _load_key_store(context, connection, connection.ssl_keystore)
    return context


def _load_authorities(context: ssl.SSLContext, connection: Connection) -> None:
    file, store = connection.ssl_cafile, connection.ssl_truststore
    try:
        if file and Path(file).is_dir():
            context.load_verify_locations(capath=file)
        elif file:
            _check_readable("ssl_cafile", file)
            context.load_verify_locations(file)
        elif store:
            certificates = read_trust_store(store, connection.ssl_truststore_password)
            context.load_verify_locations(cadata=certificates.decode("ascii", errors="ignore"))
        else:
            context.load_default_certs()
    except OSError:
        setting = f"ssl_cafile {file}" if file else f"ssl_truststore {store}"
        raise LoginError(f"{setting} holds no certificate in PEM format") from None


def _load_certificate(context: ssl.SSLContext, connection: Connection, certificate: Path) -> None:
    key = connection.ssl_keyfile
    _check_readable("ssl_certfile", certificate)
    if key:
        _check_readable("ssl_keyfile", key)
    try:
        # Given no password at all, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(certificate, key, connection.ssl_key_password or "")
    except (OSError, ValueError) as error:
        if getattr(error, "reason", None) == "KEY_VALUES_MISMATCH":
            raise LoginError(f"the key in {key or certificate} does not belong to {certificate}") from None
        raise LoginError(
            f"cannot load ssl_certfile {certificate} with the key in {key or certificate}: "
            "both must be in PEM format, and an encrypted key needs the right ssl_key_password"
        ) from None


def _load_key_store(context: ssl.SSLContext, connection: Connection, path: Path) -> None:
    store = read_key_store(path, connection.ssl_keystore_password or connection.ssl_key_password)
    try:
        with _as_file(store.certificates) as certificates, _as_file(store.key or b"") as key:
            context.load_cert_chain(certificates, key, connection.ssl_key_password or "")
    except (OSError, ValueError):
        advice = "it must belong to the certificate, and if it is encrypted it needs ssl_key_password"
        raise LoginError(f"cannot use the key in {path}: {advice}") from None


@contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """`ssl` takes a key only by a file's name. This names a pipe, so that the key never reaches a disk."""
    read_end, write_end = os.pipe()
    try:
        with os.fdopen(write_end, "wb") as pipe:
            os.set_blocking(write_end, False)  # Content that overfills the pipe is an error, and not a hang.
            pipe.write(content)
        yield f"/dev/fd/{read_end}"
    finally:
        os.close(read_end)


def _check_readable(setting: str, path: Path) -> None:
    """OpenSSL would not say which file it could not open."""
    try:
        Path(path).read_bytes()
    except OSError as error:
        raise LoginError(f"cannot read {setting} {path}: {error.strerror}") from None
