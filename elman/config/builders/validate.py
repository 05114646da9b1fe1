"""Runs the merged texts through the model, and words its complaints."""

from typing import Any

from pydantic import ValidationError

from elman.config.problems import Problems
from elman.config.schema import NAMED_SECTIONS, SECTIONS, Settings
from elman.config.sources.merge import Merged


def validate(merged: Merged, problems: Problems) -> Settings:
    """A key with an error takes its default, so that the remaining checks can run and report too."""
    try:
        return Settings(**_texts(merged))
    except ValidationError as failure:
        for error in failure.errors(include_input=False, include_url=False):
            field, *name, key = map(str, error["loc"])
            section = f"{field}:{name[0]}" if name else field.replace("_", ":")
            entry = merged.entries[section, key]
            problems.error(entry.origin, f"{entry.key}: {error['msg'].removeprefix('Value error, ')}")
            merged.invalid.add((section, key))
    return Settings(**_texts(merged))


def _texts(merged: Merged) -> dict[str, Any]:
    sections: dict[str, dict[str, str]] = {section: {} for section in (*SECTIONS, *merged.sections)}
    for (section, key), entry in merged.entries.items():
        if merged.valid(section, key):
            sections.setdefault(section, {})[key] = entry.value
    texts: dict[str, Any] = {kind: {} for kind in NAMED_SECTIONS}
    for section, keys in sections.items():
        kind, _, name = section.partition(":")
        if kind in NAMED_SECTIONS:
            texts[kind][name] = keys
        else:
            texts[section.replace(":", "_")] = keys
    return texts
