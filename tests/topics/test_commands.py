"""What the commands print around the operations."""

import pytest

from tests.rigs.witness import DAY
from tests.topics.rigs import inline


@pytest.fixture
def witness(elman, kafka):
    elman.bootstrap = kafka.bootstrap
    return kafka.witness


def test_a_list_keeps_to_its_prefix_and_can_put_the_largest_first(elman, witness, tenant):
    a, b, c = witness.create_topics([f"{tenant}.{name}" for name in "abc"])
    for topic, size in ((a, 1000), (b, 10), (c, 9000)):
        witness.produce(topic, ["x" * size], ages=[0])

    def listed(*options):
        found = inline(elman, "topic", "list", "--prefix", tenant, "--json", *options).json
        return [item["topic"] for item in found["items"]]

    assert listed() == [a, b, c]
    assert listed("--largest", 2) == [c, a]


def test_each_value_is_described_with_its_flags(elman, witness, tenant):
    topic = witness.create_topic(tenant, {"segment.ms": DAY})
    (item,) = inline(elman, "topic", "config", "describe", topic, "--json").json["items"]
    configs = {one.pop("key"): one for one in item["configs"]}
    assert {key: one["value"] for key, one in configs.items()} == witness.config(topic)
    assert [key for key, one in configs.items() if not one["default"]] == ["segment.ms"]
    assert configs["segment.ms"].items() >= {"readOnly": False, "sensitive": False}.items()


def test_a_retention_on_a_compacted_topic_is_said_to_have_no_effect(elman, witness, tenant):
    compacted = witness.create_topic(f"{tenant}.a", {"cleanup.policy": "compact"})
    witness.create_topic(f"{tenant}.b")
    said = inline(elman, "topic", "config", "set", f"{tenant}.*", "--config", "retention.ms=1d").stderr
    (warning,) = said.splitlines()
    assert warning.startswith(f"warning: {compacted}: ")
    assert "frees no space" in warning


def test_a_dry_run_says_what_would_change_and_what_would_fail_and_changes_nothing(elman, witness, tenant):
    free, bound = witness.create_topics([tenant, f"others.{tenant}"])
    cut = ("topic", "config", "set", free, bound, "--config", "retention.ms=1h", "--dry-run")
    assert "Would change 1 key on 1 topic; 1 topic would fail." in inline(elman, *cut, expect=1).stdout

    topics = f"topics:\n- {{name: {free}, partitions: 2}}\n- {{name: {free}.new, partitions: 1}}"
    shown = inline(elman, "topic", "apply", "-f", elman.config(topics, "topics.yaml"), "--dry-run").stdout
    assert [line.split()[:2] for line in shown.splitlines()[1:3]] == [
        [free, "grow"],
        [f"{free}.new", "create"],
    ]
    assert (witness.overrides(free), len(witness.layout(free)), elman.audit()) == ({}, 1, [])
    assert f"{free}.new" not in witness.topics()


def test_adding_partitions_warns_that_keys_move(elman, witness, tenant):
    grow = ("topic", "partitions", "create", witness.create_topic(tenant), "--count", 2)
    for options in (["--validate-only"], []):
        assert "Keys will map to other partitions" in inline(elman, *grow, *options).stderr


def test_a_deletion_names_the_unread_groups_and_without_a_terminal_needs_yes(elman, witness, tenant):
    witness.produce(witness.create_topic(tenant), ages=[0] * 3)
    witness.commit(f"{tenant}-siem", tenant, {0: 1})
    cut = ("topic", "records", "delete", tenant, "--partition", 0, "--before-offset", 2)
    said = inline(elman, *cut, expect=2).stderr
    assert all(words in said for words in ("delete 2 records", f"{tenant}-siem", "--yes"))
    assert witness.watermarks(tenant) == (0, 3)


def test_two_cuts_of_a_topic_are_reverted_one_by_one_as_the_runbook_says(elman, witness, tenant):
    topic = witness.create_topic(f"others.{tenant}", retention=5 * DAY)

    def cut(*options):
        return inline(elman, "topic", "config", "set", topic, "--json", *options).json["items"][0]["auditId"]

    first = cut("--config", "retention.ms=1d", "--config", "segment.ms=1h")
    second = cut("--config", "retention.ms=6h", "--exempt-for", "48h")
    for line in (second, first):
        inline(elman, "audit", "revert", line)
    assert witness.overrides(topic) == {"retention.ms": str(5 * DAY)}
    assert "Removed" in inline(elman, "exempt", "remove", topic).stdout
