"""Why a connection could not be opened, in words that tell an admin what to mend."""

import asyncio
import os
import socket
import ssl

from aiokafka import errors as aiokafka_errors

from elman.cluster.codes import one_line
from elman.cluster.connection.credentials import login_failed
from elman.cluster.errors import KafkaError, Unreachable
from elman.config.connection import Connection

NO_ANSWER = "no answer in time"
CLOSED = "the connection was lost"

_CANNOT_REACH = "cannot reach Kafka at "
_WRONG_NAME = (62, 64)  # OpenSSL's codes for a host name and an address that the certificate lacks
_OUT_OF_DATE = (9, 10)
_NOT_KAFKA = "it does not speak Kafka's protocol; check the port"


def lost(address: str, cause: str, *, sent: bool = False) -> Unreachable:
    return Unreachable("UNREACHABLE", f"{_CANNOT_REACH}{address} ({cause})", temporary=True, sent=sent)


def timed_out(error: BaseException | None) -> bool:
    return isinstance(error, Unreachable) and str(error).endswith(f"({NO_ANSWER})")


def summed_up(failures: list[KafkaError], advice: str) -> KafkaError:
    """One error for several addresses. A failed login says more than a dead neighbour."""
    for failure in sorted(failures, key=lambda failure: failure.temporary):
        if not isinstance(failure, Unreachable):
            return failure
    causes = sorted({str(failure).removeprefix(_CANNOT_REACH) for failure in failures})
    return Unreachable("UNREACHABLE", f"{_CANNOT_REACH}{', '.join(causes)}; {advice}", temporary=True)


def refused_login(address: str, reason: str, *, temporary: bool = False) -> KafkaError:
    return login_failed(f"cannot log in to Kafka at {address}: {reason}", temporary=temporary)


def diagnose(error: Exception, address: str, connection: Connection) -> KafkaError:
    if isinstance(error, aiokafka_errors.KafkaConnectionError):
        cause = error.__cause__
        if isinstance(cause, asyncio.IncompleteReadError) and (cause.expected or 0) > 2**20:
            # The first four bytes of the answer were read as a length. 0x15 0x03 begins a TLS alert.
            if (cause.expected or 0) >> 16 == 0x1503:
                return refused_login(address, "it expects TLS; set security_protocol to SSL or SASL_SSL")
            return lost(address, _NOT_KAFKA)
        error = cause if isinstance(cause, Exception) else EOFError()
    reason = _tls_reason(error, connection) or _sasl_reason(error, connection)
    if reason:
        return refused_login(address, reason)
    if isinstance(error, EOFError | ConnectionResetError | BrokenPipeError | ssl.SSLError):
        return _closed_handshake(address, connection)
    return lost(address, _network_cause(error))


def _network_cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return NO_ANSWER
    if isinstance(error, socket.gaierror | UnicodeError):
        return "the host name does not resolve"
    if not isinstance(error, OSError):
        return _NOT_KAFKA
    if error.errno:
        return os.strerror(error.errno).lower()
    return "connection refused" if "Connect call failed" in str(error) else one_line(str(error))


def _tls_reason(error: Exception, connection: Connection) -> str | None:
    if isinstance(error, ssl.SSLCertVerificationError):
        if error.verify_code in _WRONG_NAME:
            return (
                "its certificate is for another host name; connect by a name that the certificate lists, "
                "or turn ssl_check_hostname off"
            )
        if error.verify_code in _OUT_OF_DATE:
            return f"its {error.verify_message}; renew it, or check this host's clock"
        trusted = connection.ssl_cafile or "this system"
        return (
            f"its certificate is not trusted by {trusted} ({error.verify_message}); "
            "set ssl_cafile to the authority that signed it"
        )
    reason = getattr(error, "reason", None) if isinstance(error, ssl.SSLError) else None
    if reason and "ALERT" in reason and ("CERTIFICATE" in reason or "UNKNOWN_CA" in reason):
        return "it wants a client certificate that it trusts; check ssl_certfile and ssl_keyfile"
    return None


def _sasl_reason(error: Exception, connection: Connection) -> str | None:
    mechanism = connection.sasl_mechanism
    if isinstance(error, aiokafka_errors.UnsupportedSaslMechanismError):
        return f"{mechanism} is not enabled on this listener; set sasl_mechanism to one that is"
    if isinstance(error, aiokafka_errors.IllegalSaslStateError):
        return "this listener does not use SASL; set security_protocol to PLAINTEXT or SSL"
    if isinstance(error, aiokafka_errors.BrokerResponseError):
        # The broker's words are left out: some quote what the client sent.
        if mechanism == "OAUTHBEARER":
            return f"the broker refused the token in {connection.sasl_token_file}"
        user = one_line(connection.sasl_username or "")
        return (
            f"wrong user name or password for {user} with {mechanism}; check sasl_username and the password"
        )
    if isinstance(error, ValueError) and str(error).startswith("Server "):
        return f"the broker could not prove that it knows the {mechanism} password; check the address"
    return None


def _closed_handshake(address: str, connection: Connection) -> KafkaError:
    closed = "it closed the connection during the handshake"
    protocol = connection.security_protocol
    if protocol == "PLAINTEXT":
        return lost(address, f"{closed}: it may be stopping, expect TLS or SASL, or not be Kafka")
    likely = (
        "does not use TLS, wants a client certificate that it trusts (ssl_certfile)"
        if protocol.endswith("SSL")
        else "expects TLS"
    )
    return refused_login(
        address,
        f"{closed}; likely the listener {likely}, or the broker is stopping. security_protocol is {protocol}",
        temporary=True,
    )
