import os

import pytest

from elman.config.load import load_config
from elman.config.problems import ConfigError

ENCODINGS = ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1250")
CLEAN = "; účetnictví\n[kafka]\nbootstrap_servers=a:9092,b:9092\nretention.ms_max=10d\n"


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(name) for name in ENCODINGS),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN + "\x1a",
        '[ KAFKA ] ; ours\nBootstrap_Servers = a; b\n   Retention.MS_max = "10 days" # long\n',
        "[kafka]\nbootstrap_servers=\n\ta:9092 ; first\n\n\t# second\n\tb:9092\n"
        "retention.ms_max: 864000000\n",
        "[kafka]\nbootstrap.servers=PLAINTEXT://a:9092 b\nretention.ms_max:8.64e+08",
        '[kafka]\nbootstrap_servers=["a:9092", "b:9092"]\n[web]\nlisten\nx=${UNSET}\nx=2\n[kafka]\n'
        "retention.ms_max=10d",
    ],
)
def test_an_ordinary_file_reads_the_same_as_a_clean_one(site, content):
    config = site.load(content)
    assert config.connection.bootstrap_servers == ("a:9092", "b:9092")
    assert str(config.policy.default.bounds) == "1d..10d, optimal 3d"
    assert config.warnings == ()


@pytest.mark.parametrize(
    ("content", "start", "expected"),
    [
        ("retention.ms_max=9d\n", ":1: ", "before any section"),
        ("[kafka\nretention.ms_max=9d\n", ":1: ", "in brackets"),
        ("[kafka] retention.ms_max=9d\n", ":1: ", "alone on its line"),
        ("[kafka]\nretention.ms_max 9d\n", ":2: ", "key=value"),
        ("[kafka]\ngroup_id=x\n  retention.ms_max 9d\n", ":3: ", "key=value"),
        ("[kafka]\nbootstrap_servers=a:9092\nb:9092\n", ":3: ", "indent a line"),
        ("[kafka]\nretention.ms_max=9d\nRetention.ms_max=8d\n", ":3: ", "already set at elman.conf:2"),
        ("[kafka]\nbootstrap_servers=a\nbootstrap.servers=b\n", ":3: ", "already set at elman.conf:2"),
        ("[kafka]\nretention.ms_max=\n", ":2: ", "empty"),
        ("[kafka]\nretention.ms_max=9d;nine\n", ":2: ", "not a duration"),
        ("[kafka]\nretention.ms_max=9d\n  8d\n", ":2: ", "expected one value"),
        ("[kafka]\nretention.ms_max={{MAX}}\n", ":2: ", "not filled in"),
        ("[kafka]\nbootstrap_servers=a:99999\n", ":2: ", "above 65535"),
        ("[kafka]\nbootstrap_servers=a 9092\n", ":2: ", "port with no host"),
        ("[elman]\nexclude=^events\\..*\n", ":2: ", "can match no topic"),
        ("[elman]\nlanes=\n", ":2: ", "none"),
        ("[elman]\ninterval=50ms\n", ":2: ", "between 100ms"),
        ("[elman]\ndry_run=ano\n", ":2: ", "neither yes nor no"),
        ("[guard]\naccept_loss_until=01/02/2030\n", ":2: ", "ISO date"),
        ("[logging:file]\nformat=%(nope)s\n", ":2: ", "not a format"),
        ("[elman]\nstate_dir=/srv/plzeň\n".encode("cp1250"), ":2: ", "save it as UTF-8"),
        (b"\x7fELF\x02\x01\x01\0" + b"x" * 50, ": ", "not text"),
        pytest.param(b";" * (2**20 + 1), ": ", "limit of 1 MiB", id="large"),
        pytest.param("[kafka]\n" + "a=1\n" * 10_000, ": ", "limit of 10,000", id="many keys"),
    ],
)
def test_an_ambiguous_file_gets_one_error_with_its_line_and_cause(site, content, start, expected):
    problem = site.problem(content)
    assert f"elman.conf{start}" in problem
    assert expected in problem


def test_ipv6_brokers_are_not_taken_for_sections(site):
    config = site.load("[kafka]\nbootstrap_servers=\n  [::1]:9093\n  [fd00::2]:9092\n")
    assert config.connection.bootstrap_servers == ("[::1]:9093", "[fd00::2]:9092")


@pytest.mark.parametrize(
    ("make", "expected"), [(os.mkdir, "a folder"), (os.mkfifo, "a pipe"), (str, "no such file")]
)
def test_what_is_not_a_file_is_refused_without_waiting(tmp_path, make, expected):
    make(tmp_path / "x")
    with pytest.raises(ConfigError, match=expected):
        load_config([tmp_path / "x"], environ={})
