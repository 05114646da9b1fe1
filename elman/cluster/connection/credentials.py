"""Loads the certificates and the token. They are read for every login, so they can be replaced on disk."""

import base64
import json
import ssl
import time
from pathlib import Path

from aiokafka.abc import AbstractTokenProvider

from elman.cluster.errors import LoginFailed
from elman.config.connection import Connection

_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")


def login_failed(message: str, *, temporary: bool = False) -> LoginFailed:
    return LoginFailed("LOGIN_FAILED", message, temporary=temporary)


class TokenProvider(AbstractTokenProvider):
    """Holds the OAUTHBEARER token that was in the file when this login began."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._text = _read("sasl_token_file", path).decode("latin-1").strip()
        if not self._text or not self._text.isascii() or not self._text.isprintable() or " " in self._text:
            raise login_failed(f"sasl_token_file {path} must hold one token and nothing else")

    async def token(self) -> str:
        return self._text

    def explain_refusal(self) -> str:
        """Why a broker refused the token. Expiry is not checked sooner, as this host's clock may be off."""
        try:
            claims = self._text.split(".")[1]
            expiry = float(json.loads(base64.urlsafe_b64decode(claims + "=="))["exp"])
            if expiry <= time.time():
                when = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(expiry))
                return f"the token in {self._path} expired at {when}; write a fresh one there"
        except (ValueError, LookupError, TypeError, OverflowError, OSError):
            pass  # The token is not a JWT.
        return f"the broker refused the token in {self._path}; check its expiry, issuer, audience and scope"


def load(connection: Connection) -> tuple[ssl.SSLContext | None, TokenProvider | None]:
    """Checks the login settings and loads what they name. It reads files, so call it in a thread."""
    protocol, mechanism = connection.security_protocol, connection.sasl_mechanism
    if protocol not in _PROTOCOLS:
        raise login_failed(f"security_protocol must be one of {', '.join(_PROTOCOLS)}")
    context = _tls_context(connection) if protocol.endswith("SSL") else None
    if not protocol.startswith("SASL"):
        return context, None
    if mechanism not in _MECHANISMS:
        raise login_failed(f"sasl_mechanism must be one of {', '.join(_MECHANISMS)}")
    if mechanism == "OAUTHBEARER":
        if connection.sasl_token_file is None:
            raise login_failed("OAUTHBEARER needs sasl_token_file")
        return context, TokenProvider(connection.sasl_token_file)
    if not connection.sasl_username or not connection.sasl_password:
        raise login_failed(f"{mechanism} needs sasl_username and sasl_password")
    return context, None


def _read(setting: str, path: Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise login_failed(f"cannot read {setting} {path}: {error.strerror}") from None


def _tls_context(connection: Connection) -> ssl.SSLContext:
    authority, certificate, key = connection.ssl_cafile, connection.ssl_certfile, connection.ssl_keyfile
    for setting, path in (("ssl_cafile", authority), ("ssl_certfile", certificate), ("ssl_keyfile", key)):
        if path is not None:
            _read(setting, path)  # OpenSSL would not say which file it could not open.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = connection.ssl_check_hostname
    try:
        if authority is None:
            context.load_default_certs()
        else:
            context.load_verify_locations(authority)
    except OSError:
        raise login_failed(f"ssl_cafile {authority} holds no certificate in PEM format") from None
    if certificate is None:
        if key is not None:
            raise login_failed("ssl_keyfile needs ssl_certfile")
        return context
    try:
        # Given no password at all, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(certificate, key, connection.ssl_key_password or "")
    except (OSError, ValueError) as error:
        if getattr(error, "reason", None) == "KEY_VALUES_MISMATCH":
            raise login_failed(f"the key in {key or certificate} does not belong to {certificate}") from None
        raise login_failed(
            f"cannot load ssl_certfile {certificate} with the key in {key or certificate}: "
            "both must be in PEM format, and an encrypted key needs the right ssl_key_password"
        ) from None
    return context
