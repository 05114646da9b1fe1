"""What elman passes over in a shared file, and what it takes as other programs write it."""

import pytest


def doubts(config):
    return [str(doubt) for section in config.ignored_sections for doubt in section.doubts]


@pytest.mark.parametrize("key", ["bootstrap_servers", "bootstrap.servers", "metadata.broker.list", "brokers"])
def test_an_address_elsewhere_is_warned_of_at_every_load_unless_elman_has_its_own(site, key):
    text = f"[connection:KafkaConnection]\n{key}=k:9092\n[logging]\n"
    (warning,) = site.load(text).warnings
    assert f"elman.conf:2: {key} is not read in [connection:kafkaconnection]" in warning
    assert "belongs in [kafka]" in warning
    config = site.load(f"{text}[kafka]\nbootstrap_servers=l:9092")
    assert (config.warnings, doubts(config)) == ((), [warning])


@pytest.mark.parametrize(
    ("text", "is_doubtful"),
    [
        ("[lanes]\nmax_retention=30d", True),
        ("[retention]\nmax=30d", True),
        ("[acme]\ntenants=acme\nmax=30d", True),
        ("[pool]\nmax=30", False),
        ("[zookeeper]\nservers=z:2181", False),
    ],
)
def test_bounds_in_an_ignored_section_are_doubted(site, text, is_doubtful):
    config = site.load(text)
    assert [section.name for section in config.ignored_sections] == [text[1:].split("]")[0]]
    assert bool(doubts(config)) == is_doubtful


def test_config_check_lists_them_and_warns_once(elman):
    text = "[web]\nlisten=80\n[connection:k]\nbootstrap_servers=k:1\n[lanes]\nretention.ms_max=30d\n[logging]"
    checked = elman("config", "check", "-c", elman.config(text), expect=0)
    assert "valid, with 2 warnings" in checked.stdout
    assert all(f"[{name}] (" in checked.stdout for name in ("web", "connection:k", "lanes"))
    assert "[logging]" not in checked.stdout
    assert [line.count("is not read in") for line in checked.stderr.splitlines()] == [1, 1]
    listed = elman("config", "check", "--json", "-c", "elman.conf", expect=0).json["ignoredSections"]
    assert listed[0] == {"section": "web", "origin": "elman.conf:1"}


def test_a_plain_value_beside_config_is_no_misspelling_of_it(site):
    settings = "\n    kafka:\n      bootstrap_servers: k:9092\n"
    config = site.load(f"asab:\n  configname: conf/a.conf\n  config:{settings}", "model.yaml")
    assert config.connection.bootstrap_servers == ("k:9092",)
    misspelt = f"asab:\n  configs:{settings}services:\n  kafka: {{}}"
    assert "did you mean config?" in site.problem(misspelt, "model.yaml")


@pytest.mark.parametrize("written", ["plaintext://k:9092/", "k:9092/", "INTERNAL://k:9092", "kafka+ssl://k/"])
def test_a_listeners_name_and_a_slash_around_an_address_are_dropped(site, written):
    assert site.load(f"[kafka]\nbootstrap_servers={written}").connection.bootstrap_servers == ("k:9092",)


@pytest.mark.parametrize("written", ["https://k:8082/", "z:2181/kafka"])
def test_the_address_of_another_service_is_refused(site, written):
    assert "bootstrap_servers" in site.problem(f"[kafka]\nbootstrap_servers={written}")
