"""Reads settings from `ELMAN_<SECTION>__<KEY>` variables and from flags."""

from collections.abc import Iterable, Mapping

from elman.config.names import NAMED_SECTIONS, SECTIONS, fold, keys_of, nearest
from elman.config.problems import Origin, Problems
from elman.config.sources.entries import Layer, RawSetting

_PREFIX = "ELMAN_"


def read_environment(environ: Mapping[str, str], sections: Iterable[str], problems: Problems) -> Layer:
    """`sections` are those of the files, so that `ELMAN_RULE_ACME_AUDIT__MAX` finds `[rule:acme-audit]`."""
    known = {fold(section): section for section in (*SECTIONS, *sections) if keys_of(section)}
    layer = Layer()
    for variable in sorted(environ):
        if not variable.upper().startswith(_PREFIX) or variable.startswith("ELMAN_TEST_"):
            continue
        written, separator, key = variable[len("ELMAN") :].lower().rpartition("__")
        if not separator:
            _warn_of_a_missing_separator(variable, problems)
            continue
        origin = Origin(variable)
        section = known.get(fold(written)) or _named_section(written)
        if section == "general":
            problems.error(origin, "only a file can include others; name it with -c or ELMAN_CONFIG")
        elif section and fold(key) in map(fold, keys_of(section)):
            value = environ[variable].rstrip("\r\n")
            layer.sections.setdefault(section, origin)
            layer.entries.append(RawSetting(section, key, value, origin, loose_key=True))
        else:
            meant = nearest(variable, _variables([section] if section else SECTIONS), cutoff=0.7)
            fix = f"did you mean {meant}?" if meant else "remove it"
            problems.error(origin, f"elman has no such setting; {fix}")
    return layer


def read_flags(flags: Mapping[str, str]) -> Layer:
    layer = Layer()
    for name, value in flags.items():
        section, _, key = name.partition(".")
        origin = Origin("-b" if key == "bootstrap_servers" else "--" + key.replace("_", "-"))
        layer.sections.setdefault(section, origin)
        layer.entries.append(RawSetting(section, key, value, origin))
    return layer


def is_flag(origin: Origin) -> bool:
    return origin.line == 0 and origin.source.startswith("-")


def _named_section(written: str) -> str | None:
    """The named section that a variable adds when no file has it: `_rule_a_b` gives `rule:a-b`."""
    kind, _, name = written.lstrip("_").partition("_")
    name = name.strip("_").replace("_", "-")
    return f"{kind}:{name}" if kind in NAMED_SECTIONS and name else None


def _variable_for(section: str, key: str) -> str:
    return _PREFIX + f"{section}__{key}".upper().translate(str.maketrans(":.-", "___"))


def _variables(sections: Iterable[str]) -> list[str]:
    return [_variable_for(section, key.name) for section in sections for key in keys_of(section).values()]


def _warn_of_a_missing_separator(variable: str, problems: Problems) -> None:
    """Warn only if it spells a key. Most such variables are not settings, like Kubernetes' ELMAN_PORT."""
    for section in SECTIONS:
        for key in keys_of(section).values():
            meant = _variable_for(section, key.name)
            lacks_section = key.distinctive and fold(variable) == fold(_PREFIX + key.name)
            if lacks_section or fold(variable) == fold(meant):
                problems.warn(Origin(variable), f"this variable is ignored; did you mean {meant}?")
                return
