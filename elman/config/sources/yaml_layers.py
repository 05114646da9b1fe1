"""Finds elman's settings in a YAML file: a plain one, or LogMan.io's `model.yaml`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from elman.config.names import home_of, keys_of, nearest, nearest_homed_key, nearest_section, section_with
from elman.config.problems import Problems, Unreadable
from elman.config.sources.entries import Layer, RawSetting
from elman.config.sources.yaml_tree import Items, Node, Pairs, Scalar, is_null, load_yaml

SERVICE = "lmio-elman"
_GROUPS = {"rule": "rule", "rules": "rule", "token": "token", "tokens": "token"}


@dataclass(slots=True)
class YamlReader:
    name: str
    folder: Path
    problems: Problems
    instance: str | None = None
    is_model: bool = False

    def read(self, text: str) -> list[Layer]:
        """The file's layers, weakest first. Raises Unreadable."""
        root = load_yaml(text)
        if root is None:
            return []
        if not isinstance(root, Pairs):
            raise Unreadable("expected a YAML mapping of sections, such as 'kafka:'", root.line)
        errors = len(self.problems.errors)
        self.is_model = bool(_children([root], "services") or _children(_children([root], "asab"), "config"))
        services = _children(_children([root], "services"), SERVICE)
        layers = self._model(root, services) if self.is_model else [self._layer([root])]
        sections = [section for layer in layers for section in layer.sections]
        ours = any(keys_of(section) or nearest_section(section) for section in sections)
        if ours or len(self.problems.errors) > errors or not root.pairs:
            return layers
        place = f"under services.{SERVICE}.asab.config" if self.is_model else "in sections such as 'kafka:'"
        report = self.problems.warn if services else self.problems.error
        report(self.name, f"nothing in this file is for elman; its settings stand {place}")
        return layers

    def _model(self, root: Pairs, services: list[Node]) -> list[Layer]:
        for key, _ in _pairs(_children([root], "services")):
            if not services and nearest(key.text, [SERVICE, "elman"], cutoff=0.88):
                self._error(key, f"unknown service {key.text}; did you mean {SERVICE}?")
        self._refuse_strays([root], "services")
        self._refuse_strays(services, "instances")
        owners: list[list[Node]] = [[root], services, self._instance(_children(services, "instances"))]
        return [self._layer(self._configs(owner)) for owner in owners]

    def _instance(self, instances: list[Node]) -> list[Node]:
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
            self.problems.error(self.name, f"{SERVICE} has no instance {self.instance}; it has {known}")
        return _children(instances, self.instance.lower())

    def _configs(self, owners: list[Node]) -> list[Node]:
        self._refuse_strays(owners, "asab")
        asabs = _children(owners, "asab")
        self._refuse_strays(asabs, "config")
        configs = _children(asabs, "config")
        for node in (*asabs, *configs):
            self._is_mapping(node, "asab.config")
        return configs

    def _refuse_strays(self, nodes: list[Node], expected: str) -> None:
        """A slip on the way to `asab.config` would hide every setting below it."""
        for key, _ in _pairs(nodes):
            name = key.text.lower()
            if name == expected:
                continue
            if nearest(name, [expected], cutoff=0.75):
                self._error(key, f"unknown key {key.text}; did you mean {expected}?")
            elif home_of(name) or keys_of(name) or name in ("config", "rules"):
                self._error(key, f"{key.text} is not read here; a model's settings stand under asab: config:")

    def _layer(self, nodes: list[Node]) -> Layer:
        layer = Layer()
        for key, node in _pairs(nodes):
            name = key.text.lower()
            if name in _GROUPS:
                for member, body in self._members(name, node):
                    self._section(layer, f"{_GROUPS[name]}:{member.text.lower()}", member, body)
            elif home := _misplaced(name, node):
                self._error(key, f"{key.text} stands outside a section; indent it under '{home}:'")
            else:
                self._section(layer, name, key, node)
        return layer

    def _members(self, group: str, node: Node) -> Iterator[tuple[Scalar, Node]]:
        """Rules or tokens, as a mapping by name or as a list whose items have a `name`."""
        if not isinstance(node, Items):
            yield from _pairs([node] if self._is_mapping(node, group) else [])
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
        if keys_of(section) and not self._is_mapping(node, section):
            return
        for key, value in _pairs([node]):
            inner = f"{section}:{key.text.lower()}"
            is_subsection = isinstance(value, Pairs) and section in ("kafka", "logging")
            if section in ("kafka", "logging") and (
                keys_of(inner) or (is_subsection and nearest_section(inner))
            ):
                self._section(layer, inner, key, value)
            else:
                layer.entries.extend(self._entries(section, key.text.lower(), key, value, nested=False))

    def _entries(
        self, section: str, name: str, key: Scalar, node: Node, nested: bool
    ) -> Iterator[RawSetting]:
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
        fault = "expected a value or a list of values, with no mapping or !tag; quote it if it is text"
        value_text = "\n".join(texts).strip("\n")
        origin = self._origin(key)
        yield RawSetting(
            section, name, value_text, origin, self.folder, nested, fault if len(texts) < len(items) else None
        )

    def _is_mapping(self, node: Node, name: str) -> bool:
        if not isinstance(node, Pairs) and not is_null(node):
            self._error(node, f"{name} must be a mapping, with one 'key: value' on each line")
        return isinstance(node, Pairs)

    def _origin(self, node: Node) -> str:
        return f"{self.name}:{node.line}"

    def _error(self, node: Node, message: str) -> None:
        self.problems.error(self._origin(node), message)


def _misplaced(name: str, node: Node) -> str | None:
    """The section that a key belongs in, if it stands where a section's name should."""
    if isinstance(node, Pairs):
        return "kafka" if any(home_of(f"{name}.{key.text.lower()}") for key, _ in node.pairs) else None
    return (
        section_with(name) or section_with(name.partition(".")[2]) or home_of(nearest_homed_key(name) or "")
    )


def _pairs(nodes: list[Node]) -> list[tuple[Scalar, Node]]:
    return [pair for node in nodes if isinstance(node, Pairs) for pair in node.pairs]


def _children(nodes: list[Node], name: str) -> list[Node]:
    return [value for key, value in _pairs(nodes) if key.text.lower() == name]
