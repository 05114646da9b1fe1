"""Rules that name tenants."""

import pytest

from elman.config.model import Config

TOPICS = [
    *("received.acme.fw", "events.acme.audit.eu", "others.acme", "others.acme.dns"),
    *("events.globex.audit", "events.acme2.fw", "events.Acme.fw", "events.beta.acme.fw", "billing.acme.eu"),
]


def taken(config):
    rules = {topic: config.policy.rule_for(topic) for topic in TOPICS}
    return [topic for topic, rule in rules.items() if rule and rule.name == "a"]


@pytest.mark.parametrize(
    ("text", "topics"),
    [
        ("tenants=acme", ["received.acme.fw", "events.acme.audit.eu", "others.acme"]),
        ("tenants=globex,\n  acme2", ["events.globex.audit", "events.acme2.fw"]),
        ("tenants=acme\ntopics=*.audit*", ["events.acme.audit.eu"]),
        ("tenants=acme\ntopics=*", TOPICS[:4]),
        ("tenants=acme\n[elman]\nlanes=events", ["events.acme.audit.eu"]),
        ("tenants=acme\n[elman]\nlanes=none", TOPICS[:3]),
        ("tenants=acme\n[elman]\nexclude=others.*", TOPICS[:2]),
    ],
)
def test_a_rule_takes_its_tenants_topics_and_no_other(site, text, topics):
    config = site.load(f"[rule:a]\nmax=30d\n{text}")
    assert (taken(config), config.warnings) == (topics, ())


def test_yaml_and_a_variable_give_the_same_rule(site):
    ini = site.load("[rule:a]\ntenants=acme,globex")
    as_yaml = site.load("rules:\n  - name: a\n    tenants: [globex, acme]", "elman.yaml")
    as_variable = site.load("[rule:a]", environ={"ELMAN_RULE_A__TENANTS": "acme globex"})
    assert ini.policy_hash == as_yaml.policy_hash == as_variable.policy_hash
    assert taken(ini) == taken(as_yaml) == taken(as_variable)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("topics=events.*\ntenants=", "name some tenants"),
        ("topics=\ntenants=acme", "it is empty"),
        ("tenants=acme.*", "is no tenant's name"),
        ("tenant=acme\ntopics=*", "did you mean tenants?"),
        ("max=9d", "add topics=PATTERN or tenants=NAME"),
    ],
)
def test_a_slip_that_would_widen_a_rule_is_an_error(site, text, cause):
    assert cause in site.problem(f"[rule:a]\n{text}")


def test_a_rule_that_an_earlier_tenant_rule_shadows_is_warned_of(site):
    wide, narrow = "[rule:a]\ntenants=acme\n", "[rule:b]\ntenants=acme\ntopics=*.audit\n"
    (warning,) = site.load(wide + narrow).warnings
    assert "[rule:a] takes the lane topics of acme first" in warning
    assert site.load(narrow + wide).warnings == ()
    assert site.load("[rule:a]\ntopics=*\ntenants=acme\n[rule:b]\ntopics=*").warnings == ()


def test_tenants_change_the_policy_hash_only_where_they_are_used(site):
    hashes = [site.load(f"[rule:a]\ntopics=*\n{line}").policy_hash for line in ("", "tenants=a", "tenants=b")]
    assert len({*hashes, Config().policy_hash}) == 4
    assert hashes[0] == "9858c5db0d1d"  # A released node gives this one.
