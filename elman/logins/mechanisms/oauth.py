"""OAUTHBEARER with a token that elman fetches itself, by OAuth's client credentials grant."""

import base64
import json
import re
import ssl
import time
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode, urlsplit

from elman import timings
from elman.logins.login import Credentials, Kind, Login, LoginError, LoginKey, Token
from elman.logins.tokens import RenewedToken, expiry_of, is_token
from elman.text import is_web_address, printable
from elman.version import VERSION

_URL, _ID, _SECRET = "sasl_oauth_token_url", "sasl_oauth_client_id", "sasl_oauth_client_secret"
_SCOPE, _AUDIENCE = "sasl_oauth_scope", "sasl_oauth_audience"
_EXTENSIONS, _CAFILE = "sasl_oauth_extensions", "sasl_oauth_cafile"
_EXTENSION = re.compile(r"([A-Za-z]+)=([ -+\--~]+)")
_MAX_ANSWER_BYTES = 2**20
_UNKNOWN_LIFETIME_S = 60.0
_ADVICE = {
    "invalid_client": f"check {_ID} and its secret",
    "unauthorized_client": f"check {_ID}, its secret, and that it may use the client credentials grant",
    "unsupported_grant_type": "allow this client the client credentials grant",
    "invalid_scope": f"check {_SCOPE}",
}
"""By the error codes of RFC 6749. An answer's other words are never quoted, as they may repeat the secret."""


class OAuthClient(Login):
    names = ("OAUTHBEARER",)
    keys = (
        LoginKey(
            _URL,
            aliases=("sasl.oauthbearer.token.endpoint.url",),
            jaas=("oauth.token.endpoint.uri",),
            required=True,
        ),
        LoginKey(
            _ID,
            aliases=("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"),
            jaas=("clientId", "oauth.client.id"),
            required=True,
        ),
        LoginKey(
            _SECRET,
            Kind.SECRET,
            aliases=("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
            jaas=("clientSecret", "oauth.client.secret"),
            required=True,
        ),
        LoginKey(_SCOPE, aliases=("sasl.oauthbearer.scope",), jaas=("scope", "oauth.scope")),
        LoginKey(_AUDIENCE, jaas=("oauth.audience",)),
        LoginKey(_EXTENSIONS, aliases=("sasl.oauthbearer.extensions",)),
        LoginKey(_CAFILE, Kind.FILE, aliases=("https.ca.location",)),
    )
    java_classes = (
        *("OAuthBearerLoginModule", "OAuthBearerLoginCallbackHandler"),
        *("ClientCredentialsJwtRetriever", "DefaultJwtRetriever", "JaasClientOauthLoginCallbackHandler"),
    )
    source = "the token endpoint"

    def __init__(self, name: str, settings: Mapping[str, str]) -> None:
        super().__init__(name, settings)
        self._token = RenewedToken(self._fetch)

    @classmethod
    def from_jaas(cls, options: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
        settings, rest = super().from_jaas(options)
        extensions = {option: rest.pop(option) for option in options if option.startswith("extension_")}
        if extensions:
            pairs = (f"{option.removeprefix('extension_')}={value}" for option, value in extensions.items())
            settings[_EXTENSIONS] = ",".join(pairs)
        return settings, rest

    @property
    def user(self) -> str | None:
        return self.settings.get(_ID)

    def problems(self) -> Iterator[tuple[str, str]]:
        url = self.settings.get(_URL)
        if url and (not is_web_address(url) or "@" in urlsplit(url).netloc):
            yield _URL, "expected one URL that begins with https:// or http://, with no password in it"
        if not all(map(_EXTENSION.fullmatch, self._extensions())):
            yield _EXTENSIONS, "write them as name=value,name=value, with letters alone in a name"

    def warnings(self) -> Iterator[tuple[str, str]]:
        url = urlsplit(self.settings.get(_URL, ""))
        if url.scheme == "http" and url.hostname not in ("localhost", "127.0.0.1", "::1"):
            yield _URL, "the client's secret crosses the network unencrypted; use https://"

    def credentials(self, host: str) -> Token:
        return Token(self._token.current(), dict(pair.split("=", 1) for pair in self._extensions()))

    def explain_refusal(self, credentials: Credentials) -> str:
        self._token.forget()
        refusal = f"the broker refused the token that {self._endpoint} gave {printable(self.settings[_ID])}"
        return f"{refusal}; check {_SCOPE}, and the issuer and audience that the broker expects"

    @property
    def _endpoint(self) -> str:
        return f"the token endpoint at {urlsplit(self.settings[_URL]).netloc}"

    def _extensions(self) -> list[str]:
        return [pair.strip() for pair in self.settings.get(_EXTENSIONS, "").split(",") if pair.strip()]

    def _fetch(self) -> tuple[str, float]:
        status, answer = self._post()
        if status != HTTPStatus.OK:
            code = str(answer.get("error"))
            said = f"{status} ({code})" if code in _ADVICE else status
            is_busy = status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR
            advice = _ADVICE.get(code) or _advice_for(status, is_busy=is_busy)
            raise LoginError(f"{self._endpoint} answered {said}; {advice}", temporary=is_busy)
        token = answer.get("access_token")
        if not (isinstance(token, str) and is_token(token)):
            raise LoginError(f"{self._endpoint} answered with no access_token; check {_URL}")
        return token, _lifetime_s(token, answer.get("expires_in"))

    def _post(self) -> tuple[int, dict[str, Any]]:
        from http.client import HTTPException  # Few sites need these, and they are slow to import.
        from urllib import request

        # With these handlers alone it follows no redirect, and shows no proxy a secret that is unencrypted.
        opener = request.OpenerDirector()
        proxies = {scheme: url for scheme, url in request.getproxies().items() if scheme == "https"}
        for handler in (
            request.ProxyHandler(proxies),
            request.HTTPHandler(),
            request.HTTPSHandler(context=self._tls_context()),
        ):
            opener.add_handler(handler)
        login = base64.b64encode(f"{self.settings[_ID]}:{self.settings[_SECRET]}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Accept": "application/json"}
        headers["User-Agent"] = f"elman/{VERSION}"
        wishes = {"scope": self.settings.get(_SCOPE), "audience": self.settings.get(_AUDIENCE)}
        form = {"grant_type": "client_credentials"} | {name: text for name, text in wishes.items() if text}
        asking = request.Request(self.settings[_URL], urlencode(form).encode(), headers)
        try:
            with opener.open(asking, timeout=timings.TOKEN_TIMEOUT_S) as response:
                return response.status, _json_object(response.read(_MAX_ANSWER_BYTES))
        except (OSError, HTTPException, UnicodeError) as error:
            raise self._unreachable(getattr(error, "reason", None) or error) from None

    def _tls_context(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.settings.get(_CAFILE))
        except OSError:
            raise LoginError(f"{_CAFILE} {self.settings[_CAFILE]} is no file of PEM certificates") from None

    def _unreachable(self, error: object) -> LoginError:
        if isinstance(error, ssl.SSLCertVerificationError):
            problem = f"the certificate of {self._endpoint} is not trusted ({error.verify_message})"
            return LoginError(f"{problem}; set {_CAFILE} to the authority that signed it")
        cause = "it does not speak the protocol of its URL"
        if isinstance(error, TimeoutError):
            cause = "no answer in time"
        elif isinstance(error, OSError) and not isinstance(error, ssl.SSLError):
            cause = (error.strerror or "the connection failed").lower()
        return LoginError(f"cannot reach {self._endpoint} ({cause}); check {_URL}", temporary=True)


def _advice_for(status: int, *, is_busy: bool) -> str:
    if is_busy:
        return "it may be down or overloaded"
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return _ADVICE["invalid_client"]
    is_redirect = HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST
    return f"elman follows no redirect, so check {_URL}" if is_redirect else f"check {_URL} and {_SCOPE}"


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(body))
    except (ValueError, TypeError, RecursionError):
        return {}


def _lifetime_s(token: str, expires_in: object) -> float:
    """The answer's own figure comes first, because it does not depend on this host's clock."""
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", str(expires_in)):
        return float(str(expires_in))
    expiry = expiry_of(token)
    return _UNKNOWN_LIFETIME_S if expiry is None else expiry - time.time()


LOGINS = (OAuthClient,)
