"""Finds every way to log in, and the one that some settings ask for."""

import importlib
import pkgutil
from collections.abc import Collection

from elman.logins import mechanisms
from elman.logins.login import Login, LoginKey

LOGINS: tuple[type[Login], ...] = tuple(
    login
    for module in pkgutil.iter_modules(mechanisms.__path__)
    for login in importlib.import_module(f"{mechanisms.__name__}.{module.name}").LOGINS
)
MECHANISMS = tuple(sorted({name for login in LOGINS for name in login.names}))
LOGIN_KEYS: dict[str, LoginKey] = {key.name: key for login in LOGINS for key in login.keys}


def logins_named(mechanism: str) -> list[type[Login]]:
    return [login for login in LOGINS if mechanism in login.names]


def login_for(mechanism: str, keys: Collection[str]) -> type[Login]:
    """Of the logins that share the mechanism, the one that these keys fit best, or else the simplest."""

    def misfit(login: type[Login]) -> tuple[bool, int, int]:
        has_none = not any(key.name in keys for key in login.keys)
        return has_none, sum(key.required and key.name not in keys for key in login.keys), len(login.keys)

    return min(logins_named(mechanism), key=misfit)


def logins_of_class(java_class: str) -> list[type[Login]]:
    """Libraries shade and move Kafka's classes, so the package is not compared."""
    return [login for login in LOGINS if java_class.rpartition(".")[2] in login.java_classes]
