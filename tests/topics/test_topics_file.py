from pathlib import Path

import pytest

from elman.cluster.model import NewTopic
from elman.config.problems import ConfigError
from elman.topics.file.export import Export, export_topics
from elman.topics.file.parse import read_topics
from elman.topics.file.reconcile import apply_topics, preview_topics
from tests.rigs.witness import DAY
from tests.topics.rigs import audited

SAMPLE = Path(__file__).parents[2] / "conf/topics.yaml"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "topics.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_topics(path)

    return read


async def applied(workspace, topics, **options):
    return await apply_topics(workspace, await preview_topics(workspace, topics), **options)


async def test_a_file_creates_grows_and_sets_once_and_leaves_the_rest(live, kafka, tenant, read):
    old = kafka.witness.create_topic(f"{tenant}.old", {"flush.ms": 7})
    topics = read(f"""
        topics:
          - {{name: {tenant}.new, partitions: 2, config: {{cleanup.policy: [compact, delete]}}}}
          - {{name: {old}, partitions: 3, config: {{retention.ms: 9d, preallocate: FALSE}}}}
    """)
    preview = (await preview_topics(live, topics)).preview
    assert (f"{tenant}.new" in kafka.witness.topics(), len(kafka.witness.layout(old))) == (False, 1)

    summary = {"created": 1, "grown": 1, "configured": 1, "unchanged": 0, "failed": 0}
    assert (await applied(live, topics)).summary == preview.summary == summary
    assert kafka.witness.overrides(f"{tenant}.new") == {"cleanup.policy": "compact,delete"}
    assert kafka.witness.overrides(old) == {
        "flush.ms": "7",
        "retention.ms": str(9 * DAY),
        "preallocate": "false",
    }
    assert [len(kafka.witness.layout(one.name)) for one in topics] == [2, 3]

    exported = read((await export_topics(live, [f"{tenant}.*"])).to_yaml())
    assert [one.config for one in exported] == [kafka.witness.overrides(one.name) for one in topics]
    for again in (topics, exported):
        assert (await applied(live, again)).summary["unchanged"] == 2
    assert [line["action"] for line in audited(live)] == ["topic_create", "partitions_create", "config_set"]


async def test_a_topic_with_a_refused_part_is_left_whole_and_the_others_go_ahead(live, kafka, tenant):
    names = kafka.witness.create_topics([f"{tenant}.{one}" for one in "abcd"], partitions=2)
    kafka.witness.produce(names[2], ages=[2 * DAY])
    done = await applied(
        live,
        [
            NewTopic(names[0], 1, config={"segment.ms": "1h"}),
            NewTopic(names[1], 3, config={"min.insync.replicas": "0"}),
            NewTopic(names[2], 3, config={"retention.ms": "1d"}),
            NewTopic(f"events.{tenant}.fw", 1, config={"retention.ms": "30d"}),
            NewTopic(names[3], 3, replication_factor=3),
        ],
    )
    causes = ["cannot shrink", "INVALID_CONFIG", "would expire about 1 record", "--exempt-for 48h"]
    for item, cause in zip(done.items, causes, strict=False):
        assert cause in str(item.error)
    assert "replication factor stays 1" in done.items[4].notes[1]
    assert [(len(kafka.witness.layout(name)), kafka.witness.overrides(name)) for name in names] == [
        *[(2, {})] * 3,
        (3, {}),
    ]
    assert f"events.{tenant}.fw" not in kafka.witness.topics()


def test_every_mistake_is_reported_at_once_with_its_line(read):
    with pytest.raises(ConfigError) as refusal:
        read("""topics:
          - name: a b
            partitons: 2
          - name: orders
            partitions: 0
            retention.ms: 1d
          - name: orders
            config:
              retention.ms: 3 months
              segment.ms:
              segment.ms: 1h
          - _elman.state
          - {name: _elman.audit, partitions: 1}
        """)
    expected = [
        (2, "no topic name"),
        (3, "did you mean partitions?"),
        (5, "whole number"),
        (6, "indent it under config"),
        (7, "already on line 4"),
        (7, "partitions needs a value"),
        (9, "months"),
        (10, "segment.ms needs a value"),
        (11, "given twice"),
        (12, "a topic is a mapping"),
        (13, "elman's own"),
    ]
    for problem, (line, words) in zip(refusal.value.problems, expected, strict=True):
        assert f"topics.yaml:{line}: " in problem and words in problem


@pytest.mark.parametrize(
    "text", ["", "topics:", "- name: a", "topics: {a: 1}", "version: 2\ntopics: []", "["]
)
def test_a_file_of_another_shape_is_refused(read, text):
    with pytest.raises(ConfigError, match=r"topics\.yaml:[12]: "):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(read, encoding):
    topics = read(SAMPLE.read_text().replace("\n", "\r\n").encode(encoding))
    assert topics == read_topics(SAMPLE)
    assert topics[1].config["retention.bytes"] == str(10 * 2**30)


def test_names_and_values_that_yaml_would_misread_survive_an_export(read):
    config = {"follower.replication.throttled.replicas": "*", "leader.replication.throttled.replicas": ""}
    topics = tuple(NewTopic(name, 1, 1, config) for name in ("null", "0100", "-", "1e3", "no", "a"))
    assert tuple(read(Export(topics).to_yaml())) == topics
    assert read(Export(()).to_yaml()) == []


@pytest.mark.parametrize(
    ("text", "tool"),
    [
        ("apiVersion: kafka.strimzi.io/v1beta2\nkind: KafkaTopic\n---\napiVersion: x\n", "Strimzi"),
        ('{\n  "apiVersion": "kafka.strimzi.io/v1beta2",\n  "kind": "KafkaTopic"\n}', "Strimzi"),
        ("meta:\n  name: orders\nspec:\n  partitions: 2\n", "topicctl"),
        ("context: acme\nprojects:\n  - name: a\n", "JulieOps"),
    ],
)
def test_another_tools_file_gets_one_line_with_the_shape_that_elman_reads(read, text, tool):
    with pytest.raises(ConfigError) as refused:
        read(text)
    (problem,) = refused.value.problems
    assert tool in problem
    assert [topic.name for topic in read(problem.split("`")[1])] == ["orders"]


async def test_names_that_kafka_takes_for_the_same_are_refused(live, kafka, tenant, read):
    existing = kafka.witness.create_topic(f"{tenant}.a_b")
    names = [f"{tenant}_a.b", f"{tenant}.eu_in", f"{tenant}_eu.in", f"{tenant}.fine"]
    report = await applied(live, read(f"topics: {[{'name': name, 'partitions': 1} for name in names]}"))
    errors = [item["error"] for item in report.to_json()["items"]]
    assert f"collides with the existing topic {existing}" in errors[0]
    assert [
        f"collides with {other}," in error for error, other in zip(errors[1:3], names[2:0:-1], strict=True)
    ] == [True, True]
    assert [name for name in kafka.witness.topics() if tenant in name] == [existing, names[3]]
