import contextlib
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from elman.config.display import by_key
from elman.config.load import load_config
from elman.config.model import Config, ElmanSettings
from elman.config.names import SECTIONS, keys_of
from elman.config.problems import ConfigError

CHECKOUT = Path(__file__).parents[2]


def test_later_files_win_then_variables_then_flags(site):
    first = site.write(
        "a.conf",
        "[kafka]\nbootstrap_servers=a\nretention.ms_min=1h\nretention.ms_optimal=2h\nretention.ms_max=8d",
    )
    second = site.write("b.yaml", "kafka: {retention.ms_optimal: 4h, retention.ms_max: 9d}")
    environ = {"ELMAN_KAFKA__RETENTION_MS_MAX": "10d", "ELMAN_KAFKA__BOOTSTRAP_SERVERS": "b"}
    config = load_config([first, second], environ=environ, flags={"kafka.bootstrap_servers": "c"})
    assert str(config.policy.default.bounds) == "1h..10d, optimal 4h"
    assert config.connection.bootstrap_servers == ("c:9092",)
    keys = ("retention.ms_min", "retention.ms_optimal", "retention.ms_max", "bootstrap_servers", "ssl_cafile")
    origins = ["a.conf:3", "b.yaml:1", "ELMAN_KAFKA__RETENTION_MS_MAX", "-b", "default"]
    assert [config.origin("kafka", key) for key in keys] == origins


def test_with_no_file_named_elman_config_then_the_system_file_then_defaults_apply(site):
    config = load_config(environ={})
    defaults = Config(elman=ElmanSettings(state_dir=config.elman.state_dir))
    assert by_key(config) == by_key(defaults)
    system = site.write("etc/elman.conf", "[elman]\ngroup=system")
    assert system in config.watched.paths
    assert load_config(environ={}).elman.group == "system"
    named = site.write("named.conf", "[elman]\ngroup=named")
    assert load_config(environ={"ELMAN_CONFIG": str(named)}).elman.group == "named"


def test_the_state_folder_follows_its_chain_and_is_not_created(site):
    def state_dir(content="", **environ):
        return site.load(content, environ={"HOME": "/home/u"} | environ).elman.state_dir

    assert state_dir() == Path("/home/u/.local/state/elman")
    assert state_dir(XDG_STATE_HOME="/xdg") == Path("/xdg/elman")
    (site.folder / "var/lib/elman").mkdir(parents=True)
    assert state_dir(XDG_STATE_HOME="/xdg") == site.folder / "var/lib/elman"
    assert state_dir("[elman]\nstate_dir=", STATE_DIRECTORY="/a:/b") == Path("/a")
    assert state_dir("[elman]\nstate_dir=here", STATE_DIRECTORY="/a") == site.folder / "here"
    assert not (site.folder / "here").exists()


def test_variables_change_and_add_rules(site):
    environ = {
        "ELMAN_RULE_ACME_AUDIT__MAX": "90d",
        "ELMAN_RULE__LAB__TOPICS": "lab.*",
        "ELMAN_KAFKA_SANITY__MIN_RETENTION_MS": "1h",
    }
    rules = site.load("[rule:acme-audit]\ntopics=a", environ=environ).policy.rules
    assert [(rule.name, str(rule.bounds)) for rule in rules] == [("acme-audit", "1h..90d"), ("lab", "1h..7d")]


@pytest.mark.parametrize(
    "variable", ["ELMAN_KAFKA__RETENTION_MAX", "ELMAN_KAFAK__RETENTION_MS_MAX", "ELMAN__RETENTION_MS_MAX"]
)
def test_an_unknown_variable_is_an_error_with_a_suggestion(site, variable):
    expected = f"{variable}: elman has no such setting; did you mean ELMAN_KAFKA__RETENTION_MS_MAX?"
    assert site.problem(environ={variable: "9d"}) == expected


def test_variables_with_no_double_underscore_are_not_settings(site):
    others = dict.fromkeys(
        ["ELMAN_PORT", "ELMAN_SERVICE_HOST", "ELMAN_PORT_8950_TCP", "ELMAN_TEST_A__B"], "x"
    )
    assert site.load("[kafka]", environ=others).warnings == ()
    (warning,) = site.load("[kafka]", environ={"ELMAN_DRY_RUN": "yes"}).warnings
    assert "did you mean ELMAN_ELMAN__DRY_RUN?" in warning


def test_all_errors_are_reported_at_once_in_the_order_of_lines(site):
    text = (
        "[kafka]\nretention.ms_min=8d\nsasl_username=u\n[elman]\nintervall=1s\nmode=\x1b[2J\n[audit]\n"
        "keep=0\n"
    )
    problems = site.problems(text)
    assert [problem.split(": ")[0] for problem in problems] == [f"elman.conf:{n}" for n in (2, 3, 5, 6, 8)]
    assert all(problem.isprintable() for problem in problems)


def test_the_remaining_sections_reach_the_model(site):
    config = site.load("""
        [audit]
        max_size=1MB
        keep=2
        topic_retention=unlimited
        [metrics]
        max_topics=0
        [guard]
        unread_age=1h
        ignore_groups=
        accept_loss_until=1970-01-02T01:00+01:00
        [logging:file]
        path=a.log
        rotate_every=5M
        """)
    assert (config.audit.max_bytes, config.audit.keep, config.audit.topic_retention.unlimited) == (
        10**6,
        2,
        True,
    )
    assert config.metrics.max_topics == 0
    guard = config.guard
    assert (guard.unread_age_ms, guard.ignore_groups, guard.accept_loss_until_ms) == (
        3_600_000,
        (),
        86_400_000,
    )
    assert by_key(config)["logging:file.rotate_every"] == "5m"


KEYS = [(section, key) for section in (*SECTIONS, "rule:a", "token:a") for key in keys_of(section)]
VALUES = (
    st.text()
    | st.text("0123456789.-:[]{}$%()*&!\"' \nedhT/")
    | st.sampled_from(["9999-12-31T23:59:59.9999", "1e99", "a" * 300])
)


@given(st.lists(st.tuples(st.sampled_from(KEYS), VALUES), max_size=3), st.booleans())
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
def test_any_value_gives_a_configuration_or_a_config_error(site, entries, as_yaml):
    layout = "{}:\n  {}: {}\n" if as_yaml else "[{}]\n{}={}\n"
    text = "".join(layout.format(section, key, value) for (section, key), value in entries)
    with contextlib.suppress(ConfigError):
        config = site.load(text, "a.yaml" if as_yaml else "a.conf")
        assert by_key(config)["elman.mode"] in ("reset", "clamp")


@pytest.mark.parametrize(
    ("name", "bounds"),
    [
        ("elman.conf", "1d..7d, optimal 3d"),
        ("elman.yaml", "1d..7d, optimal 3d"),
        ("model.yaml", "1d..7d, optimal 3d"),
        ("clamp.conf", "12h..7d"),
    ],
)
def test_the_examples_load_without_a_warning(name, bounds):
    config = load_config(
        [CHECKOUT / "conf" / name], environ={}, instance="2" if name == "model.yaml" else None
    )
    assert (str(config.policy.default.bounds), config.warnings) == (bounds, ())


def test_the_settings_that_the_example_comments_out_are_valid(site):
    site.write("kafka-password", "x")
    site.write("ca.pem", "x")
    site.write("client.properties", "bootstrap.servers=k:1")
    site.write("ops-webhook.url", "https://hooks.example.com/x")
    config = site.load(re.sub(r"(?m)^;(?=\S)", "", (CHECKOUT / "conf/elman.conf").read_text()))
    assert (config.policy.rules[0].name, config.connection.sasl_password, config.warnings) == (
        "acme-audit",
        "x",
        (),
    )


def test_the_manual_names_every_key():
    manual = (CHECKOUT / "docs/configuration.md").read_text()
    assert [key for _, key in KEYS if f"`{key}`" not in manual] == []


def test_reading_ini_imports_neither_yaml_nor_asab():
    script = (
        "import sys; from elman.config.load import load_config; load_config(['conf/elman.conf'], environ={});"
        "print([name for name in ('ruamel.yaml', 'asab', 'aiokafka') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=CHECKOUT, text=True) == "[]\n"
