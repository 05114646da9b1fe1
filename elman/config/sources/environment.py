"""Settings from `ELMAN_<SECTION>__<KEY>` variables and from flags."""

from collections.abc import Iterable, Mapping

from elman.config.names import fold, home_of, keys_of, nearest
from elman.config.problems import Problems
from elman.config.schema import NAMED_SECTIONS, SECTIONS
from elman.config.sources.entries import Layer, RawSetting

_PREFIX = "ELMAN_"


def variable_for(section: str, key: str) -> str:
    return _PREFIX + f"{section}__{key}".upper().translate(str.maketrans(":.-", "___"))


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
        section = known.get(fold(written)) or _named_section(written)
        if section == "general":
            problems.error(variable, "only a file can include others; name it with -c or ELMAN_CONFIG")
        elif section and fold(key) in map(fold, keys_of(section)):
            layer.sections.setdefault(section, variable)
            layer.entries.append(
                RawSetting(section, key, environ[variable].rstrip("\r\n"), variable, loose=True)
            )
        else:
            meant = nearest(variable, _variables([section] if section else SECTIONS), cutoff=0.7)
            remedy = f"did you mean {meant}?" if meant else "remove it"
            problems.error(variable, f"elman has no such setting; {remedy}")
    return layer


def read_flags(flags: Mapping[str, str]) -> Layer:
    layer = Layer()
    for name, value in flags.items():
        section, _, key = name.partition(".")
        origin = "-b" if key == "bootstrap_servers" else "--" + key.replace("_", "-")
        layer.sections.setdefault(section, origin)
        layer.entries.append(RawSetting(section, key, value, origin))
    return layer


def _named_section(written: str) -> str | None:
    kind, _, name = written.lstrip("_").partition("_")
    name = name.strip("_").replace("_", "-")
    return f"{kind}:{name}" if kind in NAMED_SECTIONS and name else None


def _variables(sections: Iterable[str]) -> list[str]:
    return [variable_for(section, key) for section in sections for key in keys_of(section).values()]


def _warn_of_a_missing_separator(variable: str, problems: Problems) -> None:
    """Most such variables are someone else's, like the ELMAN_PORT that Kubernetes sets."""
    for section in SECTIONS:
        for key in keys_of(section).values():
            meant = variable_for(section, key)
            if fold(variable) == fold(meant) or (home_of(key) and fold(variable) == fold(_PREFIX + key)):
                problems.warn(variable, f"this variable is ignored; did you mean {meant}?")
                return
