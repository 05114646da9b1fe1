"""GSSAPI: Kerberos with a keytab, or else with the tickets that `kinit` has cached."""

import re
import uuid
from collections.abc import Generator, Mapping
from typing import Any

from elman.logins.login import Credentials, Exchange, Extra, Kind, Login, LoginError, LoginKey
from elman.text import printable

_KEYTAB, _PRINCIPAL = "sasl_kerberos_keytab", "sasl_kerberos_principal"
_SERVICE, _CACHE = "sasl_kerberos_service_name", "sasl_kerberos_ticket_cache"
_NO_SECURITY_LAYER = b"\x01\0\0\0"
"""The client's last message of RFC 4752. Kafka protects nothing with Kerberos after the login."""

_KRB5_BASE = 0x96C73A00
_UNKNOWN_CLIENT, _UNKNOWN_SERVICE, _WRONG_KEY, _UNREADABLE_REPLY, _CLOCK_SKEW, _NO_KDC = (
    _KRB5_BASE + number for number in (6, 7, 24, 31, 37, 156)
)
_OLD_KEYTAB = f"the key in {_KEYTAB} is not the one that the KDC has; export the keytab again"
_ADVICE = {
    _UNKNOWN_CLIENT: f"check {_PRINCIPAL} and its realm",
    _UNKNOWN_SERVICE: f"check {_SERVICE}, and name each broker by the host in its principal",
    _WRONG_KEY: _OLD_KEYTAB,
    _UNREADABLE_REPLY: _OLD_KEYTAB,
    _CLOCK_SKEW: "set this host's clock",
    _NO_KDC: "check that the KDC is up, and its address in krb5.conf",
}


class Kerberos(Login):
    """With a keytab, its tickets are in a cache of its own in memory, and the library renews them there."""

    names = ("GSSAPI",)
    keys = (
        LoginKey(_KEYTAB, Kind.FILE, aliases=("sasl.kerberos.keytab",), jaas=("keyTab",)),
        LoginKey(_PRINCIPAL, aliases=("sasl.kerberos.principal",), jaas=("principal",)),
        LoginKey(_SERVICE, aliases=("sasl.kerberos.service.name",), jaas=("serviceName",), default="kafka"),
        LoginKey(_CACHE, jaas=("ticketCache",)),
    )
    java_classes = ("Krb5LoginModule",)
    harmless_options = (
        r"(useKeyTab|useTicketCache|storeKey|renewTGT|renewTicket|doNotPrompt|refreshKrb5Config|debug|client)=.*"
        r"|isInitiator=true"
    )
    extra = Extra("kerberos", "gssapi")
    sends_secret = False
    source = "the KDC"

    def __init__(self, name: str, settings: Mapping[str, str]) -> None:
        super().__init__(name, settings)
        self._own_cache = f"MEMORY:elman-{uuid.uuid4().hex}"

    @classmethod
    def from_jaas(cls, options: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
        settings, rest = super().from_jaas(options)
        if options.get("useKeyTab", "false").lower() != "true" and "useTicketCache" in options:
            settings.pop(_KEYTAB, None)
        if _KEYTAB in settings:
            settings[_KEYTAB] = re.sub(r"(?i)^file:(//)?", "", settings[_KEYTAB])
        return settings, rest

    @property
    def user(self) -> str | None:
        return self.settings.get(_PRINCIPAL)

    @property
    def principal(self) -> str | None:
        """By Kafka's default rule, `elman/host@REALM` is the user `elman`."""
        return re.split("[/@]", self.user)[0] if self.user else None

    def credentials(self, host: str) -> Exchange:
        """Only the first step asks the KDC, so it is taken here."""
        import gssapi
        from gssapi.raw.misc import GSSError

        service = f"{self.settings[_SERVICE]}@{host}"
        try:
            name = gssapi.Name(self.user, gssapi.NameType.kerberos_principal) if self.user else None
            context = gssapi.SecurityContext(
                name=gssapi.Name(service, gssapi.NameType.hostbased_service),
                creds=gssapi.Credentials(name=name, usage="initiate", store=self._store()),
                mech=gssapi.MechType.kerberos,
                usage="initiate",
            )
            return Exchange(self._steps(context, context.step() or b""))
        except GSSError as error:
            raise self._no_ticket(error, service) from None

    def explain_refusal(self, credentials: Credentials) -> str:
        self._own_cache = f"MEMORY:elman-{uuid.uuid4().hex}"  # The ticket may be for the broker's old key.
        ticket = f"the Kerberos ticket of {printable(self.user)}" if self.user else "the Kerberos ticket"
        advice = "the broker's keytab, its sasl.kerberos.principal.to.local.rules, and both clocks"
        return f"the broker refused {ticket}; check {advice}"

    def _store(self) -> dict[str | bytes, str | bytes] | None:
        if keytab := self.settings.get(_KEYTAB):
            return {"client_keytab": f"FILE:{keytab}", "ccache": self._own_cache}
        return {"ccache": self.settings[_CACHE]} if _CACHE in self.settings else None

    def _steps(self, context: Any, first: bytes) -> Generator[bytes, bytes, None]:
        from gssapi.raw.misc import GSSError

        answer = yield first
        try:
            while not context.complete:
                answer = yield context.step(answer) or b""
            context.unwrap(answer)
            yield context.wrap(_NO_SECURITY_LAYER, False).message
        except GSSError:
            raise LoginError("the broker could not prove that it is the Kerberos service") from None

    def _no_ticket(self, error: Any, service: str) -> LoginError:
        cause = error.get_all_statuses(error.min_code or error.maj_code, not error.min_code)[0]
        advice = f"run kinit, or set {_KEYTAB}"
        if _KEYTAB in self.settings:
            advice = f"check that {_KEYTAB} has a key for {_PRINCIPAL}, and the realm in krb5.conf"
        problem = f"Kerberos gave no ticket for {service.replace('@', '/')} ({cause.rstrip('.')})"
        message = printable(f"{problem}; {_ADVICE.get(error.min_code, advice)}")
        return LoginError(message, temporary=error.min_code == _NO_KDC)


LOGINS = (Kerberos,)
