"""Finds elman's settings in a YAML file: a plain one, or LogMan.io's `model.yaml`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from elman.config.names import (
    first_section_with,
    keys_of,
    nearest,
    nearest_distinctive_key,
    nearest_section,
    owning_section,
)
from elman.config.problems import Origin, Problems, Unreadable
from elman.config.sources.entries import Layer, RawSetting
from elman.config.sources.yaml_tree import Items, Node, Pairs, Scalar, is_null, load_yaml

SERVICE = "lmio-elman"
_NAMED_SECTION_LISTS = {
    "rule": "rule",
    "rules": "rule",
    "token": "token",
    "tokens": "token",
    "notify": "notify",
}


@dataclass(slots=True)
class YamlReader:
    """Reads one file. `is_model` is known once `read` has returned."""

    name: str
    folder: Path
    problems: Problems
    instance: str | None = None
    is_model: bool = False

    def read(self, text: str) -> list[Layer]:
        """The file's layers, of which later ones override earlier ones. Raises Unreadable."""
        root = load_yaml(text)
        if root is None:
            return []
        if not isinstance(root, Pairs):
            raise Unreadable("expected a YAML mapping of sections, such as 'kafka:'", root.line)
        errors_before = len(self.problems.errors)
        self.is_model = bool(_children([root], "services") or _children(_children([root], "asab"), "config"))
        services = _children(_children([root], "services"), SERVICE)
        layers = self._model(root, services) if self.is_model else [self._layer([root])]
        sections = [section for layer in layers for section in layer.sections]
        has_own_section = any(keys_of(section) or nearest_section(section) for section in sections)
        if has_own_section or len(self.problems.errors) > errors_before or not root.pairs:
            return layers
        place = f"under services.{SERVICE}.asab.config" if self.is_model else "in sections such as 'kafka:'"
        report = self.problems.warn if services else self.problems.error
        report(Origin(self.name), f"nothing in this file is for elman; its settings stand {place}")
        return layers

    def _model(self, root: Pairs, services: list[Node]) -> list[Layer]:
        """One layer each for the `asab.config` of the whole model, of elman's service and of the instance."""
        for key, _ in _pairs(_children([root], "services")):
            if not services and nearest(key.text, [SERVICE, "elman"], cutoff=0.88):
                self._error(key, f"unknown service {key.text}; did you mean {SERVICE}?")
        self._check_path([root], "services")
        self._check_path(services, "instances")
        owners: list[list[Node]] = [[root], services, self._instance(_children(services, "instances"))]
        return [self._layer(self._configs(owner)) for owner in owners]

    def _instance(self, instances: list[Node]) -> list[Node]:
        """The nodes of the instance that `--instance` names."""
        if self.instance is None:
            for key, node in _pairs(instances):
                if _children([node], "asab"):
                    message = f"instance {key.text} has its own settings; --instance {key.text} applies them"
                    self.problems.warn(self._origin(key), message)
            return []
        names = [key.text for key, _ in _pairs(instances)]
        listed = [item for node in instances if isinstance(node, Items) for item in node.items]
        names += [item.text for item in listed if isinstance(item, Scalar)]
        if self.instance not in names:
            known = ", ".join(names) or "none"
            message = f"{SERVICE} has no instance {self.instance}; it has {known}"
            self.problems.error(Origin(self.name), message)
        return _children(instances, self.instance.lower())

    def _configs(self, owners: list[Node]) -> list[Node]:
        """The `asab.config` nodes below these."""
        self._check_path(owners, "asab")
        asabs = _children(owners, "asab")
        self._check_path(asabs, "config")
        configs = _children(asabs, "config")
        for node in (*asabs, *configs):
            self._expect_mapping(node, "asab.config")
        return configs

    def _check_path(self, nodes: list[Node], expected: str) -> None:
        """Report a misspelt or missing step on the way to `asab.config`. It would hide the settings below."""
        for key, node in _pairs(nodes):
            name = key.text.lower()
            if name == expected:
                continue
            # A plain value, such as that of `configname`, hides nothing.
            if not isinstance(node, Scalar) and nearest(name, [expected], cutoff=0.75):
                self._error(key, f"unknown key {key.text}; did you mean {expected}?")
            elif owning_section(name) or keys_of(name) or name in ("config", "rules"):
                self._error(key, f"{key.text} is not read here; a model's settings stand under asab: config:")

    def _layer(self, nodes: list[Node]) -> Layer:
        layer = Layer()
        for key, node in _pairs(nodes):
            name = key.text.lower()
            if name in _NAMED_SECTION_LISTS:
                for member, body in self._members(name, node):
                    self._section(layer, f"{_NAMED_SECTION_LISTS[name]}:{member.text.lower()}", member, body)
            elif owner := _misplaced(name, node):
                self._error(key, f"{key.text} stands outside a section; indent it under '{owner}:'")
            else:
                self._section(layer, name, key, node)
        return layer

    def _members(self, group: str, node: Node) -> Iterator[tuple[Scalar, Node]]:
        """The name and body of each named section, from a mapping by name or from a list of named items."""
        if not isinstance(node, Items):
            self._expect_mapping(node, group)
            yield from _pairs([node])
            return
        for item in node.items:
            match _children([item], "name"):
                case [Scalar() as name]:
                    rest = tuple(pair for pair in _pairs([item]) if pair[1] is not name)
                    yield name, Pairs(item.line, rest)
                case _:
                    self._error(item, f"each item of {group} needs one name")

    def _section(self, layer: Layer, section: str, header: Scalar, node: Node) -> None:
        layer.sections.setdefault(section, self._origin(header))
        if keys_of(section) and not self._expect_mapping(node, section):
            return
        for key, value in _pairs([node]):
            inner = f"{section}:{key.text.lower()}"
            if section in ("kafka", "logging") and _is_subsection(inner, value):
                self._section(layer, inner, key, value)
            else:
                layer.entries.extend(self._entries(section, key.text.lower(), key, value, nested=False))

    def _entries(
        self, section: str, name: str, key: Scalar, node: Node, nested: bool
    ) -> Iterator[RawSetting]:
        """Flatten nested keys, so that `retention: {ms_max: 7d}` gives `retention.ms_max`."""
        if isinstance(node, Pairs) and name not in keys_of(section):
            for inner, value in node.pairs:
                yield from self._entries(section, f"{name}.{inner.text.lower()}", inner, value, nested=True)
            return
        if isinstance(node, Pairs) and name == "levels":
            named = [(logger, level) for logger, level in node.pairs if isinstance(level, Scalar)]
            if len(named) == len(node.pairs):
                node = Scalar(node.line, "\n".join(f"{logger.text} {level.text}" for logger, level in named))
        items = node.items if isinstance(node, Items) else (node,)
        texts = [item.text for item in items if isinstance(item, Scalar) and not item.tag]
        error = None
        if len(texts) < len(items):
            error = "expected a value or a list of values, with no mapping or !tag; quote it if it is text"
        text = "\n".join(texts).strip("\n")
        yield RawSetting(section, name, text, self._origin(key), self.folder, loose_key=nested, error=error)

    def _expect_mapping(self, node: Node, name: str) -> bool:
        """Return whether the node is a mapping. Anything else is an error, except for an empty value."""
        if not isinstance(node, Pairs) and not is_null(node):
            self._error(node, f"{name} must be a mapping, with one 'key: value' on each line")
        return isinstance(node, Pairs)

    def _origin(self, node: Node) -> Origin:
        return Origin(self.name, node.line)

    def _error(self, node: Node, message: str) -> None:
        self.problems.error(self._origin(node), message)


def _is_subsection(section: str, node: Node) -> bool:
    """Whether a nested key, like `sanity` under `kafka`, is a section or a near miss of one."""
    return bool(keys_of(section)) or (isinstance(node, Pairs) and nearest_section(section) is not None)


def _misplaced(name: str, node: Node) -> str | None:
    """The section that a key belongs in, if it stands where a section's name should."""
    if isinstance(node, Pairs):
        dotted_keys = [f"{name}.{key.text.lower()}" for key, _ in node.pairs]
        return "kafka" if any(map(owning_section, dotted_keys)) else None
    section = first_section_with(name) or first_section_with(name.partition(".")[2])
    return section or owning_section(nearest_distinctive_key(name) or "")


def _pairs(nodes: list[Node]) -> list[tuple[Scalar, Node]]:
    return [pair for node in nodes if isinstance(node, Pairs) for pair in node.pairs]


def _children(nodes: list[Node], name: str) -> list[Node]:
    return [value for key, value in _pairs(nodes) if key.text.lower() == name]
