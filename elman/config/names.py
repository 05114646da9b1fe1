"""Which section and key names are elman's, and which are near misses of them."""

import difflib
import re
from collections.abc import Iterable

from elman.config.schema import NAMED_SECTIONS, SECTIONS

SECRET_KEYS = ("sasl_password", "ssl_key_password")
SHARED_SECTIONS = ("kafka", "general", "logging", "logging:console", "logging:file", "logging:syslog")
"""Other programs keep keys of their own in these."""

_KAFKA_ALIASES = {
    "bootstrap.servers": "bootstrap_servers",
    "metadata.broker.list": "bootstrap_servers",
    "security.protocol": "security_protocol",
    "sasl.mechanism": "sasl_mechanism",
    "sasl.mechanisms": "sasl_mechanism",
    "sasl_mechanisms": "sasl_mechanism",
    "sasl.username": "sasl_username",
    "sasl_plain_username": "sasl_username",
    "sasl.password": "sasl_password",
    "sasl_plain_password": "sasl_password",
    "sasl_plain_password_file": "sasl_password_file",
    "ssl.ca.location": "ssl_cafile",
    "ssl_ca_location": "ssl_cafile",
    "ssl.certificate.location": "ssl_certfile",
    "ssl_certificate_location": "ssl_certfile",
    "ssl.key.location": "ssl_keyfile",
    "ssl_key_location": "ssl_keyfile",
    "ssl.key.password": "ssl_key_password",
    "ssl_password": "ssl_key_password",
    "ssl.endpoint.identification.algorithm": "ssl_check_hostname",
}
_KEYS = {
    section: {field.alias or name: field.alias or name for name, field in model.model_fields.items()}
    for section, model in (SECTIONS | NAMED_SECTIONS).items()
}
_KEYS["kafka"] |= _KAFKA_ALIASES

# Keys that no other program is likely to have, and the section of each.
_HOMES = {
    key: section
    for section in ("kafka", "kafka:sanity", "elman", "guard", "admin")
    for key in _KEYS[section]
    if re.match(
        r".*retention|bootstrap_|dry_run|reset_to|lanes|exclude|unread_age|ignore_gr|accept_loss|admin_", key
    )
}


def keys_of(section: str) -> dict[str, str]:
    """Each accepted spelling with the key that it means. Empty if the section is not elman's."""
    kind, _, name = section.partition(":")
    if kind in NAMED_SECTIONS:
        return _KEYS[kind] if name else {}
    return _KEYS.get(section, {})


def home_of(key: str) -> str | None:
    """The section of a key that is unmistakably elman's."""
    return _HOMES.get(key)


def section_with(key: str) -> str | None:
    """The first of elman's sections that has the key."""
    return next((section for section in SECTIONS if key in _KEYS[section]), None)


def nearest_homed_key(key: str) -> str | None:
    return nearest(key, _HOMES, cutoff=0.9)


def fold(name: str) -> str:
    """The name without case and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def nearest(name: str, known: Iterable[str], cutoff: float = 0.8) -> str | None:
    folded = {fold(candidate): candidate for candidate in reversed(list(known))}
    matches = difflib.get_close_matches(fold(name)[:100], folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def nearest_section(section: str) -> str | None:
    """The section of elman's that an unknown one was probably meant to be."""
    head, *rest = re.split(r"[\s:._-]+", section, maxsplit=1)
    if kind := nearest(head, NAMED_SECTIONS, cutoff=0.75 if len(head) == 4 and head != "role" else 0.85):
        return f"{kind}:{rest[0] if rest and rest[0] else 'NAME'}"
    if section in ("sanity", "lmio-elman"):
        return "kafka:sanity" if section == "sanity" else "elman"
    if head == "elman":
        return nearest("".join(rest), SECTIONS) or "elman"
    if head in ("kafka", "logging") and any(rest):
        inner = nearest(
            rest[0], [name.partition(":")[2] for name in SECTIONS if name.startswith(f"{head}:")], 0.7
        )
        return inner and f"{head}:{inner}"
    return None if head == "asab" else nearest(section, SECTIONS)
