"""The security keys of Java's and librdkafka's clients that elman has no key for.

Each is either harmless, because elman behaves as it asks anyway, or one that elman cannot honour.
"""

import re

from elman.logins.registry import logins_of_class

HANDLER_KEYS = (
    "sasl.login.callback.handler.class",
    "sasl.client.callback.handler.class",
    "sasl.oauthbearer.jwt.retriever.class",
)
_SECURITY_KEY = re.compile(r"(?i)(enable[._])?(ssl|sasl|security)[._]|https[._]")
_HARMLESS = {
    r"ssl\.(key|trust)store\.type": "JKS|PKCS12|PEM",
    r"ssl\.protocol": r"TLS|TLSv1\.[23]",
    r"ssl\.(key|trust)manager\.algorithm": "SunX509|PKIX",
    r"ssl\.secure\.random\.implementation": ".*",
    r"enable\.ssl\.certificate\.verification": "true",
    r"enable\.sasl\.oauthbearer\.unsecure\.jwt": "false",
    r"sasl\.oauthbearer\.method": "oidc|default",
    r"sasl\.oauthbearer\.grant\.type": "client_credentials",
    r"sasl\.oauthbearer\.header\.urlencode": "false",
    r"sasl\.kerberos\.kinit\.cmd": r"\S*kinit",
    # When the client renews and retries.
    r"sasl\.login\.(refresh|retry|connect|read)\..*|sasl\.kerberos\.(ticket\.renew|min\.time)\..*": ".*",
    # How a token is checked, which is up to the broker.
    r"sasl\.oauthbearer\.(scope\.claim|sub\.claim|clock\.skew|expected|jwks)\..*": ".*",
    # A broker's keys, which clients ignore.
    r"ssl\.client\.auth|ssl\.principal\..*|sasl\.enabled\.mechanisms|.*\.inter\.broker\.protocol": ".*",
}
"""The values that are harmless, by key."""
_ADVICE = {
    r".*\.pem|ssl\.keystore\.(key|certificate\.chain)|ssl\.truststore\.certificates": (
        "save the PEM text as a file, and name that"
    ),
    r"ssl\.(key|trust)store\.type": "it reads stores in PKCS12 or PEM format",
    r"enable\.ssl\.certificate\.verification": "it always checks certificates, so name their authority",
    r".*\.class": "it runs no Java class, and does not know what this one does",
}


def is_security_key(key: str) -> bool:
    return bool(_SECURITY_KEY.match(key))


def is_harmless(key: str, value: str) -> bool:
    if key in HANDLER_KEYS:
        return bool(logins_of_class(value))
    return any(
        re.fullmatch(keys, key) and re.fullmatch(values, value, re.IGNORECASE | re.DOTALL)
        for keys, values in _HARMLESS.items()
    )


def advice_on(key: str) -> str:
    """What to do about a key that elman cannot honour."""
    general = "if you can do without it, remove it from a copy of the file"
    return next((advice for keys, advice in _ADVICE.items() if re.fullmatch(keys, key)), general)
