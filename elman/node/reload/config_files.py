"""Loads the configuration again, once its files have stopped changing."""

import asyncio
from collections.abc import Callable

from elman import timings
from elman.config.model import Config
from elman.config.problems import ConfigError
from elman.config.watch import Watched, fingerprint

MAX_TRIES = 4

Loader = Callable[[], Config]


class ConfigFiles:
    """Holds the files to watch, and their fingerprint at the last load. It has three states:

    - Unknown: there is no fingerprint, so the files count as changed. This is the state at the start, after
      `forget`, and after a load that gave up or that watched a different set of files.
    - Current: the files match the fingerprint. That load may have failed, and is not repeated.
    - Changed: the files differ from the fingerprint.
    """

    def __init__(self, loader: Loader, running: Config) -> None:
        self._loader = loader
        self._watched = running.watched
        # The files may have changed since the process read them, so the first poll loads them again.
        # The exception is a device such as /dev/null, which has no content to compare.
        rereadable = all(path.is_file() or not path.exists() for path in running.files)
        self._last_fingerprint = None if rereadable else fingerprint(self._watched)

    async def have_changed(self) -> bool:
        return await self._fingerprint() != self._last_fingerprint

    def forget(self) -> None:
        self._last_fingerprint = None

    async def load(self, running: Config) -> Config:
        """Raises ConfigError, also for files that are valid only because their content is missing.

        A result counts only if every file that it used was watched, and stayed the same, throughout the load.
        """
        for _ in range(MAX_TRIES):
            if (before := await self._fingerprint()) != self._last_fingerprint:
                await asyncio.sleep(timings.FILES_AT_REST_S)
            try:
                result: Config | ConfigError = await asyncio.to_thread(self._loader)
            except ConfigError as error:
                result = error
            at_rest = await self._fingerprint() == before
            watched_before, self._watched = self._watched, running.watched | (result.watched or Watched())
            has_new_files = watched_before | self._watched != watched_before
            if at_rest and not has_new_files:
                self._last_fingerprint = before if watched_before == self._watched else None
                if isinstance(result, ConfigError):
                    raise result
                _refuse_lost_content(running, result)
                return result
        self.forget()
        raise ConfigError("the files keep changing; they are read when they have come to rest")

    async def _fingerprint(self) -> str:
        return await asyncio.to_thread(fingerprint, self._watched)


def _refuse_lost_content(running: Config, loaded: Config) -> None:
    """A deleted or emptied file loads without error, but would put the default policy in force."""
    if running.files and not loaded.files:
        raise ConfigError(f"{running.files[0]}: the file is gone; to run on the defaults, restart elman")
    had_settings = set(running.files) - set(running.empty_files)
    if emptied := [path for path in loaded.empty_files if path in had_settings]:
        cause = "the file is empty now; if that is meant, restart elman"
        raise ConfigError(f"{path}: {cause}" for path in emptied)
