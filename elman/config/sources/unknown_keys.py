"""Tells other programs' sections and keys, which are ignored, from mistakes, which are reported."""

import re

from elman.config.names import (
    SHARED_SECTIONS,
    keys_of,
    nearest,
    nearest_distinctive_key,
    nearest_section,
    owning_section,
)
from elman.config.problems import Origin, Problems
from elman.config.sources.entries import RawSetting
from elman.logins.client_keys import is_harmless
from elman.policy.rules import DEFAULT_RULE

_OTHER_CLIENTS_KEYS = re.compile(
    r"(ssl|sasl)[._].*(store|crl|kerberos|oauth|pem|cipher|jaas|context|engine)|enable[._]ssl"
)
"""These security keys of other Kafka clients resemble elman's, but are not misspellings of them."""
_SYNONYMS = dict.fromkeys(("servers", "brokers", "bootstrap"), "bootstrap_servers") | {
    f"{prefix}{role}": f"retention.ms_{role}" for prefix in ("", "ms_") for role in ("min", "optimal", "max")
}
_MAX_QUOTED_KEY_LENGTH = 24


def check_section(section: str, origin: Origin, problems: Problems) -> bool:
    """Return whether the section is elman's. Report a near miss, and a section with a bad name."""
    if not keys_of(section):
        if meant := nearest_section(section):
            problems.error(origin, f"unknown section [{section}]; did you mean [{meant}]?")
        return False
    kind, _, name = section.partition(":")
    if (kind, name) == ("rule", DEFAULT_RULE):
        problems.error(origin, f"[{section}]: that name stands for the global policy; choose another")
    elif name and not re.fullmatch(r"[\w.-]{1,64}", name):
        problems.error(origin, f"[{section}]: a name is 1 to 64 letters, digits, '.', '_' and '-'")
    return True


def check_foreign_key(entry: RawSetting, problems: Problems) -> None:
    """Report one of elman's distinctive keys in another program's section."""
    owner = owning_section(entry.key)
    if not owner or nearest_section(entry.section):
        return
    message = f"{entry.key} is not read in [{entry.section}]; it belongs in [{owner}]"
    if entry.section == "default":
        problems.error(entry.origin, message)
    elif entry.key != "bootstrap_servers":  # It may be another program's; `ignored.py` weighs that.
        problems.warn(entry.origin, message)


def check_unknown_key(entry: RawSetting, problems: Problems) -> None:
    """Report a key that one of elman's sections does not have, unless it may be another program's."""
    section, key = entry.section, entry.key
    keys = keys_of(section)
    if (head := re.split(r"[:=\s]", key)[0]) != key:
        # The rest of the key is a value, and may be a secret.
        shown = f" {head}" if head in keys else ""
        problems.error(entry.origin, f"expected ': ' after the key{shown}")
        return
    if section == "kafka" and is_harmless(key, entry.value):
        return
    if section == "kafka" and key in ("segment.ms", "segment_ms"):  # another program's topic default
        problems.warn(entry.origin, f"{key} is ignored; the cap that elman enforces is segment.ms_max")
        return
    shared = section in SHARED_SECTIONS
    meant, elsewhere = _likely_meant(section, key)
    if elsewhere and elsewhere not in keys:
        subject = "it" if key == elsewhere else elsewhere
        message = f"{key} is not read in [{section}]; {subject} belongs in [{owning_section(elsewhere)}]"
        problems.error(entry.origin, message)
    elif section == "kafka" and key in ("mode", "interval", "state_dir", "cluster_id"):
        problems.error(entry.origin, f"{key} is not read in [kafka]; it belongs in [elman]")
    elif meant:
        problems.error(entry.origin, f"unknown key {key} in [{section}]; did you mean {meant}?")
    elif not shared:
        # A secret pasted on a line of its own reads as a key if it has a "=", and must not be quoted.
        shown = (
            ""
            if section.startswith(("token:", "notify:")) or len(key) > _MAX_QUOTED_KEY_LENGTH
            else f" {key}"
        )
        problems.error(entry.origin, f"unknown key{shown} in [{section}]; its keys are {', '.join(keys)}")
    elif section == "kafka" and re.match(r"(enable[._])?(ssl|sasl)[._]|.*retention", key):
        similar = nearest(key, keys, cutoff=0.9)
        fix = f"did you mean {similar}?" if similar else "elman has no such setting"
        problems.warn(entry.origin, f"{key} is ignored; {fix}")


def _likely_meant(section: str, key: str) -> tuple[str | None, str | None]:
    """The key of this section that was probably meant, and the like among all distinctive keys."""
    if section.startswith("rule:") and (named := re.search("extend|segment", key)):
        return f"{named[0]}_max", None
    if section.startswith("rule:") and (bound := re.search("min|optimal|max", key)):
        return bound[0], None
    keys, elsewhere = keys_of(section), nearest_distinctive_key(key)
    own_names = [name for name in keys if not keys[name].shared]
    meant = nearest(key, own_names, cutoff=0.8 if section in SHARED_SECTIONS else 0.6)
    if section == "kafka":
        meant = None if _OTHER_CLIENTS_KEYS.match(key) else _SYNONYMS.get(key, meant)
    return meant or (elsewhere if elsewhere in keys else None), elsewhere
