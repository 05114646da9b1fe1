import pytest


@pytest.mark.parametrize(
    ("content", "mode", "bounds"),
    [
        ("", "reset", "1d..7d, optimal 3d"),
        ("[kafka:sanity]", "clamp", "12h..7d"),
        ("[kafka:sanity]\nmax.retention.ms=-1", "clamp", "12h..unlimited"),
        ("[elman]\nmode=CLAMP", "clamp", "12h..7d"),
        ("[kafka]\nretention.ms_min=0s\n[kafka:sanity]\nmax.retention.ms=2d", "reset", "0s..7d, optimal 3d"),
    ],
)
def test_the_mode_follows_the_bounds_that_are_written(site, content, mode, bounds):
    policy = site.load(content).policy
    assert (policy.mode, str(policy.default.bounds)) == (mode, bounds)


def test_a_rule_inherits_the_bounds_it_leaves_out_and_says_from_where(site):
    config = site.load("[kafka]\nretention.ms_min=2d\n[rule:b]\ntopics=b.*, c\nmax=90d\n[rule:a]\ntopics=*\n")
    assert [rule.name for rule in config.policy.rules] == ["b", "a"]
    assert config.policy.rules[0].patterns == ("b.*", "c")
    assert str(config.policy.rules[0].bounds) == "2d..90d, optimal 3d"
    inherited = {"min": "elman.conf:2", "optimal": "default"}
    assert config.rule_origins("b") == inherited | {"topics": "elman.conf:4", "max": "elman.conf:5"}
    assert config.rule_origins("default") == inherited | {"lanes": "default", "max": "default"}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "[kafka]\nretention.ms_min=8d",
            ":2: retention.ms_min (8d) is above retention.ms_max (7d, the default)",
        ),
        (
            "[kafka]\nretention.ms_max=36h",
            ":2: retention.ms_optimal (3d, the default) is above retention.ms_max",
        ),
        (
            "[rule:a]\ntopics=a\noptimal=9d",
            ":3: optimal (9d) is above the inherited retention.ms_max (7d, the default); set max in [rule:a] "
            "too",
        ),
        ("[rule:a]\nmax=9d", ":1: [rule:a] names no topics"),
        ("[kafka:sanity]\n[rule:a]\ntopics=a\noptimal=2d", ":4: optimal: clamp mode has no optimal"),
        (
            "[kafka]\nretention.ms_max=30d\n[elman]\nmode=clamp",
            ":2: clamp mode (elman.conf:4) does not use retention.ms_max",
        ),
        ("[kafka:sanity]\nmax.retention.ms=30d\n[elman]\nmode=reset", "would run on defaults"),
        ("[kafka]\nretention.ms_optimal=-1", "only a maximum can be unlimited"),
        ("[kafka]\nretention.ms_max=0", "would expire every record"),
        ("[kafka]\nretention.ms_min=0", "write 0s"),
        ("[kafka]\nretention.ms_optimal=30d\nretention.ms_max=2M", ":3: retention.ms_max: '2M' could mean"),
    ],
)
def test_bounds_that_cannot_hold_get_one_error(site, content, expected):
    assert expected in site.problem(content)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("[kafka]\nretention.ms_min=86400", "86400 is milliseconds, so only 1m26s400ms"),
        ("[kafka]\nretention.ms_min=3m", "minutes, not months"),
        ("[kafka:sanity]\nmax.retention.ms=9d", "set lanes in [elman]"),
        (
            "[kafka]\nretention.ms_max=8d\n[kafka:sanity]\nmax.retention.ms=9d",
            "does not use max.retention.ms",
        ),
        ("[rule:a]\ntopics=events.*\n[rule:b]\ntopics=events.acme.*", "[rule:a] matches first"),
        ("[elman]\nlanes=none", "no topic is managed"),
        ("[elman]\nmode=clamp\nlanes=events\nreset_to=last_good", "clamp mode goes to the nearest bound"),
    ],
)
def test_a_valid_but_doubtful_policy_gets_a_warning(site, content, expected):
    (warning,) = site.load(content).warnings
    assert expected in warning


def test_the_hash_follows_meaning_and_not_spelling(site):
    def hashed(content, name="elman.conf"):
        return site.load(content, name).policy_hash

    base = "[elman]\nexclude=a,b\n[rule:x]\ntopics=x\n[rule:y]\ntopics=y\n"
    same = (
        "kafka: {retention.ms_max: 1w}\nelman: {exclude: [b, a], interval: 1s}\n"
        "rules: {x: {topics: x}, y: {topics: y}}"
    )
    assert hashed(base) == hashed(same, "a.yaml")
    others = [base + "max=8d", base + "[guard]\nenabled=no", "[rule:y]\n" + base, base.replace("a,b", "a")]
    assert len({hashed(base), *map(hashed, others)}) == 5


def test_reset_to_changes_the_released_hash_only_when_it_is_not_the_default(site):
    text = "[elman]\nexclude=a,b\n{}\n[rule:x]\ntopics=x\n[rule:y]\ntopics=y\n"
    unset, optimal, last_good = (
        site.load(text.format(line)).policy_hash for line in ("", "reset_to=optimal", "reset_to=Last_Good")
    )
    assert unset == optimal == "8b98060cafcb" != last_good
    assert "last_good" in site.problem(text.format("reset_to=previous"))
