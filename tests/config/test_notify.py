import pytest

from elman.config import display

URL = "https://hooks.example.com/services/T0/B0/SECRET?sig=a%2Fb"


def test_a_target_reads_alike_from_ini_yaml_a_file_and_the_environment(site):
    site.write("hook.url", f"\ufeff{URL}\r\n  \r\n")
    configs = [
        site.load(f"[notify:Ops]\nurl={URL}   ; or url_file=\nformat=slack\non=hold, lost"),
        site.load("[notify:ops]\nurl_file=hook.url\nformat=Slack\non=hold,lost"),
        site.load(f"notify:\n  ops:\n    url: {URL}\n    format: slack\n    on: [hold, lost]", "elman.yaml"),
        site.load(f"notify:\n- name: ops\n  url: {URL}\n  format: slack\n  on: hold,lost", "elman.yaml"),
        site.load("[notify:ops]\nformat=slack\non=hold,lost", environ={"ELMAN_NOTIFY_OPS__URL": URL}),
    ]
    assert {(one.name, one.url, one.format, one.on) for config in configs for one in config.notify} == {
        ("ops", URL, "slack", ("hold", "lost"))
    }
    assert {config.policy_hash for config in configs} == {site.load().policy_hash}
    assert "SECRET" not in repr(configs) + str([display.by_key(config) for config in configs])
    assert site.load(f"[notify:ops]\nurl={URL}").notify[0].on == ("hold", "risk", "lost", "adjust")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format=json", "[notify:ops] needs url=URL or url_file=PATH"),
        ("url=hooks.example.com/SECRET", "begins with https:// or http://"),
        ("url=mailto://me:SECRET@example.com", "other services need format=apprise"),
        ("url=https://example.com:SECRET/", "begins with https://"),
        ("url=https://example.com/SECRET and more", "expected one URL"),
        (f"url={URL}\nurl_file=x", "are both set"),
        (f"url_file={URL}", "the file that it names is missing"),
        (f"url={URL}\nformat=teams", "'teams' is not one of json, slack, apprise"),
        (f"url={URL}\nformat=https://example.com/SECRET", "a URL belongs in url"),
        (f"url={URL}\non=holds", "'holds' is not one of correct, hold"),
        (f"url={URL}\non=", "name some actions"),
        (f"url={URL}\non=hold\n  https://example.com/SECRET", "a URL belongs in url"),
        (f"url={URL}\nSECRET=", "unknown key in [notify:ops]"),
        (f"url={URL}\n{URL}", "neither [section] nor key=value"),
    ],
)
def test_a_mistake_is_named_and_the_url_is_not(site, text, cause):
    problems = " ".join(site.problems(f"[notify:ops]\n{text}"))
    assert cause in problems
    assert "secret" not in problems.lower()


def test_a_missing_extra_is_a_warning_that_says_how_to_install_it(site, monkeypatch):
    monkeypatch.setattr("elman.config.builders.notify.find_spec", lambda name: None)
    (warning,) = site.load("[notify:mail]\nurl=mailto://example.com\nformat=apprise").warnings
    assert "pip install 'elman[apprise]'" in warning
