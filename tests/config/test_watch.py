import pytest

from elman.config.load import load_config
from elman.config.problems import ConfigError


def load(tmp_path, text):
    (path := tmp_path / "elman.conf").write_text(f"[watch]\n{text}\n")
    return load_config([path], environ={})


@pytest.mark.parametrize(("text", "share"), [("85%", 0.85), ("85 %", 0.85), ("85%%", 0.85), ("92,5%", 0.925)])
def test_a_percentage_is_read_as_people_write_it_and_leaves_the_policy_hash_alone(tmp_path, text, share):
    config = load(tmp_path, f"disk_at={text}\nwarn_of=overdue; disk-filling")
    assert (config.watch.disk_at, config.watch.warn_of) == (share, ("disk_filling", "overdue"))
    assert config.policy_hash == load(tmp_path, "").policy_hash


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("unread_at=0.75", "write it like 80%"),
        ("unread_at=75", "write it like 80%"),
        ("disk_at=0%", "from 1% to 100%"),
        ("disk_at=120%", "from 1% to 100%"),
        ("warn_of=disk_full", "is not one of unread_expiring"),
        ("warn_of=", "or write none alone"),
    ],
)
def test_a_value_that_could_silence_a_warning_by_mistake_is_refused_with_its_line(tmp_path, line, cause):
    with pytest.raises(ConfigError, match=f"elman.conf:2: .*{cause}"):
        load(tmp_path, line)
