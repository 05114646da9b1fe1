"""Which tests need a broker, which must share a worker, and which start first. Their fixtures tell."""

import pytest

_COSTLY_CLUSTERS = ("kafka3", "secured", "federated")


def needs_broker(item):
    """A fixture that picks a cluster by its parameter must have the cluster's fixture name as that value."""
    parameters = getattr(item, "callspec", None) and item.callspec.params.values()
    return "jars" in item.fixturenames or any(value == "kafka" for value in parameters or ())


def is_quick(item):
    return not (needs_broker(item) or item.get_closest_marker("slow"))


def arrange(items):
    """Put each group's tests together, and the slow before the quick, so that the workers end together."""
    sharing = {item.path.parent for item in items if "package" in _scopes(item)}
    groups, units = {item: _group(item, sharing) for item in items}, {}
    for item, group in groups.items():
        units.setdefault(group or item, []).append(item)
        if group:
            item.add_marker(pytest.mark.xdist_group(group))
    items[:] = [item for unit in sorted(units.values(), key=_weight, reverse=True) for item in unit]


def _group(item, sharing):
    """A package's fixture may be a daemon on the shared broker, so all its broker tests keep their order."""
    scopes = _scopes(item)
    if "package" in scopes or (item.path.parent in sharing and needs_broker(item)):
        return item.path.parent.name
    if "module" in scopes or _has_own_session_fixture(item):
        return item.module.__name__
    return next((name for name in _COSTLY_CLUSTERS if name in item.fixturenames), None)


def _scopes(item):
    return {definitions[-1].scope for definitions in item._fixtureinfo.name2fixturedefs.values()}


def _has_own_session_fixture(item):
    definitions = [each[-1] for each in item._fixtureinfo.name2fixturedefs.values()]
    return any(one.scope == "session" and one.func.__module__ == item.module.__name__ for one in definitions)


def _weight(unit):
    return sum(map(_rough_seconds, unit))


def _rough_seconds(item):
    if item.get_closest_marker("slow"):
        return 30
    if {"kafka3", "private_kafka"} & set(item.fixturenames):
        return 20
    if needs_broker(item):
        return 3 if "elman" in item.fixturenames else 1
    return 0.5 if "elman" in item.fixturenames or item.get_closest_marker("hypothesis") else 0.1
