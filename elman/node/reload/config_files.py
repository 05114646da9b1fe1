"""Loads the configuration again, once its files have come to rest."""

import asyncio
from collections.abc import Callable

from elman import timings
from elman.config.model import Config
from elman.config.problems import ConfigError
from elman.config.watch import Watched, fingerprint

TRIES = 4

Loader = Callable[[], Config]


class ConfigFiles:
    def __init__(self, loader: Loader, running: Config) -> None:
        self._loader = loader
        self._watched = running.watched
        # The files may have changed since the process read them, so the first look loads them again.
        # A pipe can be read only once.
        rereadable = all(path.is_file() or not path.exists() for path in running.files)
        self._loaded: str | None = None if rereadable else fingerprint(self._watched)

    async def have_changed(self) -> bool:
        """Since the last load, whatever came of that."""
        return await self._fingerprint() != self._loaded

    def forget(self) -> None:
        self._loaded = None

    async def load(self, running: Config) -> Config:
        """Raises ConfigError, also for files that are valid only because something is missing from them."""
        for _ in range(TRIES):
            if (before := await self._fingerprint()) != self._loaded:
                await asyncio.sleep(timings.FILES_AT_REST_S)
            try:
                found: Config | ConfigError = await asyncio.to_thread(self._loader)
            except ConfigError as error:
                found = error
            at_rest = await self._fingerprint() == before
            watched, self._watched = self._watched, _both(running.watched, found.watched)
            if at_rest and _both(watched, self._watched) == watched:
                self._loaded = before if watched == self._watched else None
                if isinstance(found, ConfigError):
                    raise found
                _refuse_gaps(running, found)
                return found
        self.forget()
        raise ConfigError("the files keep changing; they are read when they have come to rest")

    async def _fingerprint(self) -> str:
        return await asyncio.to_thread(fingerprint, self._watched)


def _both(one: Watched, other: Watched | None) -> Watched:
    other = other or Watched()
    return Watched(
        tuple(dict.fromkeys(one.paths + other.paths)), tuple(dict.fromkeys(one.globs + other.globs))
    )


def _refuse_gaps(running: Config, loaded: Config) -> None:
    if running.files and not loaded.files:
        raise ConfigError(f"{running.files[0]}: the file is gone; to run on the defaults, restart elman")
    had_settings = set(running.files) - set(running.empty_files)
    if emptied := [path for path in loaded.empty_files if path in had_settings]:
        raise ConfigError(
            f"{path}: the file is empty now; if that is meant, restart elman" for path in emptied
        )
