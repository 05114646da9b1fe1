"""Reads the API's tokens, and checks that the listeners' addresses are safe and do not collide."""

import re
from dataclasses import replace

from elman.config.builders.locate import Locator
from elman.config.builders.validate import Validated
from elman.config.model import AdminSettings, Token, TokenSection

MIN_TOKEN_LENGTH = 16


def build_admin(validated: Validated, locator: Locator) -> AdminSettings:
    admin, token_sections, merged = validated.one(AdminSettings), validated.each(TokenSection), locator.merged
    tokens_by_secret: dict[str, Token] = {}
    for section, written in token_sections.items():
        if token := _read_token(section, written, locator):
            first = tokens_by_secret.setdefault(token.secret, token)
            if first is not token:
                cause = f"the secret is also that of [token:{first.name}]; give each token its own"
                merged.refuse(section, "file", cause)
    address, metrics = admin.admin_address, admin.metrics_address
    if not address.loopback and not admin.admin_remote and merged.valid("admin", "admin_remote"):
        cause = f"{address} opens the admin API to other hosts; set admin_remote=yes and add a token"
        merged.refuse("admin", "admin_address", f"{cause}, or use metrics_address for probes and metrics")
    if admin.admin_remote and not token_sections:
        cause = "remote access needs a token; add [token:NAME] with role and file"
        merged.refuse("admin", "admin_remote", cause)
    if metrics and metrics.port and metrics.port == address.port:
        hosts = {metrics.host, address.host}
        if len(hosts) == 1 or "0.0.0.0" in hosts:
            cause = f"admin_address ({address}) has that port; choose another"
            merged.refuse("admin", "metrics_address", cause)
    return replace(admin, tokens=tuple(tokens_by_secret.values()))


def _read_token(section: str, written: TokenSection, locator: Locator) -> Token | None:
    name, merged = section.partition(":")[2], locator.merged
    path = locator.file(section, "file", written.file, f"token.{name}")
    if not written.role and merged.valid(section, "role"):
        merged.problems.error(merged.sections[section], f"[{section}] needs role=read or role=write")
    if not path and merged.valid(section, "file"):
        merged.problems.error(merged.sections[section], f"[{section}] needs file=PATH")
    secret = (locator.secret(section, "file", path) or "").strip()
    if not secret:
        return None
    if len(secret) < MIN_TOKEN_LENGTH or not re.fullmatch(r"[!-~]+", secret):
        cause = f"a token is {MIN_TOKEN_LENGTH} or more ASCII characters with no space"
        merged.refuse(section, "file", f"{cause}; make one with: openssl rand -hex 32")
        return None
    return Token(name, written.role or "read", secret)
