from tests.rigs.witness import DAY, HOUR
from tests.stories.checks import lane

HOSTILE = "[red]x\x1b[2J\nERROR forged\u202e"


def test_a_hold_is_explained_with_its_rule_its_loss_and_who_is_behind(kafka, elman, tenant):
    witness, elman.bootstrap = kafka.witness, kafka.bootstrap
    topic = lane(witness, f"events.{tenant}.fw", -1, [40 * DAY, 2 * HOUR, 0])
    witness.set_config(topic, {"segment.ms": 60 * DAY, "retention.bytes": 2**30})
    witness.commit(tenant + HOSTILE, topic, {0: 0})
    config = elman.config(f"[rule:month]\ntopics=events.{tenant}.*\noptimal=30d\nmax=30d\n")

    text = elman("explain", topic, "-c", config, expect=0).stdout
    for words in (
        "30d (elman.conf:4)",
        "held (unread)",
        "about 1 record now, which frees",
        "3 unread, 1 of them would be lost",
        "40d old",
        "segment.ms (60d) is above the retention (30d)",
        "retention.bytes cuts",
        f"elman apply --accept-loss {topic}",
    ):
        assert words in text
    for shown in (text, elman("plan", topic, "-c", config, expect=0).stdout):
        assert f"{tenant}[red]x\\x1b[2J" in shown
        assert not any(raw in shown for raw in ("\x1b", "\nERROR", "\u202e"))

    facts = elman("explain", topic, "--json", "-c", config, expect=0).json
    assert (facts["rule"], facts["hold"], facts["targetMs"]) == ("month", "unread", 30 * DAY)
    assert (facts["impact"]["records"], facts["impact"]["unreadGroups"]) == (1, [tenant + HOSTILE])
    assert not elman.state_dir.exists()
    witness.delete_groups(tenant + HOSTILE)


def test_a_topic_that_is_not_managed_or_not_there_is_explained_too(kafka, elman, tenant):
    elman.bootstrap = kafka.bootstrap
    topic = kafka.witness.create_topic(f"billing.{tenant}")
    assert "is not managed: it is not named like an event lane" in elman("explain", topic, expect=0).stdout
    assert f"did you mean {topic}?" in elman("explain", f"biling.{tenant}", expect=1).stderr
    assert f"biling.{tenant}" not in kafka.witness.topics()
