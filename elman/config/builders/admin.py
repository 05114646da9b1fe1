"""Builds the listeners' settings and the API's tokens."""

import re

from elman.config.builders.locate import Locator
from elman.config.model import AdminSettings, Token
from elman.config.schema import Settings, TokenSection

MIN_TOKEN_LENGTH = 16


def build_admin(settings: Settings, locator: Locator) -> AdminSettings:
    admin = settings.admin
    tokens: dict[str, Token] = {}
    for name, section in settings.token.items():
        if token := _token(name, section, locator):
            first = tokens.setdefault(token.secret, token)
            if first is not token:
                cause = f"the secret is also that of [token:{first.name}]; give each token its own"
                locator.refuse(f"token:{name}", "file", cause)
    address, metrics = admin.admin_address, admin.metrics_address
    if not address.loopback and not admin.admin_remote and locator.merged.valid("admin", "admin_remote"):
        cause = f"{address} opens the admin API to other hosts; set admin_remote=yes and add a token"
        locator.refuse("admin", "admin_address", f"{cause}, or use metrics_address for probes and metrics")
    if admin.admin_remote and not settings.token:
        locator.refuse(
            "admin", "admin_remote", "remote access needs a token; add [token:NAME] with role and file"
        )
    if metrics and metrics.port and metrics.port == address.port:
        hosts = {metrics.host, address.host}
        if len(hosts) == 1 or "0.0.0.0" in hosts:
            locator.refuse(
                "admin", "metrics_address", f"admin_address ({address}) has that port; choose another"
            )
    return AdminSettings(address, metrics, admin.admin_remote, admin.allowed_hosts, tuple(tokens.values()))


def _token(name: str, token: TokenSection, locator: Locator) -> Token | None:
    section = f"token:{name}"
    path = locator.file(section, "file", token.file, f"token.{name}")
    for key, value, example in (("role", token.role, "role=read or role=write"), ("file", path, "file=PATH")):
        if not value and locator.merged.valid(section, key):
            locator.problems.error(
                locator.merged.sections.get(section, section), f"[{section}] needs {example}"
            )
    secret = (locator.secret(section, "file", path) or "").strip()
    if not secret:
        return None
    if len(secret) < MIN_TOKEN_LENGTH or not re.fullmatch(r"[!-~]+", secret):
        cause = f"a token is {MIN_TOKEN_LENGTH} or more ASCII characters with no space"
        locator.refuse(section, "file", f"{cause}; make one with: openssl rand -hex 32")
        return None
    return Token(name, "write" if token.role == "write" else "read", secret)
