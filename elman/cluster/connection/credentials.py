"""Gets what a new connection needs in order to log in, and hands it to aiokafka."""

import asyncio
import ssl
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from aiokafka.abc import AbstractTokenProvider
from aiokafka.conn import AIOKafkaConnection

from elman import timings
from elman.cluster.connection.tls import tls_context
from elman.cluster.errors import LoginFailed
from elman.config.address import Address
from elman.config.connection import PROTOCOLS, Connection, new_login
from elman.logins.login import Credentials, Exchange, Login, LoginError, Password, Token
from elman.logins.registry import MECHANISMS
from elman.tasks import in_own_thread

NO_TIMEOUT = 2**31  # long enough never to run out, in seconds or in milliseconds


def login_failed(message: str, *, temporary: bool = False) -> LoginFailed:
    return LoginFailed("LOGIN_FAILED", message, temporary=temporary)


@dataclass(frozen=True, slots=True)
class Attempt:
    """One try to log in to one broker."""

    connection: Connection
    tls: ssl.SSLContext | None = None
    login: Login | None = None
    credentials: Credentials | None = None

    def explain_refusal(self) -> str:
        assert self.login
        assert self.credentials
        return self.login.explain_refusal(self.credentials)

    def aiokafka_connection(self, address: Address) -> Any:
        """aiokafka's `create_conn` makes the same, but discards the transport, which a close needs."""
        given = self.credentials
        conn = _KafkaConnection(  # type: ignore[no-untyped-call]
            address.host,
            address.port,
            client_id="elman",
            request_timeout_ms=NO_TIMEOUT,
            ssl_context=self.tls,
            security_protocol=self.connection.security_protocol,
            sasl_mechanism=self.login.mechanism if self.login else None,
            sasl_plain_username=given.user if isinstance(given, Password) else None,
            sasl_plain_password=given.password if isinstance(given, Password) else None,
            sasl_oauth_token_provider=_TokenProvider(given) if isinstance(given, Token) else None,
        )
        conn.exchange = given if isinstance(given, Exchange) else None
        return conn


class Authenticator:
    """Holds a cluster's `Login`, and the one call of it that may be running.

    That call has a thread of its own, and the next waits for it. So a frozen KDC holds one thread however
    many connections are tried, and connections that open together share one token.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._login = new_login(connection)
        self._running: Future[Credentials] | None = None

    async def prepare(self, host: str) -> Attempt:
        """Raises LoginFailed."""
        connection, login = self._connection, self._login
        try:
            self._check_settings()
            tls = await asyncio.to_thread(tls_context, connection) if connection.uses_tls else None
            return Attempt(connection, tls, login, await self._credentials(login, host) if login else None)
        except LoginError as error:
            raise login_failed(str(error), temporary=error.temporary) from None

    def _check_settings(self) -> None:
        """A `Connection` that a program has made has not been through the checks of a config."""
        connection, login = self._connection, self._login
        if connection.security_protocol not in PROTOCOLS:
            raise LoginError(f"security_protocol must be one of {', '.join(PROTOCOLS)}")
        if not connection.uses_sasl:
            return
        if login is None:
            raise LoginError(f"sasl_mechanism must be one of {', '.join(MECHANISMS)}")
        required = [key.name for key in login.keys if key.required]
        if not login.settings.keys() >= set(required):
            raise LoginError(f"{login.name} needs {' and '.join(required)}")
        if problem := login.missing_extra() or next(map(": ".join, login.problems()), None):
            raise LoginError(problem)

    async def _credentials(self, login: Login, host: str) -> Credentials:
        try:
            async with asyncio.timeout(timings.CREDENTIALS_TIMEOUT_S):
                while self._running and not self._running.done():
                    with suppress(LoginError):
                        await asyncio.wrap_future(self._running)
                self._running = in_own_thread(partial(login.credentials, host), "login")
                return await asyncio.wrap_future(self._running)
        except TimeoutError:
            message = f"cannot log in with {login.name}: {login.source} does not answer"
            raise LoginError(message, temporary=True) from None


class _TokenProvider(AbstractTokenProvider):
    def __init__(self, token: Token) -> None:
        self._token = token

    async def token(self) -> str:
        return self._token.text

    def extensions(self) -> dict[str, str]:
        return dict(self._token.extensions)


class _ExchangeSteps:
    def __init__(self, exchange: Exchange) -> None:
        self._steps = exchange.steps

    async def step(self, answer: bytes | None) -> tuple[bytes, bool] | None:
        try:
            return next(self._steps) if answer is None else self._steps.send(answer), True
        except StopIteration:
            return None


class _KafkaConnection(AIOKafkaConnection):
    """aiokafka's own Kerberos login takes no keytab, and asks the KDC from asyncio's shared threads."""

    exchange: Exchange | None = None

    def authenticator_gssapi(self) -> _ExchangeSteps:
        assert self.exchange
        return _ExchangeSteps(self.exchange)
