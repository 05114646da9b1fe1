import textwrap

import pytest

from elman.config.load import load_config
from elman.config.problems import ConfigError


class Site:
    """A folder of configuration files, loaded with an environment that holds only what a test gives."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    def load(self, content="", name="elman.conf", environ=None, **options):
        return load_config([self.write(name, content)], environ=environ or {}, **options)

    def problems(self, *arguments, **options):
        with pytest.raises(ConfigError) as caught:
            self.load(*arguments, **options)
        return caught.value.problems

    def problem(self, *arguments, **options):
        (only,) = self.problems(*arguments, **options)
        return only


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr("elman.config.load.DEFAULT_FILE", tmp_path / "etc/elman.conf")
    monkeypatch.setattr("elman.config.builders.locate.SYSTEM_STATE_DIR", tmp_path / "var/lib/elman")
    return Site(tmp_path)
