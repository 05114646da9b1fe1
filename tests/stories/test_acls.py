"""elman with fewer permissions than it would like."""

from tests.rigs.waiting import wait_until
from tests.rigs.witness import DAY
from tests.stories.checks import QUICK, assert_audit_whole, by_topic, changes, complaints, lane


def test_with_acls_on_lanes_alone_elman_works_and_says_once_what_it_lacks(clean_secured, elman):
    secured, witness = clean_secured, clean_secured.witness
    topic = lane(witness, "events.acme.fw", 7 * DAY, [5 * DAY, 0])
    exempt, locked, unreadable = witness.create_topics(
        ["events.acme.exempt", "events.acme.locked", "received.acme.fw"], retention=30 * DAY
    )
    secured.grant("elman", "topic", "events.*", "describe", "describe_configs", "alter_configs")
    secured.grant("elman", "topic", "received.*", "describe")
    secured.grant("elman", "topic", locked, "alter_configs", deny=True)
    config = ("-c", elman.config(secured.ini()))

    added = elman("exempt", "add", exempt, "--for", "1h", "--reason", "replay", *config, expect=0)
    assert f"only an elman that uses {elman.state_dir}" in added.stderr
    assert "partly blind: ACLs may hide consumer groups" in elman("apply", *config, expect=1).stderr
    witness.set_retention(topic, 30 * DAY)
    items = by_topic(elman("apply", "--json", *config, expect=1))
    assert items[topic]["state"] == "corrected"
    assert (items[topic]["impact"]["records"], items[topic]["impact"]["bytes"]) == (1, None)
    assert [items[one]["state"] for one in (exempt, locked, unreadable)] == ["skipped", "failed", "failed"]
    assert "AlterConfigs" in items[locked]["error"]
    assert "DescribeConfigs" in items[unreadable]["error"]
    wait_until(lambda: witness.watermarks(topic) == (1, 2))

    secured.grant("elman", "group", "elman", "read")
    daemon = elman.start(*config, interval=QUICK).wait_ready().wait_sweeps(14)
    said = complaints(daemon)
    for subject in ("Cannot use _elman.state", "Cannot use _elman.audit", "partly blind", unreadable):
        assert sum(subject in line for line in said) == 1, said
    assert [line["outcome"] for line in elman.audit(topic=locked)] == ["failed"]

    secured.revoke("elman", "topic", locked, "alter_configs", deny=True)
    wait_until(lambda: witness.retention(locked) == 3 * DAY)
    assert_audit_whole(elman)
    assert changes(elman) == {(topic, 30 * DAY): 1, (locked, 30 * DAY): 1}
    assert witness.retention(exempt) == 30 * DAY
    assert not [name for name in witness.topics() if name.startswith("_elman.")]


def test_shrink_cuts_nothing_while_it_cannot_see_disks_or_groups_and_doctor_says_what_to_grant(
    clean_secured, elman
):
    secured, witness = clean_secured, clean_secured.witness
    topic = lane(witness, "events.acme.fw", 3 * DAY, [2 * DAY, 0])
    secured.grant("elman", "topic", "events.*", "describe", "alter_configs")
    elman.env["ELMAN_CONFIG"] = elman.config(secured.ini() + "\n[shrink]\nenabled=yes\nabove=2%\nto=1%")
    found = [
        item for item in elman("doctor", "--json", expect=1).json["items"] if item["check"] == "adjusting"
    ]
    assert [
        (item["level"], item["command"].rpartition("User:elman ")[2]) for item in found if item["command"]
    ] == [
        ("error", "--operation Describe --cluster"),
        ("error", "--operation Describe --group '*'"),
        ("notice", "--operation DescribeConfigs --cluster"),
    ]
    assert "Some disks cannot be seen" in elman("apply", expect=0).stderr
    secured.grant("elman", "cluster", "kafka-cluster", "describe")
    secured.grant("elman", "group", "*", "describe")
    secured.grant("elman", "group", "secret", "describe", deny=True)
    witness.commit("secret", topic, {0: 0})
    assert "[shrink] cuts nothing for broker 1" in elman("apply", expect=0).stderr
    assert witness.retention(topic) == 3 * DAY
