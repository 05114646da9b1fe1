import pytest

from elman.config.sources.yaml_tree import load_yaml

MODEL = """\
    asab:
      config:
        kafka: {retention.ms_min: 2h, retention.ms_max: 8d}
    services:
      proxy:
        url: {{SCHEME}}://{{ HOST }}/x
        url: !vault again
      lmio-elman:
        asab:
          config:
            kafka:
              retention.ms_max: 9d
        instances:
          1: {node: a}
          west: {node: b, asab: {config: {kafka: {retention.ms_max: 10d}}}}
    """


@pytest.mark.parametrize(
    "content",
    [
        "kafka:\n  retention.ms_max: 10d\nrule:a:\n  topics: x, y\n  min: 2d\n",
        "---\nkafka:\n  retention:\n    ms_max: 8.64e+08\nrules:\n  a: {topics: [x, y], min: 2d}\n---\n",
        "kafka:\n\xa0\xa0retention.ms_max:\xa010d\nrule:a: {topics: x y, min: 2d}",
        "Kafka: {retention: {ms: {max: '10d'}}}\nrules:\n- name: a\n  min: 2d\n  topics: |\n    x\n    y\n",
        "x-base: &b {min: 2d, topics: z}\nkafka: {retention.ms_max: !!str 10d}\n"
        "rule: {a: {<<: *b, topics: x y}}\nguard:",
        '{"kafka": {"retention.ms_max": 864000000}, "rules": {"a": {"topics": ["x", "y"], "min": "2d"}}}',
    ],
)
@pytest.mark.parametrize("name", ["elman.yaml", "config"])
def test_flat_nested_and_merged_keys_read_alike(site, content, name):
    (rule,) = site.load(content, name).policy.rules
    assert (rule.name, rule.patterns, str(rule.bounds)) == ("a", ("x", "y"), "2d..10d, optimal 3d")


def test_sections_with_a_colon_may_nest(site):
    config = site.load(
        "kafka: {sanity: {max.retention.ms: 2d}}\nlogging: {file: {path: a.log}, levels: {asab: warn}}",
        "a.yml",
    )
    assert str(config.policy.default.bounds) == "12h..2d"
    assert config.logging.file.path == site.folder / "a.log"
    assert config.logging.levels == (("asab", "WARNING"),)


def test_scalars_stay_as_written_and_keep_their_lines():
    pairs = load_yaml("a: 0100\nb: no\n\nb: 72:00:00\nc: ~\nd: {{X}}/y").pairs
    assert [(key.line, value.text) for key, value in pairs] == [
        (1, "0100"),
        (2, "no"),
        (4, "72:00:00"),
        (5, ""),
        (6, "{{X}}/y"),
    ]


@pytest.mark.parametrize(
    ("instance", "maximum", "line"), [(None, "9d", 12), ("1", "9d", 12), ("west", "10d", 15)]
)
def test_a_model_lays_the_instance_over_the_service_over_the_top(site, instance, maximum, line):
    config = site.load(MODEL, "model.yaml", instance=instance)
    assert str(config.policy.default.bounds) == f"2h..{maximum}, optimal 3d"
    assert config.origin("kafka", "retention.ms_max") == f"model.yaml:{line}"
    assert any("--instance west" in warning for warning in config.warnings) == (instance is None)


def test_an_instance_that_is_not_there_is_an_error(site):
    assert "no instance east; it has 1, west" in site.problem(MODEL, "model.yaml", instance="east")
    assert "only a model.yaml has instances" in site.problem("[kafka]", instance="east")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "kafka:\n  retention.ms_max: 8d\n  retention: {ms_max: 9d}",
            ":3: retention.ms_max is already set at a.yaml:2",
        ),
        ("kafka:\n  retention.ms_max:", ":2: retention.ms_max: the duration is empty"),
        ("kafka:\n  retention.ms_max: {days: 9}", ":2: retention.ms_max: expected a value"),
        ("kafka:\n  retention.ms_max: !env MAX", "!tag"),
        ("kafka:\n  retention.ms_max: {{MAX}}", "not filled in"),
        ("kafka:\n  retention.ms_max=9d", ":2: kafka must be a mapping"),
        ("kafka:\nretention.ms_max: 9d", ":2: retention.ms_max stands outside a section"),
        ("kafka:\nretention:\n  ms_max: 9d", ":2: retention stands outside a section"),
        ("elman:\nmode: clamp", ":2: mode stands outside a section"),
        ("kafka:\n\tretention.ms_max: 9d", ":2: not valid YAML: the line has a tab"),
        ("kafka:\n  a: \x07", ":2: not valid YAML: a control character"),
        ("elman:\n  exclude: *.lab", "quote a value that starts with *"),
        ("kafka: {}\n---\nelman: {}", ":3: a second YAML document"),
        ("```yaml\nkafka: {}\n```", ":1: not valid YAML: this is a Markdown fence"),
        ("kafka:\n  retention.ms_max:9d: x", ":2: expected ': ' after the key retention.ms_max"),
        ('a: "\\U99999999"', "escape"),
        ('a: "\\U00999999"', "escape"),
        ("- kafka", "mapping of sections"),
        ("[kafka]\nretention.ms_max=9d", "this is INI"),
        ("rules:\n- topics: a", "needs one name"),
        ("apiVersion: v1\ndata: {a: b}", "nothing in this file is for elman"),
        ("services:\n  nginx: [a]", "services.lmio-elman.asab.config"),
        ("services:\n  lmio_elman: [a]", ":2: unknown service lmio_elman; did you mean lmio-elman?"),
        (
            "services:\n  lmio-elman:\n    asab:\n      cofig: {}",
            ":4: unknown key cofig; did you mean config?",
        ),
        ("services:\n  lmio-elman:\n    kafka: {}", ":3: kafka is not read here"),
        ("a: &a [*a]", "no finished anchor"),
        pytest.param("a: " + "[" * 100_000, "limit of 32 levels", id="deep"),
        pytest.param(
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40)),
            "limit of 32 levels",
            id="deep by alias",
        ),
        pytest.param(
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)),
            "limit of 20,000",
            id="expanding",
        ),
        pytest.param("a: &a x\nb:\n" + "- *a\n" * 1001, "limit of 1,000", id="aliases"),
    ],
)
def test_a_doubtful_yaml_file_gets_one_error(site, content, expected):
    assert expected in site.problem(content, "a.yaml")
