"""Reads the targets of notifications. A URL is a secret, so no error quotes any part of it."""

from importlib.util import find_spec

from elman.config.builders.locate import Locator
from elman.config.builders.validate import Validated
from elman.config.model import NotifySection, NotifyTarget
from elman.text import is_web_address

NO_APPRISE = "format=apprise needs that library; install it with: pip install 'elman[apprise]'"


def build_notify(validated: Validated, locator: Locator) -> tuple[NotifyTarget, ...]:
    sections = validated.each(NotifySection).items()
    return tuple(filter(None, (_read_target(section, written, locator) for section, written in sections)))


def _read_target(section: str, written: NotifySection, locator: Locator) -> NotifyTarget | None:
    name, merged = section.partition(":")[2], locator.merged
    key, url = "url", written.url
    if not url:
        path = locator.file(section, "url_file", written.url_file, f"notify.{name}")
        key, url = "url_file", locator.secret(section, "url_file", path)
    if not url:
        if merged.valid(section, "url", "url_file"):
            merged.problems.error(merged.sections[section], f"[{section}] needs url=URL or url_file=PATH")
        return None
    url = url.strip()
    if written.format == "apprise":
        if find_spec("apprise") is None:  # Retention is kept all the same, so this is no error.
            merged.problems.warn(merged.origin(section, "format"), NO_APPRISE)
    elif merged.valid(section, "format") and not is_web_address(url):
        cause = "expected one URL that begins with https:// or http://; other services need format=apprise"
        merged.refuse(section, key, cause)
    return NotifyTarget(name, url, written.format, written.on)
