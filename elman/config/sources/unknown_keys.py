"""Tells other programs' sections and keys, which are ignored, from slips, which must not be."""

import re

from elman.config.names import SHARED_SECTIONS, home_of, keys_of, nearest, nearest_homed_key, nearest_section
from elman.config.problems import Problems
from elman.config.sources.entries import RawSetting
from elman.policy.rules import DEFAULT_RULE

_OTHER_CLIENTS = re.compile(
    r"(ssl|sasl)[._].*(store|crl|kerberos|oauth|pem|cipher|jaas|context|engine)|enable[._]ssl"
)
_SYNONYMS = dict.fromkeys(("servers", "brokers", "bootstrap"), "bootstrap_servers") | {
    f"{prefix}{role}": f"retention.ms_{role}" for prefix in ("", "ms_") for role in ("min", "optimal", "max")
}


def check_section(section: str, origin: str, problems: Problems) -> bool:
    """Whether the section is elman's."""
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
    """A key in a section that is not elman's."""
    home = home_of(entry.key)
    if not home or nearest_section(entry.section):
        return
    message = f"{entry.key} is not read in [{entry.section}]; it belongs in [{home}]"
    if entry.section == "default":
        problems.error(entry.origin, message)
    elif not entry.key.startswith("bootstrap"):
        problems.warn(entry.origin, message)


def check_unknown_key(entry: RawSetting, problems: Problems) -> None:
    """A key that one of elman's sections does not have."""
    section, key = entry.section, entry.key
    keys = keys_of(section)
    if (head := re.split(r"[:=\s]", key)[0]) != key:  # the rest is a value, perhaps a secret
        problems.error(entry.origin, f"expected ': ' after the key{f' {head}' if head in keys else ''}")
        return
    shared = section in SHARED_SECTIONS
    meant = nearest(key, keys, cutoff=0.8 if shared else 0.6)
    elsewhere = nearest_homed_key(key)
    if section == "kafka":
        meant = None if _OTHER_CLIENTS.match(key) else _SYNONYMS.get(key, meant)
    if section.startswith("rule:") and (bound := re.search("min|optimal|max", key)):
        meant, elsewhere = bound[0], None
    if elsewhere and elsewhere not in keys:
        subject = "it" if key == elsewhere else elsewhere
        problems.error(
            entry.origin, f"{key} is not read in [{section}]; {subject} belongs in [{home_of(elsewhere)}]"
        )
    elif section == "kafka" and key in ("mode", "interval", "state_dir", "cluster_id"):
        problems.error(entry.origin, f"{key} is not read in [kafka]; it belongs in [elman]")
    elif meant:
        problems.error(entry.origin, f"unknown key {key} in [{section}]; did you mean {meant}?")
    elif not shared:
        # A token pasted on a line of its own reads as a key when it ends in "=".
        shown = "" if section.startswith("token:") or len(key) > 24 else f" {key}"
        problems.error(entry.origin, f"unknown key{shown} in [{section}]; its keys are {', '.join(keys)}")
    elif section == "kafka" and re.match(r"(enable[._])?(ssl|sasl)[._]|.*retention", key):
        problems.warn(entry.origin, f"{key} is ignored; elman has no such setting")
