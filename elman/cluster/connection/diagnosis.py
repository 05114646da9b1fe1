"""Turns a failure to connect or log in into a `KafkaError` that tells an admin what to fix."""

import asyncio
import os
import socket
import ssl
from collections.abc import Iterable
from enum import StrEnum

from aiokafka import errors as aiokafka_errors

from elman.cluster.connection.credentials import Attempt, login_failed
from elman.cluster.errors import KafkaError, Unreachable
from elman.config.address import Address
from elman.config.connection import Connection
from elman.logins.login import LoginError

_WRONG_NAME = (62, 64)  # OpenSSL's codes for a host name or an IP address that the certificate lacks
_OUT_OF_DATE = (9, 10)  # OpenSSL's codes for a certificate that is not yet valid or has expired
_TLS_ALERT = 0x1503  # the first two bytes of a TLS alert
_MAX_HANDSHAKE_REPLY = 2**20
_NOT_KAFKA = "it does not speak Kafka's protocol; check the port"


class CloseCause(StrEnum):
    NO_ANSWER = "no answer in time"
    LOST = "the connection was lost"
    TOO_LARGE = "a reply was too large"


class AddressUnreachable(Unreachable):
    """One address could not be reached. `unreachable` makes these."""

    summary: str
    """The address and the cause, for a message that lists several addresses."""


class TimedOut(AddressUnreachable):
    """The address stayed silent. Unlike after a refusal, trying it again would cost another long wait."""


def unreachable(address: Address, cause: CloseCause | str, *, sent: bool = False) -> Unreachable:
    error_type = TimedOut if cause is CloseCause.NO_ANSWER else AddressUnreachable
    summary = f"{address} ({cause})"
    error = error_type("UNREACHABLE", f"cannot reach Kafka at {summary}", temporary=True, sent=sent)
    error.summary = summary
    return error


def combined(failures: Iterable[KafkaError], advice: str) -> KafkaError:
    """One error for several addresses. Any other failure, such as a refused login, outranks a dead one."""
    summaries = set()
    for failure in sorted(failures, key=lambda failure: failure.temporary):
        if not isinstance(failure, AddressUnreachable):
            return failure
        summaries.add(failure.summary)
    message = f"cannot reach Kafka at {', '.join(sorted(summaries))}; {advice}"
    return Unreachable("UNREACHABLE", message, temporary=True)


def refused_login(address: Address, reason: str, *, temporary: bool = False) -> KafkaError:
    return login_failed(f"cannot log in to Kafka at {address}: {reason}", temporary=temporary)


def diagnose(error: Exception, address: Address, attempt: Attempt) -> KafkaError:
    """Explains an exception that aiokafka raised while it connected and logged in."""
    connection = attempt.connection
    if isinstance(error, LoginError):
        return refused_login(address, str(error))
    if isinstance(error, aiokafka_errors.KafkaConnectionError):
        cause = error.__cause__
        length = cause.expected if isinstance(cause, asyncio.IncompleteReadError) else None
        if length and length > _MAX_HANDSHAKE_REPLY:
            # The peer speaks another protocol, and aiokafka took its first four bytes for a length.
            if length >> 16 == _TLS_ALERT:
                return refused_login(address, "it expects TLS; set security_protocol to SSL or SASL_SSL")
            return unreachable(address, _NOT_KAFKA)
        error = cause if isinstance(cause, Exception) else EOFError()
    elif type(error) is ValueError and _uses_scram(connection):
        # aiokafka raises a bare ValueError when it rejects the server's half of the SCRAM exchange.
        mechanism = connection.sasl_mechanism
        return refused_login(
            address, f"the broker could not prove that it knows the {mechanism} password; check the address"
        )
    if reason := _tls_reason(error, connection) or _sasl_reason(error, attempt):
        return refused_login(address, reason)
    if isinstance(error, EOFError | ConnectionResetError | BrokenPipeError | ssl.SSLError):
        return _closed_handshake(address, connection)
    return unreachable(address, _network_cause(error))


def _uses_scram(connection: Connection) -> bool:
    return "SASL" in connection.security_protocol and "SCRAM" in connection.sasl_mechanism


def _network_cause(error: Exception) -> CloseCause | str:
    if isinstance(error, TimeoutError):
        return CloseCause.NO_ANSWER
    if isinstance(error, socket.gaierror | UnicodeError):
        return "the host name does not resolve"
    if not isinstance(error, OSError):
        return _NOT_KAFKA
    if error.errno:
        return os.strerror(error.errno).lower()
    # When a host has several addresses and all fail, asyncio raises one OSError that has no errno.
    return "none of the host's addresses accepts a connection"


def _tls_reason(error: Exception, connection: Connection) -> str | None:
    if isinstance(error, ssl.SSLCertVerificationError):
        if error.verify_code in _WRONG_NAME:
            return (
                "its certificate is for another host name; connect by a name that the certificate lists, "
                "or turn ssl_check_hostname off"
            )
        if error.verify_code in _OUT_OF_DATE:
            return f"its {error.verify_message}; renew it, or check this host's clock"
        trusted = connection.ssl_cafile or connection.ssl_truststore or "this system"
        fix = "add to that store" if trusted == connection.ssl_truststore else "set ssl_cafile to"
        problem = f"its certificate is not trusted by {trusted} ({error.verify_message})"
        return f"{problem}; {fix} the authority that signed it"
    reason = getattr(error, "reason", None) if isinstance(error, ssl.SSLError) else None
    if reason and "ALERT" in reason and ("CERTIFICATE" in reason or "UNKNOWN_CA" in reason):
        keys = "ssl_keystore" if connection.ssl_keystore else "ssl_certfile and ssl_keyfile"
        return f"it wants a client certificate that it trusts; check {keys}"
    if reason and "PROTOCOL_VERSION" in reason:
        return f"it does not speak {' or '.join(connection.ssl_protocols)}; check ssl_protocols"
    return None


def _sasl_reason(error: Exception, attempt: Attempt) -> str | None:
    if attempt.login is None:
        return None
    mechanism = attempt.login.mechanism
    if isinstance(error, aiokafka_errors.UnsupportedSaslMechanismError):
        return f"{mechanism} is not enabled on this listener; set sasl_mechanism to one that is"
    if isinstance(error, aiokafka_errors.IllegalSaslStateError):
        return "this listener does not use SASL; set security_protocol to PLAINTEXT or SSL"
    if isinstance(error, aiokafka_errors.BrokerResponseError):
        # The broker's message is left out, because some brokers quote the secret that the client sent.
        return attempt.explain_refusal()
    return None


def _closed_handshake(address: Address, connection: Connection) -> KafkaError:
    closed = "it closed the connection during the handshake"
    protocol = connection.security_protocol
    if protocol == "PLAINTEXT":
        return unreachable(address, f"{closed}: it may be stopping, expect TLS or SASL, or not be Kafka")
    if protocol.endswith("SSL"):
        key = "ssl_keystore" if connection.ssl_keystore else "ssl_certfile"
        likely = f"does not use TLS, wants a client certificate that it trusts ({key})"
    else:
        likely = "expects TLS"
    reason = f"{closed}; likely the listener {likely}, or the broker is stopping"
    return refused_login(address, f"{reason}. security_protocol is {protocol}", temporary=True)
