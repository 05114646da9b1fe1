from tests.rigs.witness import DAY
from tests.stories.checks import assert_audit_whole


def test_another_host_lists_a_change_and_reverts_it_to_its_value_or_its_absence(clean_kafka, elman):
    witness, elman.bootstrap = clean_kafka.witness, clean_kafka.bootstrap
    long = witness.create_topic("events.acme.long", {"segment.ms": DAY}, retention=30 * DAY)
    new = witness.create_topic("events.acme.new")
    elman("apply", expect=0)
    laptop = elman.another()

    def listed(*filters):
        return laptop("audit", "list", "--json", *filters, expect=0).json["items"]

    assert listed("--since", "1h") == elman.audit(action="start") + elman.audit()
    (cut,) = listed("--topic", "events.*", "--reason", "above_max")
    ids = [line["id"] for line in elman.audit()]
    reverted = laptop("audit", "revert", *ids, expect=0)
    assert f"Reverted {long}: 3d -> 30d, exempt until" in reverted.stdout
    assert "do not come back" in reverted.stderr

    assert elman("apply", "--json", expect=0).json["summary"]["skipped"] == 2
    assert witness.overrides(long) == {"segment.ms": str(DAY), "retention.ms": str(30 * DAY)}
    assert witness.overrides(new) == {}
    assert "has changed since (retention.ms is 30d)" in laptop("audit", "revert", cut["id"], expect=1).stderr
    assert "no audit line has the id" in laptop("audit", "revert", "0123456789", expect=2).stderr
    assert [line["outcome"] for line in laptop.audit(action="revert")] == ["applied"] * 2
    assert len(elman.audit()) == 2
    assert_audit_whole(laptop, witness)


def test_without_kafka_the_local_lines_are_listed_as_incomplete(elman):
    elman.config('{"v": 1, "id": "1234", "atMs": 1, "action": "hold"}\n', "state/audit.jsonl")
    listing = elman("audit", "list", "--json", expect=0)
    assert ([line["id"] for line in listing.json["items"]], listing.json["complete"]) == (["1234"], False)
    assert "only this node's files were read" in listing.stderr
