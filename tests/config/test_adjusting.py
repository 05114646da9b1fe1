import pytest

from tests.rigs.witness import DAY, HOUR

RULE = "[rule:audit]\ntopics=events.*.audit\nmin=30d\noptimal=60d\nmax=90d\n"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("[shrink]\nabove=70%\nto=80%", "elman.conf:3: to (80%) is not below above (70%, "),
        ("[shrink]\nabove=75%", "elman.conf:2: to (75%, the default) is not below above (75%)"),
        ("[shrink]\nsettle=7", "elman.conf:2: settle: '7' has no unit"),
        ("[extend]\nmax=12h", "elman.conf:2: max (12h) is below the minimum of [kafka] (1d); raise it"),
        (
            f"[extend]\nmax=14d\n{RULE}",
            "elman.conf:2: max (14d) is below the minimum of [rule:audit] (30d); set",
        ),
        (f"{RULE}extend_max=7d", "elman.conf:6: extend_max (7d) is below the minimum of [rule:audit] (30d)"),
        ("[extend]\ngroups=", "elman.conf:2: groups: name some consumer groups"),
        ("[extend]\ndisk_limit=0.9", "elman.conf:2: disk_limit: '0.9' is not a percentage"),
        ("[kafka]\nsegment.ms_max=0s", "elman.conf:2: segment.ms_max: '0s' would start a segment"),
        (
            f"{RULE}segment.ms_max=1h",
            "elman.conf:6: unknown key segment.ms_max in [rule:audit]; did you mean segment_max?",
        ),
        ("[shrnk]\nenabled=yes", "elman.conf:1: unknown section [shrnk]; did you mean [shrink]?"),
    ],
)
def test_a_setting_that_makes_no_sense_is_refused_with_its_line(site, text, problem):
    assert problem in site.problem(text)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("[kafka]\nretention.ms_optimal=7d\n[extend]\nenabled=yes", "cannot be extended"),
        ("[extend]\nenabled=yes\nmax=2d", "max (2d) leaves no room over the optimal"),
        ("[extend]\nenabled=yes\ndisk_limit=80%\n[shrink]\nenabled=yes", "given up before read ones"),
        ("[kafka]\nsegment.ms_max=86400", "is milliseconds"),
        ("[kafka]\nsegment.ms=1h", "segment.ms is ignored"),
    ],
)
def test_a_setting_that_would_not_do_what_it_seems_to_is_warned_of(site, text, warning):
    (only,) = site.load(text).warnings
    assert warning in only


def test_a_rule_has_its_own_ceiling_and_cap_or_else_the_global_ones(site):
    other = "[rule:other]\ntopics=other.*\n"
    config = site.load(
        f"[kafka]\nsegment.ms_max=6h\n[extend]\nmax=14d\n{other}{RULE}extend_max=120d\nsegment_max=1d"
    )
    found = [(config.extend.ceiling(rule).ms, rule.segment_max_ms) for rule in config.policy.rules]
    assert found == [(14 * DAY, 6 * HOUR), (120 * DAY, DAY)]
    default = site.load(RULE)
    assert default.extend.ceiling(default.policy.rules[0]).ms == 90 * DAY


def test_only_what_is_turned_on_changes_the_policy_hash(site):
    off = ["", "[extend]\nmax=14d\n[shrink]\nto=60%", "[kafka]\nsegment.ms_max=unlimited"]
    on = [
        "[extend]\nenabled=yes",
        "[extend]\nenabled=yes\nmax=14d",
        "[shrink]\nenabled=yes",
        "[kafka]\nsegment.ms_max=1d",
    ]
    assert {site.load(text).policy_hash for text in off} == {"4c85e4928427"}
    assert len({site.load(text).policy_hash for text in ["", *on]}) == 5
