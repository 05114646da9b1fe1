import pytest

from elman.config.display import by_key


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("[kafka]\nretention.ms_mxa=9d", "did you mean retention.ms_max?"),
        ("[kafka]\nretention_ms_min=2d", "did you mean retention.ms_min?"),
        ("[kafka]\nretention.ms=2d", "did you mean retention.ms_m"),
        ("[kafka]\nbootstrap_server=a", "did you mean bootstrap_servers?"),
        ("[kafka]\nbrokers=a", "did you mean bootstrap_servers?"),
        ("[kafka]\nmax.retention.ms=9d", "it belongs in [kafka:sanity]"),
        ("[kafka]\ndry_run=yes", "it belongs in [elman]"),
        ("[kafka]\nmode=clamp", "it belongs in [elman]"),
        ("[DEFAULT]\nretention.ms_max=9d", "it belongs in [kafka]"),
        ("[elman]\ndryrun=yes", "did you mean dry_run?"),
        ("[elman]\ncolour=red", "its keys are mode, lanes"),
        ("[rule:a]\ntopics=a\nretention.ms_max=9d", "did you mean max?"),
        ("[general]\nincludes=a.conf", "did you mean include?"),
        ("[kafak]\nretention.ms_max=9d", "did you mean [kafka]?"),
        ("[kafka.sanity]", "did you mean [kafka:sanity]?"),
        ("[kafka:santiy]", "did you mean [kafka:sanity]?"),
        ("[rules:acme]", "did you mean [rule:acme]?"),
        ("[rule acme]", "did you mean [rule:acme]?"),
        ("[rule]", "did you mean [rule:NAME]?"),
        ("[gaurd]", "did you mean [guard]?"),
        ("[elman:guard]", "did you mean [guard]?"),
        ("[rule:default]\ntopics=a", "choose another"),
    ],
)
def test_a_near_miss_is_an_error_with_a_suggestion(site, content, expected):
    assert expected in site.problem(content)


def test_other_programs_sections_and_keys_are_ignored(site):
    sections = (
        "zookeeper library web auth tenants asab:metrics kafka:producer elasticsearch sentry mongo role "
        "logman"
    )
    keys = "group_id client_id auto.offset.reset message.max.bytes linger.ms retries request_timeout_ms topic"
    text = "".join(f"[{name}]\nurl=x\n" for name in sections.split())
    config = site.load(
        text + "[general]\nvar_dir=x\n[kafka]\n" + "".join(f"{key}=1\n" for key in keys.split())
    )
    assert config.warnings == ()
    assert by_key(config) == by_key(site.load())


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("[kafka]\nretention.bytes=1", "retention.bytes is ignored"),
        ("[kafka]\nssl.keystore.location=a.jks", "ssl.keystore.location is ignored"),
        ("[kafka]\n[zookeeper]\ndry_run=yes", "it belongs in [elman]"),
        ("; all gone", "holds no setting"),
        ("[zookeeper]\nservers=zk", "nothing in this file is for elman"),
    ],
)
def test_what_may_have_been_meant_for_elman_gets_a_warning(site, content, expected):
    (warning,) = site.load(content).warnings
    assert expected in warning
